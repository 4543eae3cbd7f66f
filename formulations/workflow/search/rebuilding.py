"""Ruin and recreate, from coarse to fine: the longest tasks are packed first, and shorter ones then fill the gaps."""

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from wattbound.core.schema import Flags, Ints
from wattbound.core.timing import Clock, never, spend
from wattbound.formulations.annealing import Cooling, part_of, rounds
from wattbound.formulations.workflow.search import insertion, recreation
from wattbound.formulations.workflow.search.insertion import ABSENT, FRAME, TOTALS, Board, Window
from wattbound.formulations.workflow.search.profiles import Profiles, add_load
from wattbound.formulations.workflow.search.recreation import PLACE, Record
from wattbound.formulations.workflow.search.ruin import MOST_TAKEN, Ruin
from wattbound.problems import workflow
from wattbound.problems.workflow.evaluator import core_ticks
from wattbound.problems.workflow.fat_tree import POD, RACK
from wattbound.problems.workflow.graph import Graph, Plan, graph, longest_after, longest_before
from wattbound.problems.workflow.windows import Windows

_STEPS_PER_ROUND = 100
# Temperatures, in ticks of an awake host: a share of the length of a stage's new tasks, and so many more.
_BY_LENGTH = Cooling(0.01, 0.001)
_AT_LEAST = Cooling(3, 0.4)
# This share of idle power is charged by the root of the load instead, so that a nearly empty host tends to empty.
_SMOOTHING = Cooling(0.3, 0.02)
# Each stage takes tasks this many times shorter than the last, unless that adds under this share of tasks.
_STAGE_FACTOR, _STAGE_GROWTH = 6, 0.5
# A stage takes at least this share of a run. So many rounds may pass before a workflow that lacks a task is restored.
_LEAST_SHARE, _REPAIR_ROUNDS = 0.05, 30
# An edge keeps room for its transfer and for so many runs of its shorter task, which may have to wait for a core.
_ROOM = 2
# Switches are shared only if transfers on routes of their own could cost this share of the hosts' least idle energy.
_NOTABLE_NETWORK = 0.1
# An absent task's first price, in ticks of an awake host: so many times its length, and so many more.
_ABSENCE_BY_LENGTH, _ABSENCE = 3, 100
# A lean that outweighs any energy, so that a task takes its earliest start.
_AT_ONCE = 1e12
# Seconds of work to insert a task; and for a step, for each task that a ruin begins with and each that is due.
_INSERTION_S = 3e-5
_RUINED_S = 1.5e-6
_DUE_S = 5e-9


def cells(instance: workflow.Instance) -> int:
    """About what the profiles take, as a fat tree has fewer switches in use than hosts."""
    return 4 * instance.network.hosts * (len(graph(instance).ticks) + len(graph(instance).parent))


