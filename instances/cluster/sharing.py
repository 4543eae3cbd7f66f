"""Which pools share their nodes, what each job takes of one, and what part of the node's watts that is."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError
from wattbound.core.schema import Flags, Floats, Ints
from wattbound.instances.cluster.holdings import COLUMN_OF, UNNAMED, Holdings
from wattbound.instances.cluster.notes import Notes
from wattbound.instances.cluster.pools import ANY_POOL, Pool
from wattbound.instances.readers.site import CORES, GPUS, MEMORY, RESOURCES
from wattbound.problems.batch.hardware import MAX_UNITS

# The GPUs' share of the watts above idle, where the site file gives no gpu_watts.
DEFAULT_GPU_SHARE = 0.8
# Jobs share a pool's nodes if, for over this share of their time, a node has several.
_SHARED_TIME = 0.01
# Jobs that overlap by so few seconds only follow one another.
_HANDOVER_S = 5
# A job that ran for this much less than from its start to its end was suspended, and others may have had its nodes.
_SUSPENDED_S = 60
# The most cores or GPUs that the log shows on a node are taken to be all, if so many nodes reached that count.
_WITNESSES = 3
_NOUNS = {GPUS: "GPUs", CORES: "cores", MEMORY: "GB of memory"}


class Loads(NamedTuple):
    """Stretches in which the amounts on a `node` sum to `total`, which is above 0."""

    node: Ints
    begin: Floats
    end: Floats
    total: Ints


def node_loads(node: Ints, begin: Ints | Floats, end: Ints | Floats, amount: Ints) -> Loads:
    nodes = np.tile(node, 2)
    times = np.append(begin, end).astype(float)
    order = np.lexsort((times, nodes))
    # Each node's changes sum to 0, so one running sum serves for all.
    total = np.cumsum(np.append(amount, -amount)[order])[:-1]
    wanted = np.flatnonzero((total > 0) & (np.diff(times[order]) > 0))
    return Loads(nodes[order[wanted]], times[order[wanted]], times[order[wanted + 1]], total[wanted])


class Sharing(NamedTuple):
    """`needs` has, by holding and by each of `RESOURCES`, what a job takes of one node. It is all 0 for a whole node.

    `overlaps` says by pool whether jobs often ran on one node together, in shares that the log does not give.
    """

    needs: Ints
    overlaps: Flags


def find_sharing(
    runs: pd.DataFrame, held: Holdings, pool_of: Ints, pools: list[Pool], whole_nodes: bool, notes: Notes
) -> Sharing:
    """Fills in the pools' `resources`. Their nodes are shared if the user gave their counts, or if the log shows it."""
    needs = _per_node(runs, held)
    is_logged = runs[[COLUMN_OF[name] for name in RESOURCES]].gt(0).any().to_numpy()
    overlaps = np.zeros(len(pools), bool)
    for index, pool in enumerate(pools):
        here = np.flatnonzero((pool_of == index) | (pool_of == ANY_POOL))
        stays = _stays(runs, held, here)
        overlaps[index] = _overlap_often(stays)
        if whole_nodes or not (overlaps[index] or pool.counts):
            continue
        pool.resources, pool.doubtful = _resources(pool, stays, needs[here], is_logged)
        if held.are_named:
            _require_room(pool, runs.id.iloc[held.row[here]], needs[here])
    for index, pool in [(ANY_POOL, _largest(pools)), *enumerate(pools)]:
        needs[pool_of == index] = _parts_of_nodes(needs[pool_of == index], pool.resources)
    for index, pool in enumerate(pools):
        if not needs.any():
            pool.resources = {}
            pool.doubtful = set()
        if pool.resources:
            overlaps[index] = False
            _note_the_counts(pool, len(pools) > 1, notes)
    return Sharing(needs, overlaps)


def _per_node(runs: pd.DataFrame, held: Holdings) -> Ints:
    """A job's totals are spread evenly over its nodes. Memory rounds down, so that rounding overfills no node.

    A job for which the log gives no nodes, and which needs several, takes them whole.
    """
    totals = runs[[COLUMN_OF[name] for name in RESOURCES]].fillna(0).clip(0).to_numpy(float)[held.row]
    nodes = held.nodes_by_row(len(runs))[held.row]
    each = totals / nodes[:, None]
    needs = np.where(np.array(RESOURCES) == MEMORY, np.floor(each), np.ceil(each)).clip(max=MAX_UNITS)
    needs[(held.node == UNNAMED) & (nodes > 1) & ~(runs.nodes.to_numpy()[held.row] > 0)] = 0
    return needs.astype(np.int64)


class _Stays(NamedTuple):
    """The holdings of a pool on named nodes, less those of suspended jobs. `place` is that in the pool's list."""

    place: Ints
    node: Ints
    begin: Floats
    end: Floats
    is_narrow: Flags


def _stays(runs: pd.DataFrame, held: Holdings, here: Ints) -> _Stays:
    start = runs.start.to_numpy()
    end = np.where(np.isinf(runs.end), runs.start.max() + _SUSPENDED_S, runs.end)
    was_suspended = np.isfinite(runs.end) & (end - start - runs.run_time > _SUSPENDED_S)
    is_sound = (start < end) & ~was_suspended.to_numpy()
    place = np.flatnonzero(is_sound[held.row[here]] & (held.node[here] != UNNAMED))
    row = held.row[here[place]]
    return _Stays(place, held.node[here[place]], start[row], end[row], held.nodes_by_row(len(runs))[row] == 1)


