"""Exact models that are handed to users, who may add constraints, relax integers or change the objective."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from wattbound.core.problem import Problem
from wattbound.core.results import AsBuilt, Formulation
from wattbound.core.schema import InstanceT, SolutionT

# The attribute by which a Pyomo model, and any clone of it, leads back to its formulation.
_FORMULATION = "_wattbound_formulation"


def for_users(problem: Problem[InstanceT, SolutionT], instance: InstanceT, limit: float) -> Formulation[SolutionT]:
    """The model that holds every solution within the limit or, if that is too large, one that holds an optimum."""
    from pyomo.core import Var

    formulation = _whole_if_possible(problem, instance, limit)
    model = formulation.model
    integers = [one.name for one in model.component_objects(Var) if all(each.is_integer() for each in one.values())]
    built = AsBuilt(model.objective.expr, tuple(integers))
    formulation = replace(formulation, instance=instance, service_limit=limit, built=built)
    setattr(model, _FORMULATION, formulation)
    return formulation


def _whole_if_possible(
    problem: Problem[InstanceT, SolutionT], instance: InstanceT, limit: float
) -> Formulation[SolutionT]:
    from wattbound.formulations.modelling import TooLarge

    if problem.oracle.whole_milp is not None:
        with suppress(TooLarge):
            return problem.oracle.whole_milp(instance, limit)
    return problem.oracle.milp(instance, limit)


def formulation_of(given: object) -> Formulation[Any] | None:
    """The formulation that was given, or that behind a model. None if it is neither."""
    if isinstance(given, Formulation):
        return given
    formulation: Formulation[Any] | None = getattr(given, _FORMULATION, None)
    return formulation and replace(formulation, model=given)
