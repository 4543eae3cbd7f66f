"""Dispatching with hindsight, and annealing over lists of tasks."""

from collections.abc import Iterator

import numpy as np

from wattbound.core.kernel import Rows
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import Cooling, Penalty, rounds
from wattbound.formulations.workflow.search import moves
from wattbound.heuristics.workflow import engine
from wattbound.heuristics.workflow.methods import Hindsight, dispatch
from wattbound.problems import workflow
from wattbound.problems.workflow.fat_tree import POD, RACK
from wattbound.problems.workflow.graph import Plan, graph
from wattbound.problems.workflow.windows import Windows

# Each move walks every core of every host, so a larger cluster is not annealed.
MAX_CORES = 100_000
_TASK_MOVES_PER_ROUND = 200_000
_FEWEST_ROUNDS = 200
_FEWEST_MOVES = 20
# Temperatures, as shares of keeping a host awake for a task of mean length.
_HOT, _COLD = 0.02, 6e-5
# A late tick is priced in awake ticks. The price rises faster than it falls, as only schedules on time count.
_PENALTY_RISE, _PENALTY_FALL = 1.3, 1.05
# Seconds of work for a dispatch, and for each of its tasks; for a round, and for each task and edge in each move.
_DISPATCH_S, _DISPATCHED_TASK_S = 1.5e-4, 8e-7
_ROUND_S, _PASS_S = 5e-5, 1.3e-8


class Search:
    """The search at one lateness limit."""

    def __init__(self, instance: workflow.Instance, spans: Windows, rng: np.random.Generator) -> None:
        self.instance = instance
        self.spans = spans
        self.rng = rng
        self.g = graph(instance)

    def dispatched(self, clock: Clock) -> Iterator[Plan]:
        """Random schedules in which urgent tasks go first and others wait a while rather than wake a host."""
        slack = self.spans.latest - self.spans.earliest
        rng = self.rng
        while clock() < 1:
            noise = rng.normal(size=len(slack)) * self.g.ticks * rng.choice([0, 0.01, 0.1, 0.5])
            urgency = self.spans.latest + noise - rng.choice([0, 0, 1]) * self.g.ticks * rng.random()
            patience = (slack * rng.choice([0, 0.1, 0.3, 1]) * rng.random()).astype(np.int64)
            rule = rng.choice([engine.EARLIEST, engine.EARLIEST, engine.HEROS, engine.ENREAL, engine.J_OPT])
            spend(_DISPATCH_S + _DISPATCHED_TASK_S * len(slack))
            yield dispatch(
                self.instance, int(rule), alpha=rng.random(), hindsight=Hindsight(np.argsort(urgency), patience)
            )

    def cost(self, plan: Plan) -> tuple[int, float]:
        """Ticks late, and an estimate of the energy that differs between plans."""
        setting, schedule = self._encoded(plan)
        return moves.decode(self.g, setting, schedule)[::-1]

    def anneal(self, plan: Plan, steps: int, clock: Clock) -> Plan:
        """The best schedule met that has nothing late or, if there was none, the last."""
        g = self.g
        setting, schedule = self._encoded(plan)
        current, trial, best = (schedule.copy() for _ in range(3))
        energy, late = moves.decode(g, setting, best)
        least = np.inf if late else energy
        per_tick = setting.awake_watts + setting.switch_watts / 10 or 1.0
        scale = per_tick * float(g.ticks.mean())
        penalty = Penalty(10.0, lowest=0.1, highest=1e7)
        per_round = max(min(steps // _FEWEST_ROUNDS, _TASK_MOVES_PER_ROUND // len(g.ticks)), _FEWEST_MOVES)
        for now in rounds(Cooling(_HOT * scale, _COLD * scale), steps, per_round, self.rng, clock):
            late_price = max(now.temperature, per_tick) * penalty.price
            schedules = current, trial, best
            least, late = moves.anneal(g, setting, schedules, least, now.temperature, late_price, now.steps, now.seed)
            spend(_ROUND_S + _PASS_S * now.steps * (len(g.ticks) + len(g.parent)))
            penalty.adjust(broken=late > 0, rise=_PENALTY_RISE, fall=_PENALTY_FALL)
            _sort(current)
        found = best if least < np.inf else current
        home = np.repeat(found["home"], g.instances)
        return Plan(found["start"].copy(), np.where(home >= 0, home, plan.hosts))

    def _encoded(self, plan: Plan) -> tuple[moves.Setting, Rows]:
        g = self.g
        network = self.instance.network
        count = len(plan.start)
        keys, instances = np.unique(
            np.repeat(np.arange(count), g.instances) * network.hosts + plan.hosts, return_counts=True
        )
        task, host = np.divmod(keys, network.hosts)
        first = np.searchsorted(task, np.arange(count + 1))
        hosts = np.arange(network.hosts)
        racks = len(network.groups(RACK))
        uplinks = np.column_stack([hosts // network.group_size(RACK), racks + hosts // network.group_size(POD)])
        setting = moves.Setting(
            first=first,
            pieces=np.column_stack([host, instances * g.cores[task]]).view(moves.PIECE).ravel(),
            finish_by=np.where(np.diff(g.out_of) == 0, self.spans.latest + g.ticks, 2**62),
            switches=uplinks.view(moves.UPLINK).ravel(),
            awake_watts=self.instance.host.idle_watts,
            switch_watts=network.switch_watts + 2 * network.port_watts,
            lanes=np.zeros((network.hosts, self.instance.host.cores), np.int64),
            awake=np.zeros(network.hosts, moves.SPAN),
            switched=np.zeros(2 * racks + 1, moves.SPAN),
            stack=np.zeros(count, np.int64),
        )
        schedule = np.zeros(count, moves.ENTRY)
        schedule["order"] = np.arange(count)
        schedule["home"] = np.where(np.diff(first) == 1, host[first[:-1]], -1)
        schedule["hold"] = plan.start - 1
        schedule["start"] = plan.start
        _sort(schedule)
        # Hold back only the tasks that would otherwise start earlier, so that the rest stay free to follow changes.
        moves.decode(g, setting, schedule)
        schedule["hold"] = np.where(schedule["start"] < plan.start, plan.start, 0)
        return setting, schedule


def _sort(schedule: Rows) -> None:
    """Put the list in order of start, which changes no start, so that neighbours in it are neighbours in time."""
    order = schedule["order"]
    order[:] = order[np.argsort(schedule["start"][order], kind="stable")]
    schedule["place"][order] = np.arange(len(order))