class Rebuilding:
    """One run, from a `plan` that is within the windows.

    Tasks that it spreads over several hosts stay as they are. A run `afresh` may be `gathering` those that fit on one.
    """

    def __init__(
        self,
        instance: workflow.Instance,
        spans: Windows,
        plan: Plan,
        rng: np.random.Generator,
        *,
        gathering: bool = False,
    ) -> None:
        self.g = g = graph(instance)
        self.plan = plan
        self.rng = rng
        self.hosts = np.arange(instance.network.hosts)
        firsts = np.cumsum(g.instances) - g.instances
        self.homes = np.minimum.reduceat(plan.hosts, firsts)
        self.movable = self.homes == np.maximum.reduceat(plan.hosts, firsts)
        if gathering:
            self.movable |= g.instances * g.cores <= instance.host.cores
        self.board = board = _empty_board(instance, spans, self.movable)
        self.mate = _mates(g, spans, self.movable)
        absence = board.awake_watts * (_ABSENCE_BY_LENGTH * g.ticks + _ABSENCE + 0.0)
        self.record = Record(absence, np.zeros(MOST_TAKEN, PLACE), np.zeros(len(g.ticks), PLACE))
        for task in np.flatnonzero(~self.movable).tolist():
            begin = plan.start[task]
            hosts = plan.hosts[firsts[task] : firsts[task] + g.instances[task]]
            for host, count in zip(*np.unique(hosts, return_counts=True), strict=True):
                add_load(board.profiles, host, begin, begin + g.ticks[task], count * g.cores[task], board.host_rates)
        self._put_as_planned(~self.movable)

    def refined(self, steps: int, clock: Clock) -> Plan | None:
        """Go on from the plan."""
        self._put_as_planned(self.movable)
        return self._anneal(self.movable, self.movable, steps, clock) if self.movable.any() else None

    def afresh(self, steps: int, clock: Clock) -> Plan | None:
        """None if some task finds no place. A stage's share of the effort is the root of its new tasks' work."""
        stages = self._stages()
        result = None
        done = 0.0
        weights = np.sqrt([self.g.ticks[new].sum(dtype=float) for new in stages])
        weights += _LEAST_SHARE * weights.sum()
        due = self.mate != np.arange(len(self.mate))
        for new, share in zip(stages, weights / weights.sum(), strict=True):
            due = self._construct(due | new)
            result = self._anneal(due, new, math.ceil(share * steps), part_of(clock, done, share))
            done += share
        return result

    def rehearse(self) -> None:
        """Call every kernel that a run may need."""
        self.afresh(1, never)
        self._restore(self.movable)
        add_load(self.board.profiles, 0, 0, 1, 0, self.board.host_rates)

    def _stages(self) -> list[Flags]:
        """The tasks that each stage adds."""
        ticks = self.g.ticks
        stages: list[Flags] = []
        left = self.movable
        shortest = float(ticks.max())
        lanes = len(self.board.host_rates)
        while left.any():
            shortest /= _STAGE_FACTOR
            new = left & (ticks >= shortest)
            placed = self.movable.sum() - left.sum()
            if (left & ~new).sum() < _STAGE_GROWTH / 2 * (placed + new.sum()):
                return [*stages, left]
            if new.sum() >= max(_STAGE_GROWTH * placed, 2 * lanes - placed):
                stages, left = [*stages, new], left & ~new
        return stages

    def _construct(self, due: Flags) -> Flags:
        """Insert mates first, and then by falling length. Returns the tasks that are due from now on.

        Where that fails, a workflow's new tasks start as early as they can. Then they are repaired, or else restored.
        """
        g = self.g
        board = self.board
        has_mates = self.mate != np.arange(len(self.mate))
        new = np.flatnonzero(due & (board.home == ABSENT))
        self._insert(new[np.lexsort((-g.ticks[new], ~has_mates[new]))], 1.0, roomy=True)
        for flow in np.unique(g.flow[new[board.home[new] == ABSENT]]):
            self._take(again := new[(g.flow[new] == flow) & ~has_mates[new]])
            self._insert(again[np.argsort(board.latest[again], kind="stable")], _AT_ONCE, roomy=False)
        ruin = self._ruin(due)
        coldest = _AT_LEAST.cold * board.awake_watts
        for seed in self.rng.integers(2**31, size=_REPAIR_ROUNDS):
            if (board.home[due] == ABSENT).any():
                recreation.improve(g, board, ruin, self.record, 0.0, coldest, _STEPS_PER_ROUND, seed)
                spend(self._step_s(ruin) * _STEPS_PER_ROUND)
        for flow in np.unique(g.flow[due & (board.home == ABSENT)]):
            self._restore(whole := self.movable & (g.flow == flow))
            due = due | whole
        return due

    def _anneal(self, due: Flags, new: Flags, steps: int, clock: Clock) -> Plan | None:
        """The best schedule of the tasks that are due, which means nothing for the others."""
        g = self.g
        board = self.board
        best = self.record.best
        best["home"], best["start"] = board.home, board.start
        least = math.inf if (board.home[due] == ABSENT).any() else board.totals["energy"]
        length = float(g.ticks[new].mean())
        share = np.linspace(0, 1, len(board.host_rates))
        cooling = Cooling(*(board.awake_watts * (a * length + b) for a, b in zip(_BY_LENGTH, _AT_LEAST, strict=True)))
        ruin = self._ruin(due)
        step_s = self._step_s(ruin)
        for now in rounds(cooling, steps, _STEPS_PER_ROUND, self.rng, clock):
            smoothing = _SMOOTHING.temperature(now.done)
            board.host_rates[:] = board.awake_watts * ((1 - smoothing) * (share > 0) + smoothing * np.sqrt(share))
            least = recreation.improve(g, board, ruin, self.record, least, now.temperature, now.steps, now.seed)
            spend(step_s * now.steps)
        if least == math.inf:
            return None
        homes = np.repeat(best["home"], g.instances)
        movable = np.repeat(self.movable, g.instances)
        return Plan(best["start"].copy(), np.where(movable, homes, self.plan.hosts))

    def _ruin(self, due: Flags) -> Ruin:
        """A ruin may take every task at one end of a host's stretch, and some more."""
        count = len(due)
        lanes = len(self.board.host_rates) / self.board.width[due].mean()
        tasks, chosen, found = (np.zeros(size, np.int64) for size in (MOST_TAKEN, count, count))
        return Ruin(np.flatnonzero(due), self.mate, 1.5 * lanes + 3, tasks, chosen, self.hosts.copy(), found)

    def _step_s(self, ruin: Ruin) -> float:
        return _RUINED_S * min(ruin.size, len(ruin.due)) + _DUE_S * len(ruin.due)

    def _restore(self, tasks: Flags) -> None:
        """Give a workflow its starts in the plan. The tasks that share a host there move together to one with room."""
        g = self.g
        board = self.board
        start = self.plan.start
        self._take(np.flatnonzero(tasks))
        for home in np.argsort(-np.bincount(self.homes[tasks], g.ticks[tasks])):
            group = np.flatnonzero(tasks & (self.homes == home)).tolist()
            for host in np.roll(self.hosts, -home).tolist():
                for task in group:
                    starts = Window(start[task], start[task])
                    only = np.array([host])
                    if insertion.cheapest(g, board, task, only, starts, 0.0, math.inf).host == ABSENT:
                        self._take(group)
                        break
                    insertion.put(g, board, task, host, start[task])
                else:
                    break

    def _put_as_planned(self, tasks: Flags) -> None:
        for task in np.flatnonzero(tasks).tolist():
            insertion.put(self.g, self.board, task, self.homes[task], self.plan.start[task])

    def _insert(self, tasks: Ints, lean: float, *, roomy: bool) -> None:
        for task in tasks:
            recreation.insert(self.g, self.board, self.mate, task, self.hosts, lean, roomy, math.inf)
        spend(_INSERTION_S * len(tasks))

    def _take(self, tasks: Ints | list[int]) -> None:
        for task in tasks:
            insertion.take(self.g, self.board, task)


