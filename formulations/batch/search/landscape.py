"""What the search sees of an instance: its profile with no job in it, and its costs as the duals guide them."""

import math

import numpy as np

from wattbound.core.schema import Floats, Ints, float_column
from wattbound.core.ticks import union
from wattbound.formulations.batch.bounds import relaxation
from wattbound.formulations.batch.bounds.arcs import Curves, cheapest
from wattbound.formulations.batch.bounds.dual_ascent import Iterate
from wattbound.formulations.batch.scales import last_useful_tick, scales
from wattbound.formulations.batch.search import profile
from wattbound.formulations.batch.search.profile import Profile
from wattbound.problems import batch
from wattbound.problems.batch.tables import cap_milliwatts

# The shares of the scarcity prices that a run pays, from its start to its end.
GUIDANCE = np.linspace(1, 0, 9)
# The grid has about so many cells in a typical job's window, and at most one for each job, and so many more.
_CELLS, _NODES = 24, 500
# Some gaps are too short to switch in, so a step of the load is charged only this share of the cost of switching.
_SWITCHING_SHARE = 0.8


class Landscape:
    """`curves` has the costs for each share of `GUIDANCE`, and `least` each job's least cost under them.

    While a job pays the scarcity of its nodes, it leaves the cheapest hours to the jobs that gain most from them.
    """

    def __init__(self, instance: batch.Instance, duals: Iterate, service_limit: float) -> None:
        own, partitions, tariff = scales(instance), instance.partitions, batch.prices(instance)
        last = last_useful_tick(instance, service_limit)
        stride = math.ceil(max(own.window / _CELLS, (last - own.first) / (_NODES + len(own.ticks))))
        fixed = [instance.horizon, last, *(partition.boot.ticks for partition in partitions)]
        self.ticks = union(np.arange(own.first, last, stride), tariff.ticks, fixed)
        self.instance, self.service_price = instance, duals.service_price
        price, scarcity = tariff.at(self.ticks), duals.on(self.ticks).scarcity
        idle, off = (float_column(partitions, name)[:, None] for name in ("idle_watts", "off_watts"))
        plain = np.vstack([price, 0 * price, (idle - off * (self.ticks < instance.horizon)) * price])
        extra = np.zeros_like(plain)
        extra[profile.FIRST_PARTITION :], extra[profile.CAP] = (
            scarcity[: len(partitions)],
            scarcity[len(partitions) :].sum(axis=0),
        )
        self.curves = [Curves.of(self.ticks, plain + share * extra) for share in GUIDANCE]
        costs = [np.add(*relaxation.switching_costs(instance, partition, self.ticks)) for partition in partitions]
        self._switching = _SWITCHING_SHARE / 2 * np.array(costs)
        modes, windows = batch.mode_table(instance), relaxation.windows_of(instance, service_limit)
        nodes = batch.job_table(instance).nodes[modes.job]
        self.modes: Ints = np.column_stack(
            [modes.partition, nodes, modes.milliwatts, modes.ticks, windows.earliest, windows.due]
        )
        self._watts = nodes * modes.extra_watts
        curve = np.column_stack(
            [0 * nodes + profile.TARIFF, profile.FIRST_PARTITION + modes.partition, 0 * nodes + profile.CAP]
        )
        windows = windows._replace(curve=curve, weight=np.column_stack([self._watts, nodes, modes.milliwatts]))
        # A job that is late for certain has no least cost within the limit, and at any rate costs something.
        saved = batch.job_table(instance).nodes * float(self._switching.mean())
        self.least: list[Floats] = [
            np.nan_to_num(cheapest(curves, windows, 0.0), posinf=0) - saved for curves in self.curves
        ]

    def empty_profile(self) -> Profile:
        """Nodes that start off count as load until a boot could have ended."""
        nodes, partitions, spare = len(self.ticks), self.instance.partitions, 2 * len(self.instance.jobs) + 2
        steps = np.zeros((nodes + 1 + spare, profile.LOAD + len(partitions) + 1), np.int64)
        steps[: nodes + 1, profile.TICK] = np.append(self.ticks, 4 * batch.NEVER)
        steps[:, profile.CELL] = np.arange(len(steps))
        steps[:, profile.NEXT], steps[:, profile.PREVIOUS] = steps[:, profile.CELL] + 1, steps[:, profile.CELL] - 1
        for index, own in enumerate(partitions):
            steps[:nodes, profile.LOAD + index] = np.where(self.ticks < own.boot.ticks, own.nodes - own.initially_on, 0)
        limits = np.array([*(partition.nodes for partition in partitions), cap_milliwatts(self.instance)])
        stack = np.append(spare, np.arange(nodes + 1, len(steps)))
        return Profile(steps, stack, limits, self.curves[-1], self._switching, self.modes, self._watts)
