"""The partitions of a `batch` instance, from a site file, a SimGrid platform or the default server."""

import math
from dataclasses import replace
from pathlib import Path

from wattbound.core.errors import InputError
from wattbound.core.schema import Fields
from wattbound.instances.readers.simgrid import is_platform, read_platform
from wattbound.instances.readers.site import Node, Partition, Site, Switching, read_site
from wattbound.problems.hardware import Level

DEFAULT_NODE = Node((Level(mhz=2200, watts=548),), 101, 10, boot=Switching(180, 250), shutdown=Switching(30, 150))
_DEFAULT_NOTE = (
    "A node is an HPE ProLiant DL385 Gen10 Plus with two EPYC 7773X: 548 W busy and 101 W idle (SPECpower_ssj2008, "
    "March 2022). Its 10 W off, 180 s boot at 250 W and 30 s shutdown at 150 W are assumed. For your own, give "
    "--hardware."
)


def read_hardware(path: Path | None, nodes: int | None, notes: list[str]) -> Site:
    """A site whose every partition has a node with levels. It may leave its size to the log."""
    site = Site() if path is None else read_platform(path) if is_platform(path) else read_site(path)
    if not site.has_watts:
        notes.append(_DEFAULT_NOTE)
        site = replace(
            site, node=DEFAULT_NODE, partitions=tuple(replace(p, node=DEFAULT_NODE) for p in site.partitions)
        )
    if any(node and not node.levels for node in [p.node for p in site.partitions] or [site.node]):
        raise InputError(f"{path}: gives no busy watts. Add busy_watts or levels.")
    if site.pue and site.pue != 1:
        notes.append(f"All watts, the cap's too, are multiplied by the PUE of {site.pue:g}.")
    if nodes and len(site.partitions) > 1:
        raise InputError(f"{path}: gives the nodes of each partition, so --nodes does not apply. Leave it out.")
    if nodes and site.partitions:
        return replace(site, partitions=(replace(site.partitions[0], size=nodes),))
    return replace(site, size=nodes or site.size)


def partitions_of(site: Site, size: int) -> tuple[Partition, ...]:
    """`size` is that of a site which states none."""
    listed = set[str]()
    partitions = []
    for partition in site.partitions:
        # As in the audit, a node that two partitions list is in the first.
        own = partition.size - len(listed.intersection(partition.hosts)) * (partition.size == len(partition.hosts))
        partitions += [replace(partition, size=own)] if own else []
        listed.update(partition.hosts)
    return tuple(partitions) or (Partition("cluster", site.size or size, (), site.node),)


def partition_fields(name: str, size: int, node: Node, tick_s: float, pue: float, never_off: bool) -> Fields:
    """All nodes start on. Those that may never be off get no gain from it."""
    off = node.idle_watts if never_off else node.off_watts

    def in_ticks(change: Switching) -> Fields:
        """Rounded up to whole ticks, at watts that keep its energy."""
        ticks = 0 if never_off else math.ceil(round(change.seconds / tick_s, 6))
        share = round(change.seconds / (ticks * tick_s), 12) if ticks else 1
        return {"ticks": ticks, "watts": pue * (change.watts if share == 1 else off + share * (change.watts - off))}

    return {
        "name": name,
        "nodes": size,
        "initially_on": size,
        "levels": [{"mhz": level.mhz, "watts": pue * level.watts} for level in node.levels],
        "idle_watts": pue * node.idle_watts,
        "off_watts": pue * off,
        "boot": in_ticks(node.boot),
        "shutdown": in_ticks(node.shutdown),
    }
