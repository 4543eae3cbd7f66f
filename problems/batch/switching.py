"""Switching with foresight, for jobs whose starts are fixed: each gap is spent in the cheaper way, idle or off."""

import numpy as np

from wattbound.core.schema import derived
from wattbound.core.steps import Steps
from wattbound.core.ticks import union
from wattbound.problems.batch.gaps import COLD, just_in_time, pooled_gaps, worth_switching
from wattbound.problems.batch.model import Instance, Solution
from wattbound.problems.batch.schedules import Schedule, assemble, held_nodes
from wattbound.problems.batch.tables import NEVER, resource_table


def with_ideal_switching(instance: Instance, schedule: Schedule) -> Solution:
    """The schedule must fit the nodes, and use no more than `initially_on` of them until a boot could have ended."""
    rows = []
    for index, (partition, tariff) in enumerate(zip(instance.partitions, idle_tariffs(instance), strict=True)):
        holds = held_nodes(instance, schedule, index)
        no_failures = np.zeros(len(holds.begin), bool)
        gaps, _ = pooled_gaps(holds, no_failures, partition.nodes, partition.initially_on, NEVER)
        stops = worth_switching(partition, tariff, gaps)
        boots = (stops | (gaps.begin == COLD)) & gaps.needed
        place = np.full(len(stops), index)
        none = np.zeros(len(stops), np.int64)
        rows.append(np.column_stack([place, just_in_time(partition, gaps), gaps.nodes, none])[boots])
        rows.append(np.column_stack([place, gaps.begin, none, gaps.nodes])[stops])
    return assemble(instance, schedule, np.concatenate(rows))


@derived
def idle_tariffs(instance: Instance) -> list[Steps]:
    """By partition, the tariff for nodes that run no job, which is 0 from the horizon on."""
    cut = []
    for tariff in resource_table(instance).tariffs:
        ticks = union(tariff.edges[tariff.edges < instance.horizon], [instance.horizon])
        cut.append(Steps(ticks, np.where(ticks < instance.horizon, tariff.at(ticks), 0)))
    return cut