def _overlap_often(stays: _Stays) -> bool:
    jobs = node_loads(stays.node, stays.begin, stays.end, np.ones_like(stays.node))
    seconds = jobs.end - jobs.begin
    return bool(seconds @ (jobs.total - 1) > _SHARED_TIME * (seconds @ jobs.total))


def _resources(pool: Pool, stays: _Stays, needs: Ints, is_logged: Flags) -> tuple[dict[str, int], set[str]]:
    """The counts by which the log says what jobs took, and those of them that are doubtful.

    One that is not stated is the most that the log shows on a node. Jobs seldom take all of a node's memory.
    """
    found = {}
    doubtful = set()
    for column, name in enumerate(RESOURCES):
        count = pool.counts.get(name)
        if count is None and len(stays.node):
            # A wider job may be spread unevenly, so only its mean is sure to have been on some node.
            loads = node_loads(stays.node, stays.begin, stays.end, needs[stays.place, column] * stays.is_narrow)
            lasts = loads.end - loads.begin > _HANDOVER_S
            count = max(loads.total[lasts].max(initial=0), needs[:, column].max())
            full = {*loads.node[lasts & (loads.total == count)], *stays.node[needs[stays.place, column] == count]}
            if name == MEMORY or len(full) < _WITNESSES:
                doubtful.add(name)
        if count and is_logged[column]:
            found[name] = min(int(count), MAX_UNITS)
    if (pool.counts.get(GPUS) and GPUS not in found) or not found.keys() & {GPUS, CORES}:
        return {}, set()
    return found, doubtful & found.keys()


def _require_room(pool: Pool, ids: pd.Series, needs: Ints) -> None:
    for column, name in enumerate(RESOURCES):
        for job in np.flatnonzero(needs[:, column] > pool.counts.get(name, MAX_UNITS))[:1]:
            threads = " Slurm may count each hardware thread as a core." if name == CORES else ""
            raise InputError(
                f'job "{ids.iloc[job]}" had {needs[job, column]:,} {_NOUNS[name]} on a node of "{pool.label}", but '
                f"such a node is said to have {pool.counts[name]:,}. Raise that figure.{threads}"
            )


def _largest(pools: list[Pool]) -> Pool:
    return max(pools, key=lambda pool: counts_of(pool.resources).tolist())


def counts_of(resources: dict[str, int]) -> Ints:
    """In the order of `RESOURCES`."""
    return np.array([resources.get(name, 0) for name in RESOURCES], np.int64)


def _parts_of_nodes(needs: Ints, resources: dict[str, int]) -> Ints:
    """A job takes a whole node if it has all its GPUs and cores, or if the log does not say what it has of them."""
    counts = counts_of(resources)
    draws_power = (np.array(RESOURCES) != MEMORY) & (counts > 0)
    is_part = (needs < counts)[:, draws_power].any(axis=1) & needs[:, draws_power].any(axis=1)
    return np.where(np.expand_dims(is_part, 1), np.minimum(needs, counts), 0)


def power_shares(pool: Pool, level: int | None = None) -> dict[str, float]:
    """What using all of each of its resources draws, as a share of the watts above idle; by default, at the top level.

    If the log gives only GPUs or only cores, the rest of the node is taken to draw in step with them.
    """
    node = pool.node
    gpu_share = float(GPUS in pool.resources)
    if GPUS in pool.resources and CORES in pool.resources:
        gpu_share = DEFAULT_GPU_SHARE
        if node and node.gpu_watts is not None and node.busy_watts is not None:
            gpu_watts, watts = node.gpu_watts, node.busy_watts
            if level is not None and node.gpu_limits:
                gpu_watts = node.gpu_limits[level]
                watts = node.levels[level].watts
            gpus_watts = pool.resources[GPUS] * gpu_watts
            if gpus_watts > (watts - node.idle_watts) * (1 + 1e-9):
                raise InputError(
                    f'In "{pool.label}", {pool.resources[GPUS]} GPUs of {gpu_watts:g} W add more than the '
                    f"{watts - node.idle_watts:g} W between an idle node and a busy one. Lower gpu_watts."
                )
            gpu_share = min(gpus_watts / (watts - node.idle_watts), 1) if gpus_watts else 0
    shares = {GPUS: gpu_share, CORES: 1 - gpu_share, MEMORY: 0.0}
    return {name: shares[name] for name in pool.resources}


def _note_the_counts(pool: Pool, among_several: bool, notes: Notes) -> None:
    *others, last = (f"{count:,} {_NOUNS[name]}" for name, count in pool.resources.items())
    where = f' of "{pool.label}"' if among_several else ""
    text = f"Jobs share the nodes{where}. Each has {', '.join(others)}{' and ' if others else ''}{last}."
    if found := [name for name in pool.resources if name not in pool.counts]:
        text += f" For {', '.join(found)}, that is the most that the log shows on one node."
    if {GPUS, CORES} <= pool.resources.keys() and pool.node and pool.node.gpu_watts is None:
        text += f" With no gpu_watts given, the GPUs take {DEFAULT_GPU_SHARE:.0%} of the watts above idle."
    notes.assumptions.append(text)
    if drawing := [name for name in pool.resources if name in pool.doubtful - {MEMORY}]:
        counts = " and ".join(f"{pool.resources[name]:,} {_NOUNS[name]}" for name in drawing)
        notes.warnings.append(
            f"The nodes{where} are taken to have {counts}, but the log hardly shows that. If they have more, they use "
            f"less energy. Give {' and '.join(drawing)} in the site file."
        )
