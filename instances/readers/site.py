"""A site file: a cluster's partitions, and what their nodes have and draw. `audit` and `generate batch` read it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, StrictBool

from wattbound.core.errors import InputError
from wattbound.core.schema import Amount, Id, Machines, Record, Tick, Whole, require_unique
from wattbound.instances.readers.hardware import read_fields, require_megahertz
from wattbound.instances.readers.host_lists import node_names
from wattbound.problems.batch.hardware import MAX_UNITS, Level, Units
from wattbound.problems.hardware import Speed

# Stands for a top frequency that the file does not give. With one level, it affects nothing.
NOMINAL_MHZ = 1000
# What jobs on one node divide between them.
GPUS = "gpus"
CORES = "cores"
MEMORY = "memory_gb"
RESOURCES = (GPUS, CORES, MEMORY)
_MAX_SWITCH_S = 86_400
_WHOLE_DRAW = "Watts are a node's whole draw in that state."


class _Change(Record):
    ticks: Annotated[Tick, Field(le=_MAX_SWITCH_S)] | None = None
    watts: Amount | None = None


class _Level(Record):
    name: Id | None = None
    mhz: Speed | None = None
    speed: Speed | None = None
    watts: Amount | None = None
    gpu_watts: Amount | None = None


class _Figures(Record):
    levels: Annotated[tuple[_Level, ...], Field(min_length=1, max_length=100)] | None = None
    busy_watts: Amount | None = None
    idle_watts: Amount | None = None
    off_watts: Amount | None = None
    boot: _Change = _Change()
    shutdown: _Change = _Change()
    gpu_watts: Amount | None = None
    gpus: Annotated[Whole, Field(le=MAX_UNITS)] | None = None
    cores: Units | None = None
    memory_gb: Units | None = None


class _Partition(_Figures):
    name: Id
    nodes: Machines | str | list[str]
    cluster: str | None = None
    never_off: StrictBool = False
    price_column: str | None = None
    carbon_column: str | None = None


class _File(_Figures):
    pue: Annotated[Amount, Field(ge=1, le=10)] | None = None
    nodes: Machines | None = None
    partitions: tuple[_Partition, ...] = ()


class Switching(NamedTuple):
    """A boot or a shutdown. A site's ticks are seconds."""

    ticks: float
    watts: float


@dataclass(frozen=True)
class Node:
    """What one kind of node draws.

    Attributes:
        levels: Empty, if its busy watts are not given.
        gpu_watts: What one busy GPU adds at the top level, if that is given.
        gpu_limits: The same at each level, if the levels are limits on the GPUs' power.
    """

    levels: tuple[Level, ...]
    idle_watts: float
    off_watts: float
    boot: Switching
    shutdown: Switching
    gpu_watts: float | None = None
    gpu_limits: tuple[float, ...] = ()

    @property
    def top_level(self) -> int:
        return max(range(len(self.levels)), key=lambda level: self.levels[level].pace)

    @property
    def has_lower_gpu_limits(self) -> bool:
        return len(self.gpu_limits) > 1

    @property
    def busy_watts(self) -> float | None:
        return self.levels[self.top_level].watts if self.levels else None


@dataclass(frozen=True)
class Partition:
    """`hosts` is empty if the file only counts the nodes.

    `counts` has what the file says that one node has of the `RESOURCES`. `columns` names the partition's column in the
    table of "price" or of "carbon".
    """

    name: str
    size: int
    hosts: tuple[str, ...]
    node: Node | None
    cluster: str | None = None
    never_off: bool = False
    counts: Mapping[str, int] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Site:
    """`node` and `counts` hold for nodes that no partition has. `size` is that of a cluster with no partitions."""

    origin: str = ""
    node: Node | None = None
    partitions: tuple[Partition, ...] = ()
    pue: float | None = None
    size: int | None = None
    counts: Mapping[str, int] = field(default_factory=dict)

    @property
    def has_watts(self) -> bool:
        return self.node is not None or any(partition.node for partition in self.partitions)


def read_site(path: Path, may_fit: bool = False) -> Site:
    """If a meter `may_fit` them, idle watts that the file leaves out are NaN."""
    fields = read_fields(path)
    if isinstance(listed := fields.get("partitions"), list) and any(isinstance(p, dict) and "pue" in p for p in listed):
        raise InputError(f"{path}: pue holds for the whole site. Move it above the first [[partitions]].")
    file = _File.parse(fields, str(path))
    if may_fit and file.idle_watts is None:
        file = file.model_copy(update={"idle_watts": math.nan})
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
    node = None if shared_only else _node(file, file, str(path))
    return Site(str(path), node, partitions, file.pue, file.nodes, _counts(file, file))


def _partition(stated: _Partition, defaults: _Figures, place: str) -> Partition:
    listing = ",".join(stated.nodes) if isinstance(stated.nodes, list) else str(stated.nodes).strip()
    try:
        hosts = () if listing.isdecimal() else tuple(dict.fromkeys(node_names(listing)))
    except InputError as error:
        raise InputError(f"{place}: nodes: {error}") from None
    size = len(hosts) or (int(listing) if listing.isdecimal() and len(listing) <= 6 else 0)
    if isinstance(stated.nodes, int):
        size = stated.nodes
    if not size:
        raise InputError(f'{place}: nodes: give a count, or a host list such as "n[01-32]".')
    columns = {"price": stated.price_column, "carbon": stated.carbon_column}
    return Partition(
        stated.name,
        size,
        hosts,
        _node(stated, defaults, place),
        stated.cluster,
        stated.never_off,
        counts=_counts(stated, defaults),
        columns={kind: column for kind, column in columns.items() if column},
    )


