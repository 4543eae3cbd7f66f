"""A SimGrid platform file, as Batsim uses it: hosts of one kind form a partition."""

import re
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element

from wattbound.core.errors import InputError
from wattbound.core.files import read_bytes
from wattbound.core.schema import MAX_MACHINES
from wattbound.instances.readers.site import NOMINAL_MHZ, Node, Partition, Site, Switching, require_sense
from wattbound.instances.readers.xml_files import parse_xml
from wattbound.problems.batch.hardware import Level

_PREFIXES = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_MAX_SWITCH_S, _MAX_STATES = 86_400, 100


def is_platform(path: Path) -> bool:
    return ".xml" in (suffix.lower() for suffix in path.suffixes)


def read_platform(path: Path) -> Site:
    root = parse_xml(read_bytes(path), str(path))
    kinds: dict[tuple[str, ...], Node] = {}
    nodes: dict[str, Node] = {}
    for element in root.iter():
        name = element.get("id", "")
        properties = {prop.get("id", ""): prop.get("value", "") for prop in element.findall("prop")}
        if (
            element.tag in ("host", "cluster")
            and name != "master_host"
            and properties.get("role") not in ("master", "storage")
        ):
            watts = properties.get("wattage_per_state") or properties.get("watt_per_state", "")
            kind = element.get("speed") or element.get("power", ""), watts, properties.get("sleep_pstates", "")
            if kind not in kinds:
                kinds[kind] = _node(*kind, place=f'{path}: {element.tag} "{name:.60}"')
            nodes |= dict.fromkeys(_hosts(element, MAX_MACHINES - len(nodes), str(path)), kinds[kind])
    if not nodes:
        raise InputError(f"{path}: has no compute hosts. Is it a SimGrid platform?")
    hosts: dict[Node, list[str]] = {}
    for name in sorted(nodes, key=_batsim_order):
        hosts.setdefault(nodes[name], []).append(name)
    partitions = (
        Partition(f"kind{k}", len(names), tuple(names), node) for k, (node, names) in enumerate(hosts.items())
    )
    return Site(str(path), None, tuple(partitions))


def machine_order(site: Site) -> list[list[int]]:
    """Batsim numbers the hosts by name. These are the runs of [partition, hosts] in that order."""
    homes = {host: index for index, partition in enumerate(site.partitions) for host in partition.hosts}
    return [[home, len(list(run))] for home, run in groupby(homes[host] for host in sorted(homes, key=_batsim_order))]


def _batsim_order(name: str) -> list[tuple[str, int]]:
    """Digits count as numbers, so that n2 comes before n10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", name)]


def _hosts(element: Element, most: int, origin: str) -> list[str]:
    if element.tag == "host":
        return [element.get("id", "")]
    radical = element.get("radical", "").replace(" ", "")
    spans = [re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part) for part in radical.split(",")]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) if span else range(0) for span in spans]
    if not all(ranges):
        raise InputError(f'{origin}: radical "{radical:.60}" is not a list of ranges, such as 0-31.')
    if sum(map(len, ranges)) > most:
        raise InputError(f"{origin}: has more than the limit of {MAX_MACHINES:,} compute hosts.")
    prefix = element.get("prefix", element.get("id", ""))
    suffix = element.get("suffix", "")
    return [f"{prefix}{number}{suffix}" for numbers in ranges for number in numbers]


def _node(speeds: str, watts: str, sleep: str, *, place: str) -> Node:
    """A power state's watts are idle:full, or idle:least:full. Switching takes as long as one flop in its state."""
    if not watts or not sleep:
        raise InputError(f"{place}: needs the properties wattage_per_state and sleep_pstates. Add them.")
    try:
        flops = [_flops(speed) for speed in speeds.split(",")]
        drawn = [[float(part) for part in state.split(":")] for state in watts.split(",")]
        triples = [[int(part) for part in triple.split(":")] for triple in sleep.split(",")]
        off, down, up = triples[0]
        special = {state for triple in triples for state in triple}
        working = [state for state in range(len(flops)) if state not in special]
        top = max(working, key=flops.__getitem__)
        sound = len(drawn) == len(flops) <= _MAX_STATES and special <= set(range(len(flops)))
        if not (sound and all(0 <= w < 1e9 for state in drawn for w in state) and 0 < min(flops) <= max(flops) < 1e30):
            raise ValueError
        if 1 / min(flops[up], flops[down]) > _MAX_SWITCH_S:
            raise ValueError
    except (ValueError, IndexError):
        raise InputError(
            f"{place}: its speeds, watts and sleep_pstates do not fit together. Each power state needs a speed and "
            "watts, sleep_pstates is off:shutdown:boot, and switching may take at most a day."
        ) from None
    levels = (Level(mhz=max(round(NOMINAL_MHZ * flops[k] / flops[top]), 1), watts=drawn[k][-1]) for k in working)
    boot, shutdown = (Switching(round(1 / flops[state], 6), drawn[state][-1]) for state in (up, down))
    return require_sense(Node(tuple(levels), drawn[top][0], drawn[off][0], boot, shutdown), place)


def _flops(speed: str) -> float:
    if (found := re.fullmatch(r"([\d.eE+-]+?) *(?:([kMGTP]?)f)?", speed.strip())) is None:
        raise ValueError(speed)
    return float(found[1]) * _PREFIXES[found[2] or ""]
