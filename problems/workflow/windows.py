"""When each task can run, in any solution within a lateness limit."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import MAX_TICK, Ints
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph, hosts_needed, longest_after, longest_before


class Windows(NamedTuple):
    """The earliest and the latest start. `possible` is false if the windows alone show that no solution exists."""

    earliest: Ints
    latest: Ints
    possible: bool


def certain_transfers(instance: workflow.Instance) -> Ints:
    """Each edge's ticks if one of its tasks needs several hosts, and otherwise 0."""
    g = graph(instance)
    need = hosts_needed(instance)
    return g.transfer * (np.maximum(need[g.parent], need[g.child]) > 1)


def windows(instance: workflow.Instance, lateness_limit: float) -> Windows:
    """Those of some optimum. Ticks after the last release in which nothing runs or moves can be cut out."""
    g = graph(instance)
    horizon = int(g.release.max(initial=0) + g.ticks.sum() + g.transfer.sum())
    return _ending_by(instance, np.minimum(g.deadline + int(min(lateness_limit, horizon)), horizon))


def whole_windows(instance: workflow.Instance, lateness_limit: float) -> Windows:
    """Those of every solution within the limit."""
    return _ending_by(instance, graph(instance).deadline + int(min(lateness_limit, 10 * MAX_TICK)))


def _ending_by(instance: workflow.Instance, finish: Ints) -> Windows:
    g = graph(instance)
    transfers = certain_transfers(instance)
    earliest = g.release + longest_before(g, g.ticks, transfers).astype(np.int64)
    latest = finish - g.ticks - longest_after(g, g.ticks, transfers).astype(np.int64)
    return Windows(
        earliest, latest, bool(np.all(earliest <= latest) & np.all(hosts_needed(instance) <= instance.network.hosts))
    )
