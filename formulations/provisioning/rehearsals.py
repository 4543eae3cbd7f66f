"""Calls that reach each kernel that an instance needs, so that all are compiled before the oracle's clock starts."""

from collections.abc import Callable

from wattbound.core.files import read_document
from wattbound.formulations.provisioning.bounds import relaxation
from wattbound.formulations.provisioning.bounds.levels import best_levels, costs_of, tick_prices
from wattbound.formulations.provisioning.search.blending import switched
from wattbound.instances import library
from wattbound.problems import provisioning


def _all() -> None:
    instance = provisioning.Instance.parse(read_document(library.path("provisioning-small")), "rehearsal")
    on = best_levels(costs := costs_of(instance), 1.0)
    relaxation.value(instance, relaxation.Duals(1.0, tick_prices(costs, 1.0, on)), 0)
    switched(instance, on)


def rehearsals(instance: provisioning.Instance) -> list[Callable[[], None]]:
    return [_all]
