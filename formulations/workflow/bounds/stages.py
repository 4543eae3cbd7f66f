"""The order in which the default oracle finds bounds: prices first, and then ever larger relaxations of stretches."""

import math
import time
from dataclasses import dataclass

import numpy as np

from wattbound.core.ledger import Ledger, within
from wattbound.core.results import Bound
from wattbound.formulations.exact import heard_from
from wattbound.formulations.workflow.bounds import stretches
from wattbound.formulations.workflow.bounds.cases import Decomposition, cases_of, decompose
from wattbound.formulations.workflow.bounds.certificate import certified_bound, joules
from wattbound.formulations.workflow.bounds.network import least_network
from wattbound.formulations.workflow.bounds.subgradient import find_prices
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph
from wattbound.problems.workflow.windows import windows

Books = Ledger[workflow.Instance, workflow.Solution]
# The first relaxation, the least growth from one to the next, and the largest, in task instances.
_FIRST_SIZE, _GROWTH, _LARGEST = 8, 4, 160
# After a relaxation that took less than this, the next is half as large again.
_QUICK_S = 0.3
# The share of a limit's time that one relaxation may take, and that the prices of all the groups take.
_RELAXATION_SHARE, _GROUP_PRICES_SHARE = 0.5, 0.2


def prove_by_shares(ledger: Books, limit: float) -> None:
    """The floor with a certificate: one interval, in which each task's price is its share of a host."""
    instance, g, spans = ledger.instance, graph(ledger.instance), windows(ledger.instance, limit)
    whole = Decomposition(np.array([spans.earliest.min(), (spans.latest + g.ticks).max()]), [g.flow[:0]], [], [])
    awake, prices = next(find_prices(instance, cases_of(instance, spans, whole), 0, lambda: 1.0))
    ledger.prove(
        certified_bound(instance, whole, prices, limit, joules(instance, awake, least_network(instance, spans)))
    )


def prove_by_prices(ledger: Books, limit: float, seconds: float) -> None:
    instance, g = ledger.instance, graph(ledger.instance)
    # No solution keeps more hosts awake than it has instances running, let alone twice as many.
    impossible = 2 * float(g.ticks @ g.instances.astype(float))
    clock, spans = ledger.clock(seconds, limit, proving=True), windows(instance, limit)
    network, parts = least_network(instance, spans), decompose(instance, spans)
    for awake, prices in find_prices(instance, cases_of(instance, spans, parts), _steps(instance), clock):
        proved = joules(instance, math.inf if awake > impossible else awake, network)
        ledger.prove(certified_bound(instance, parts, prices, limit, proved))


def _steps(instance: workflow.Instance) -> int:
    return 1000 + 100 * len(graph(instance).ticks)


@dataclass
class _Group:
    """Workflows that share their time, the bound on their host-ticks, and the `size` of their next relaxation."""

    instance: workflow.Instance
    awake: float = 0
    size: int = _FIRST_SIZE


def prove_by_stretches(ledger: Books, limit: float, seconds: float) -> None:
    """The groups take turns. One drops out when its relaxation runs out of time, or holds all its instances."""
    instance, clock = ledger.instance, ledger.clock(seconds, limit)
    groups = [_Group(part) for part in stretches.apart(instance, limit)]
    network = least_network(instance, windows(instance, limit))

    def note(group: _Group, awake: float, prover: str) -> None:
        if awake > group.awake:
            group.awake = awake
            ledger.prove(Bound(joules(instance, math.fsum(g.awake for g in groups), network), limit, proved_by=prover))

    for group in groups if len(groups) > 1 else ():
        own, spans = within(_GROUP_PRICES_SHARE * seconds / len(groups), clock), windows(group.instance, limit)
        cases = cases_of(group.instance, spans, decompose(group.instance, spans))
        *_, (awake, _) = find_prices(group.instance, cases, _steps(group.instance), own)
        note(group, awake, "a relaxation")
    waiting = list(groups)
    while waiting and clock() < 1:
        group, started = waiting.pop(0), time.monotonic()
        allowed = seconds * min(_RELAXATION_SHARE / math.sqrt(len(waiting) + 1), 1 - clock())
        arguments = stretches.Relaxation(group.instance, limit, group.size), time.time() + allowed
        for awake in heard_from(ledger, limit, allowed, stretches.solve, arguments):
            note(group, awake, "CP-SAT")
        took = time.monotonic() - started
        if took < allowed and group.size < min(_LARGEST, graph(group.instance).instances.sum()):
            group.size += group.size // 2 if took < _QUICK_S else _GROWTH
            waiting.append(group)