def _empty_board(instance: workflow.Instance, spans: Windows, movable: Flags) -> Board:
    g = graph(instance)
    network = instance.network
    cores = instance.host.cores
    count = len(g.ticks)
    hosts = np.arange(network.hosts)
    racks = len(network.groups(RACK))
    tiers = [hosts // network.group_size(RACK), racks + hosts // network.group_size(POD)]
    switches = network.hosts + np.column_stack([*tiers, np.full(network.hosts, racks + len(network.groups(POD)))])
    # With no idle power, hosts still need a price for the temperatures to mean anything.
    switch_watts = network.switch_watts + 2.0 * network.port_watts
    awake_watts = instance.host.idle_watts or switch_watts / 1000 or 1.0
    least_idle = awake_watts * core_ticks(instance) / cores
    return Board(
        width=g.instances * g.cores * movable,
        earliest=spans.earliest,
        latest=spans.latest,
        room=_room(g, spans),
        switches=switches,
        awake_watts=float(awake_watts),
        host_rates=np.append(0.0, np.full(cores, awake_watts)),
        switch_rates=np.array([0, switch_watts]),
        shares_switches=bool(5 * switch_watts * g.transfer.sum(dtype=float) > _NOTABLE_NETWORK * least_idle),
        profiles=Profiles.empty(int(switches.max()) + 1, count + len(g.parent)),
        home=np.full(count, ABSENT),
        start=spans.earliest.copy(),
        totals=np.zeros(1, TOTALS)[0],
        reached=np.zeros(count, np.int64),
        visits=np.zeros(count + 1, np.int64),
        stack=np.zeros(count, FRAME),
    )


def _slack(g: Graph, spans: Windows) -> Ints:
    """The longest that each edge's child can start after its parent's end."""
    return spans.latest[g.child] - spans.earliest[g.parent] - g.ticks[g.parent]


def _room(g: Graph, spans: Windows) -> Ints:
    """What each edge wants, times its slack over what the neediest path through it wants, so that all paths fit."""
    wanted = g.transfer + _ROOM * np.minimum(g.ticks[g.parent], g.ticks[g.child])
    path = longest_before(g, 0 * g.ticks, wanted)[g.parent] + wanted + longest_after(g, 0 * g.ticks, wanted)[g.child]
    return (wanted * np.minimum(_slack(g, spans) / path, 1)).astype(np.int64)


def _mates(g: Graph, spans: Windows, movable: Flags) -> Ints:
    count = len(g.ticks)
    tight = (_slack(g, spans) < g.transfer) & movable[g.parent] & movable[g.child]
    links = coo_array((np.ones(tight.sum()), (g.parent[tight], g.child[tight])), (count, count))
    labels = connected_components(links, directed=False)[1]
    order = np.argsort(labels, kind="stable")
    mate = np.arange(count)
    for ring in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        mate[ring] = np.roll(ring, 1)
    return mate
