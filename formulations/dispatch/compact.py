"""The models of `dispatch` and `two-stage` for HiGHS, in which the largest delay is one continuous variable."""

from collections import defaultdict

import pyomo.core as pyo

from wattbound.core.results import Formulation
from wattbound.formulations.dispatch import milp
from wattbound.problems import dispatch, two_stage

# Where one delay is so many times the least that the largest can be, a solver's tolerances would blur the rows.
_MOST_UNITS = 1000


def build(instance: dispatch.Instance, service_limit: float) -> Formulation[dispatch.Solution]:
    return milp.build(instance, service_limit, _delay_rows(instance))


def build_two_stage(instance: two_stage.Instance, service_limit: float) -> Formulation[two_stage.Solution]:
    return milp.build_two_stage(instance, service_limit, _delay_rows(instance))


def _delay_rows(instance: dispatch.Fields) -> milp.DelayRows:
    seconds = dispatch.alone(instance).seconds
    is_even = seconds.max(initial=0) <= _MOST_UNITS * seconds.min(axis=1).max(initial=0)
    return _delay_is_the_largest if is_even else milp.delay_reaches_each_value


def _delay_is_the_largest(model: pyo.ConcreteModel, seconds: list[list[float]]) -> None:
    """No job takes longer, nor does the mean job of any centre.

    Solvers meet rows within an absolute tolerance, so the variable's unit is the least that the delay can be.
    """
    unit = max((min(alone) for alone in seconds), default=0.0) or 1.0
    model.delay_in_units = pyo.Var(domain=pyo.NonNegativeReals)
    model.delay = pyo.Expression(expr=unit * model.delay_in_units)
    of_job = defaultdict(list)
    of_center = defaultdict(list)
    for (j, k, a), x in model.assign.items():
        of_job[j].append(a * seconds[j][k] / unit * x)
        of_center[k].append(seconds[j][k] / unit * x)
    model.job_delay = pyo.Constraint(list(of_job), rule=lambda m, j: sum(of_job[j]) <= m.delay_in_units)
    model.mean_delay = pyo.Constraint(list(of_center), rule=lambda m, k: sum(of_center[k]) <= m.delay_in_units)
