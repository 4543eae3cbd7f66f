"""How many ticks and arcs the exact model needs, known before it is built."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints
from wattbound.problems import batch
from wattbound.problems.batch.tables import every_mode
from wattbound.problems.batch.windows import start_windows


class Extent(NamedTuple):
    """`earliest` and `latest` are each mode's starts."""

    modes: batch.Modes
    ticks: int
    earliest: Ints
    latest: Ints
    variables: int


def extent(instance: batch.Instance, service_limit: float) -> Extent:
    """Room for some optimal solution.

    Once the horizon, the last submission and the tariff's last step have passed, every node can be on after one
    shutdown and one boot, at no cost. From then on, a tick in which no job runs can be cut out.
    """
    jobs, modes = batch.job_table(instance), batch.mode_table(instance)
    settled = max(instance.horizon, int(jobs.submit.max(initial=0)), int(batch.prices(instance).ticks[-1]))
    longest = np.zeros(len(jobs.submit), np.int64)
    np.maximum.at(longest, modes.job, modes.ticks)
    last_end = settled + max(own.boot.ticks + own.shutdown.ticks for own in instance.partitions) + int(longest.sum())
    earliest, latest = start_windows(instance, modes, service_limit)
    return _extent(instance, modes, earliest, np.minimum(latest, last_end - modes.ticks))


def whole_extent(instance: batch.Instance, service_limit: float) -> Extent:
    """Room for every solution within the limit."""
    modes = every_mode(instance)
    return _extent(instance, modes, *start_windows(instance, modes, service_limit))


def _extent(instance: batch.Instance, modes: batch.Modes, earliest: Ints, latest: Ints) -> Extent:
    ticks = max(int((latest + modes.ticks).max(initial=0)), instance.horizon, 1)
    arcs = (latest - earliest + 1).clip(0).sum(dtype=float)
    return Extent(modes, ticks, earliest, latest, int(arcs) + 4 * ticks * len(instance.partitions))
