"""The exact CP-SAT model of `dispatch`. A count only scales its centre's rows, so it is linear in the jobs."""

import numpy as np
from ortools.sat.python import cp_model

from wattbound.core.ledger import Emit
from wattbound.core.rounding import margin
from wattbound.core.schema import Floats
from wattbound.formulations.exact import rising, seconds_until
from wattbound.formulations.modelling import require_size
from wattbound.formulations.solvers.cpsat import Values, minimise
from wattbound.formulations.solvers.matrix import COST_ROUNDINGS
from wattbound.problems import dispatch

# Rows need whole coefficients, so costs are counted in so many parts of what a plain solution costs.
_UNITS = 2**40


def solve(
    emit: Emit[dispatch.Solution], instance: dispatch.Instance, service_limit: float, deadline: float, cutoff: float
) -> None:
    costs = dispatch.weighted_costs(instance)
    require_size(10 * costs.delay.size)
    plain = (costs.delay + costs.energy).argmin(axis=1)
    emit(dispatch.assemble(instance, plain))
    ceiling = min(cutoff, dispatch.score(instance, plain).objective or 0.0)
    if ceiling == 0:
        emit(0.0)
        return
    unit = ceiling / _UNITS
    model = _Model(_in_units(costs.delay, unit), _in_units(costs.energy, unit))
    terms = [model.delay, *model.energy]
    prove = rising(emit)
    minimise(
        model.cp,
        terms,
        np.ones(len(terms)),
        np.full(len(terms), _UNITS),
        seconds_until(deadline),
        cutoff=_UNITS,
        on_solution=lambda value: emit(dispatch.assemble(instance, np.array(model.centers(value)))),
        on_bound=lambda bound: prove(unit * bound),
        tuning={"search_branching": cp_model.FIXED_SEARCH, "linearization_level": 2},
    )


def _in_units(costs: Floats, unit: float) -> list[list[int]]:
    """By centre and job. Rounding down, and cutting off what no optimum pays, can only lower the bound."""
    units = np.minimum(costs, unit * _UNITS) / unit
    return np.floor(units - margin(COST_ROUNDINGS, units)).astype(np.int64).T.tolist()


class _Model:
    def __init__(self, delay_alone: list[list[int]], energy_alone: list[list[int]]) -> None:
        self.cp = cp = cp_model.CpModel()
        self.jobs = len(delay_alone[0])
        self.assign = [[cp.new_bool_var("") for _ in row] for row in delay_alone]
        self.count = [cp.new_int_var(0, self.jobs, "") for _ in delay_alone]
        self.energy = [cp.new_int_var(0, _UNITS, "") for _ in delay_alone]
        self.delay = cp.new_int_var(0, _UNITS, "")
        self._each_job_has_one_place()
        self._counts_are_true()
        self._jobs_share_their_centre(delay_alone, energy_alone)

    def centers(self, value: Values) -> list[int]:
        return [[value(flag) for flag in places].index(1) for places in zip(*self.assign, strict=True)]

    def _each_job_has_one_place(self) -> None:
        for places in zip(*self.assign, strict=True):
            self.cp.add_exactly_one(places)

    def _counts_are_true(self) -> None:
        for count, members in zip(self.count, self.assign, strict=True):
            self.cp.add(count == sum(members))
        self.cp.add(sum(self.count) == self.jobs)
        # Once the counts are fixed, the rest is nearly a transportation problem, which the linear relaxation solves.
        self.cp.add_decision_strategy(self.count, cp_model.CHOOSE_FIRST, cp_model.SELECT_LOWER_HALF)

    def _jobs_share_their_centre(self, delay_alone: list[list[int]], energy_alone: list[list[int]]) -> None:
        cp = self.cp
        for k, members in enumerate(self.assign):
            alone = cp.new_int_var(0, _UNITS, "")
            cp.add(alone == cp_model.LinearExpr.weighted_sum(members, energy_alone[k]))
            slowest = cp.new_int_var(0, _UNITS, "")
            cp.add_max_equality(
                slowest, [delay * member for delay, member in zip(delay_alone[k], members, strict=True)]
            )
            for count in range(1, self.jobs + 1):
                reached = cp.new_bool_var("")
                cp.add(self.count[k] >= count).only_enforce_if(reached)
                cp.add(self.count[k] < count).only_enforce_if(~reached)
                cp.add(self.energy[k] >= count * alone).only_enforce_if(reached)
                cp.add(self.delay >= count * slowest).only_enforce_if(reached)