def _counts(stated: _Figures, defaults: _Figures) -> dict[str, int]:
    pairs = ((name, getattr(figures, name)) for figures in (defaults, stated) for name in RESOURCES)
    return {name: count for name, count in pairs if count is not None}


def _merged(stated: _Figures, defaults: _Figures) -> dict[str, float | None]:
    """Every figure that a node must have but the busy watts, by its name in the file."""

    def flat(figures: _Figures) -> dict[str, float | None]:
        changes = {f"{name}.{part}": value for name in ("boot", "shutdown") for part, value in getattr(figures, name)}
        return {"idle_watts": figures.idle_watts, "off_watts": figures.off_watts, **changes}

    return flat(defaults) | {name: value for name, value in flat(stated).items() if value is not None}


def _missing(stated: _Figures, defaults: _Figures) -> list[str]:
    return [name for name, value in _merged(stated, defaults).items() if value is None]


def _node(stated: _Figures, defaults: _Figures, place: str) -> Node | None:
    figures = _merged(stated, defaults)
    missing = _missing(stated, defaults)
    busy = stated if stated.levels or stated.busy_watts is not None else defaults
    if len(missing) == len(figures) and not busy.levels and busy.busy_watts is None:
        return None
    if missing:
        raise InputError(
            f"{place}: gives only some of a node's figures, and none is assumed. Add {', '.join(missing)}."
        )
    gpu_watts = defaults.gpu_watts if stated.gpu_watts is None else stated.gpu_watts
    limits: tuple[float, ...] = ()
    if any(level.gpu_watts is not None for level in busy.levels or ()):
        busy_watts = defaults.busy_watts if busy.busy_watts is None else busy.busy_watts
        gpus = _counts(stated, defaults).get(GPUS)
        levels, limits = _power_limits(busy.levels or (), busy_watts, gpus, gpu_watts, f"{place}: levels")
        gpu_watts = max(zip(levels, limits, strict=True), key=lambda pair: pair[0].pace)[1]
    else:
        levels = _levels(busy, place)
    known = {name: value for name, value in figures.items() if value is not None}
    boot, shutdown = (Switching(known[f"{k}.ticks"], known[f"{k}.watts"]) for k in ("boot", "shutdown"))
    node = Node(levels, known["idle_watts"], known["off_watts"], boot, shutdown, gpu_watts, limits)
    return require_sense(node, place)


def _levels(busy: _Figures, place: str) -> tuple[Level, ...]:
    if busy.busy_watts is None:
        return tuple(_level(level, level.watts, busy.levels or (), f"{place}: levels") for level in busy.levels or ())
    if busy.levels:
        raise InputError(f"{place}: has both levels and busy_watts. Keep one.")
    return (Level(mhz=NOMINAL_MHZ, watts=busy.busy_watts),)


def _level(level: _Level, watts: float | None, all_levels: tuple[_Level, ...], place: str) -> Level:
    if watts is None:
        raise InputError(f"{place}: one has no watts. Give each its watts, or its gpu_watts.")
    if (level.mhz is None) == (level.speed is None) or (level.mhz is None) != (all_levels[0].mhz is None):
        raise InputError(f"{place}: give each its mhz, or else each its speed.")
    require_megahertz([dict(level)] if level.mhz else [], place)
    return Level(name=level.name, mhz=level.mhz, speed=level.speed, watts=watts)


def _power_limits(
    levels: tuple[_Level, ...], busy_watts: float | None, gpus: int | None, gpu_watts: float | None, place: str
) -> tuple[tuple[Level, ...], tuple[float, ...]]:
    """The levels, and what a GPU adds at each. The rest of the node draws at each what it does at the top one."""
    top = max(levels, key=lambda level: level.mhz or level.speed or 0)
    top_gpu_watts = gpu_watts if top.gpu_watts is None else top.gpu_watts
    top_watts = busy_watts if top.watts is None else top.watts
    if len(levels) < 2 or top_gpu_watts is None or gpu_watts not in (None, top_gpu_watts):
        raise InputError(
            f"{place}: the top level, at which the jobs ran, is missing. Add it with the GPUs' usual watts, as in "
            "{ speed = 100, gpu_watts = 300 }."
        )
    if top_watts is None or not gpus:
        raise InputError(f"{place}: with gpu_watts, the node's gpus and busy_watts are needed too. Add them.")
    if any(level.gpu_watts is None or level.watts is not None for level in levels if level is not top):
        raise InputError(f"{place}: below the top level, give each its gpu_watts and no watts.")
    limits = tuple(top_gpu_watts if level.gpu_watts is None else level.gpu_watts for level in levels)
    drawn = [top_watts - gpus * (top_gpu_watts - limit) for limit in limits]
    if min(drawn) < 0:
        raise InputError(f"{place}: the GPUs draw more than the whole node. gpu_watts is what one busy GPU adds.")
    return tuple(_level(level, watts, levels, place) for level, watts in zip(levels, drawn, strict=True)), limits


def require_sense(node: Node, place: str) -> Node:
    for level in node.levels:
        if level.watts < node.idle_watts:
            raise InputError(
                f"{place}: idle_watts, {node.idle_watts:g}, is above a busy node's {level.watts:g}. {_WHOLE_DRAW}"
            )
    lowest = {"idle_watts": node.idle_watts}
    lowest |= {f"{name}.watts": change.watts for name in ("boot", "shutdown") if (change := getattr(node, name)).ticks}
    for name, watts in lowest.items():
        if node.off_watts > watts:
            raise InputError(f"{place}: off_watts, {node.off_watts:g}, is above {name}, {watts:g}. {_WHOLE_DRAW}")
    return node
