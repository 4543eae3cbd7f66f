"""A site file: a cluster's partitions, and what their nodes draw. `audit` and `generate batch` both read it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, StrictBool

from wattbound.core.errors import InputError
from wattbound.core.schema import Amount, Id, Machines, Record, Tick, require_unique
from wattbound.instances.readers.hardware import read_fields, require_megahertz
from wattbound.instances.readers.host_lists import node_names
from wattbound.problems.hardware import Level

# Stands for a top frequency that the file does not give. With one level, it affects nothing.
NOMINAL_MHZ = 1000
_MAX_SWITCH_S = 86_400


class _Change(Record):
    ticks: Annotated[Tick, Field(le=_MAX_SWITCH_S)] | None = None
    watts: Amount | None = None


class _Figures(Record):
    levels: Annotated[tuple[Level, ...], Field(min_length=1, max_length=100)] | None = None
    busy_watts: Amount | None = None
    idle_watts: Amount | None = None
    off_watts: Amount | None = None
    boot: _Change = _Change()
    shutdown: _Change = _Change()


class _Partition(_Figures):
    name: Id
    nodes: Machines | str | list[str]
    cluster: str | None = None
    never_off: StrictBool = False


class _File(_Figures):
    pue: Annotated[Amount, Field(ge=1, le=10)] | None = None
    nodes: Machines | None = None
    partitions: tuple[_Partition, ...] = ()


class Switching(NamedTuple):
    """A boot or a shutdown."""

    seconds: float
    watts: float

    @property
    def joules(self) -> float:
        return self.seconds * self.watts


@dataclass(frozen=True)
class Node:
    """What one kind of node draws. `levels` is empty if its busy watts are not given."""

    levels: tuple[Level, ...]
    idle_watts: float
    off_watts: float
    boot: Switching
    shutdown: Switching

    @property
    def busy_watts(self) -> float | None:
        return max(self.levels, key=lambda level: level.mhz).watts if self.levels else None


@dataclass(frozen=True)
class Partition:
    """`hosts` is empty if the file only counts the nodes."""

    name: str
    size: int
    hosts: tuple[str, ...]
    node: Node | None
    cluster: str | None = None
    never_off: bool = False


@dataclass(frozen=True)
class Site:
    """`node` holds for nodes that no partition has. `size` is that of a cluster with no partitions."""

    origin: str = ""
    node: Node | None = None
    partitions: tuple[Partition, ...] = ()
    pue: float | None = None
    size: int | None = None

    @property
    def has_watts(self) -> bool:
        return self.node is not None or any(partition.node for partition in self.partitions)


def read_site(path: Path) -> Site:
    fields = read_fields(path)
    if isinstance(listed := fields.get("partitions"), list) and any(isinstance(p, dict) and "pue" in p for p in listed):
        raise InputError(f"{path}: pue holds for the whole site. Move it above the first [[partitions]].")
    file = _File.parse(fields, str(path))
    try:
        require_unique("partitions", (f"{p.cluster}/{p.name}" if p.cluster else p.name for p in file.partitions))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if file.nodes and file.partitions:
        raise InputError(f"{path}: nodes: each partition gives its own nodes. Remove this line.")
    partitions = tuple(_partition(one, file, f'{path}: partition "{one.name}"') for one in file.partitions)
    if len({partition.node is None for partition in partitions}) > 1:
        bare = next(partition.name for partition in partitions if partition.node is None)
        raise InputError(f'{path}: partition "{bare}" has no watts, though others have. Give them for all.')
    # With partitions, the figures at the top may be only what they have in common.
    shared_only = bool(partitions) and bool(_missing(file, file))
    return Site(str(path), None if shared_only else _node(file, file, str(path)), partitions, file.pue, file.nodes)


def _partition(own: _Partition, defaults: _Figures, place: str) -> Partition:
    listing = ",".join(own.nodes) if isinstance(own.nodes, list) else str(own.nodes).strip()
    try:
        hosts = () if listing.isdecimal() else tuple(dict.fromkeys(node_names(listing)))
    except InputError as error:
        raise InputError(f"{place}: nodes: {error}") from None
    size = len(hosts) or (int(listing) if listing.isdecimal() and len(listing) <= 6 else 0)
    if isinstance(own.nodes, int):
        size = own.nodes
    if not size:
        raise InputError(f'{place}: nodes: give a count, or a host list such as "n[01-32]".')
    return Partition(own.name, size, hosts, _node(own, defaults, place), own.cluster, own.never_off)


def _merged(own: _Figures, defaults: _Figures) -> dict[str, float | None]:
    """Every figure but the busy watts, by its name in the file."""

    def flat(figures: _Figures) -> dict[str, float | None]:
        changes = {f"{name}.{part}": value for name in ("boot", "shutdown") for part, value in getattr(figures, name)}
        return {"idle_watts": figures.idle_watts, "off_watts": figures.off_watts, **changes}

    return flat(defaults) | {name: value for name, value in flat(own).items() if value is not None}


def _missing(own: _Figures, defaults: _Figures) -> list[str]:
    return [name for name, value in _merged(own, defaults).items() if value is None]


def _node(own: _Figures, defaults: _Figures, place: str) -> Node | None:
    figures, missing = _merged(own, defaults), _missing(own, defaults)
    busy = own if own.levels or own.busy_watts is not None else defaults
    if busy.levels and busy.busy_watts is not None:
        raise InputError(f"{place}: has both levels and busy_watts. Keep one.")
    require_megahertz((dict(level) for level in busy.levels or ()), f"{place}: levels")
    levels = busy.levels or (() if busy.busy_watts is None else (Level(mhz=NOMINAL_MHZ, watts=busy.busy_watts),))
    if len(missing) == len(figures) and not levels:
        return None
    if missing:
        raise InputError(
            f"{place}: gives only some of a node's figures, and none is assumed. Add {', '.join(missing)}."
        )
    known = {name: value for name, value in figures.items() if value is not None}
    boot, shutdown = (Switching(known[f"{k}.ticks"], known[f"{k}.watts"]) for k in ("boot", "shutdown"))
    return require_sense(Node(levels, known["idle_watts"], known["off_watts"], boot, shutdown), place)


def require_sense(node: Node, place: str) -> Node:
    advice = "Watts are a node's whole draw in that state."
    for level in node.levels:
        if level.watts < node.idle_watts:
            raise InputError(
                f"{place}: idle_watts, {node.idle_watts:g}, is above a busy node's {level.watts:g}. {advice}"
            )
    lowest = {"idle_watts": node.idle_watts}
    lowest |= {
        f"{name}.watts": change.watts for name in ("boot", "shutdown") if (change := getattr(node, name)).seconds
    }
    for name, watts in lowest.items():
        if node.off_watts > watts:
            raise InputError(f"{place}: off_watts, {node.off_watts:g}, is above {name}, {watts:g}. {advice}")
    return node
