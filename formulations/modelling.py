"""Helpers that every Pyomo model uses."""

from typing import Any

import pyomo.core as pyo

from wattbound.core.errors import InputError

# Building a model and handing it over takes up to about 3 kB for each variable.
MAX_VARIABLES = 1_000_000


class TooLarge(InputError):
    """An exact model would not fit in memory."""


def require_size(variables: float) -> None:
    if variables > MAX_VARIABLES:
        raise TooLarge(
            f"The exact model would have about {variables:,.0f} variables, over the limit of {MAX_VARIABLES:,} that "
            "keeps it in memory. Use `bound --solver auto`, which handles this size, or a smaller instance."
        )


def row(model: pyo.ConcreteModel, relation: Any) -> Any:
    """A constraint that may have no variables left in it, and so be plain true or false."""
    if not isinstance(relation, bool):
        return relation
    if relation:
        return pyo.Constraint.Skip
    # Solvers and file formats have no row for "false", so state one that cannot hold.
    if model.component("impossible") is None:
        model.impossible = pyo.Var(domain=pyo.Binary)
    return model.impossible >= 2


def whole(variable: Any) -> int:
    return round(variable.value or 0)


def chosen(variables: Any) -> list[Any]:
    """The indices of the binary variables that are 1."""
    return [index for index, variable in variables.items() if whole(variable)]
