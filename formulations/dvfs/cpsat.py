"""The exact CP-SAT model: spells as circuits through the tasks, so that its size does not depend on the ticks."""

import numpy as np
from ortools.sat.python import cp_model

from wattbound.core.ledger import Emit
from wattbound.core.problem import Rules
from wattbound.formulations.dvfs import milp
from wattbound.formulations.dvfs.sequences import Sequences, assemble, sequences
from wattbound.formulations.exact import rising, seconds_until, solve_model
from wattbound.formulations.modelling import require_size
from wattbound.formulations.solvers.cpsat import Values, minimise
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs


def solve(
    emit: Emit[dvfs.Solution], instance: dvfs.Instance, late_limit: float, deadline: float, cutoff: float
) -> None:
    """Where spells are not independent, CP-SAT gets the model of flows."""
    choices = sequences(instance, late_limit)
    if choices is None:
        rules = Rules(dvfs.evaluate, dvfs.floor)
        solve_model(emit, instance, late_limit, deadline, milp=milp.build, rules=rules, solver="cpsat", cutoff=cutoff)
        return
    require_size(4 * len(choices.pairs))
    model = _Model(choices, late_limit)
    net = costs(instance)
    terms = [
        *((flag, net.switch, 1) for flag in model.opens),
        *((wait, net.idle_watts, choices.longest_wait) for wait in model.wait),
        *((flag, net.energy[j, k], 1) for j, flags in enumerate(model.level) for k, flag in flags.items()),
    ]
    variables, watt_ticks, upper = zip(*terms, strict=True)
    minimise(
        model.cp,
        list(variables),
        instance.tick_s * np.array(watt_ticks),
        np.array(upper),
        seconds_until(deadline),
        cutoff=cutoff,
        on_solution=lambda value: emit(model.decode(instance, value)),
        on_bound=rising(emit),
        tuning={"linearization_level": 1},
    )


class _Model:
    def __init__(self, choices: Sequences, late_limit: float) -> None:
        self.choices = choices
        self.cp = cp = cp_model.CpModel()
        windows = list(zip(choices.first_start, choices.last_end, strict=True))
        self.start = [cp.new_int_var(first, last, "") for first, last in windows]
        self.end = [cp.new_int_var(first, last, "") for first, last in windows]
        self.wait = [cp.new_int_var(0, choices.longest_wait, "") for _ in windows]
        self.level = [{level: cp.new_bool_var("") for level in levels} for levels in choices.levels]
        self.opens = [cp.new_bool_var("") for _ in windows]
        self.follows = {pair: cp.new_bool_var("") for pair in choices.pairs}
        self._each_task_has_one_level()
        self._each_task_is_in_one_spell()
        self._few_tasks_are_late(late_limit)

    def decode(self, instance: dvfs.Instance, value: Values) -> dvfs.Solution:
        start = [self.choices.origin + value(tick) for tick in self.start]
        level = [level for flags in self.level for level, flag in flags.items() if value(flag)]
        follows = {after: before for (before, after), flag in self.follows.items() if value(flag)}
        return assemble(instance, start, level, follows)

    def _each_task_has_one_level(self) -> None:
        for j, flags in enumerate(self.level):
            self.cp.add_exactly_one(flags.values())
            ticks = sum(self.choices.levels[j][level] * flag for level, flag in flags.items())
            self.cp.add(self.end[j] == self.start[j] + ticks)

    def _each_task_is_in_one_spell(self) -> None:
        """Node 0 of the circuits is being off, and node j + 1 is task j."""
        cp = self.cp
        arcs = []
        for j, opens in enumerate(self.opens):
            arcs += [(0, j + 1, opens), (j + 1, 0, cp.new_bool_var(""))]
            cp.add(self.wait[j] == 0).only_enforce_if(opens)
        for (i, j), follows in self.follows.items():
            arcs.append((i + 1, j + 1, follows))
            cp.add(self.start[j] == self.end[i] + self.wait[j]).only_enforce_if(follows)
        cp.add_multiple_circuit(arcs)

    def _few_tasks_are_late(self, late_limit: float) -> None:
        late = [self.cp.new_bool_var("") for _ in self.end]
        for end, deadline, is_late in zip(self.end, self.choices.deadline, late, strict=True):
            self.cp.add(end <= deadline).only_enforce_if(~is_late)
        self.cp.add(sum(late) <= int(min(late_limit, len(late))))
