"""The Lagrangian bound for priority; see docs/bounds/priority.md, whose symbols the comments use.

Nothing is rounded.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, chain

from .curves import Curve, Window, price_curve
from .documents import NO_LIMIT
from .exact import exact_scale
from .guards import Budget, require, require_length
from .priority import WEIGHTS, Certificate, Instance, Processor, Task

# Pricing a task on a kind takes several operations on fractions.
STEPS_PER_CHOICE = 50


class LastEnd:
    """A lower bound on the last end: a fixed part, plus a share of each tick that a task runs."""

    def __init__(self, instance: Instance, certificate: Certificate, kinds: Sequence[Processor]) -> None:
        zero = Fraction(0)
        by_cut = [[max(share, zero) for share in row] for row in certificate.by_cut]  # α
        by_task = [max(share, zero) for share in certificate.by_task]  # β
        shares = sum(chain(by_task, *by_cut), zero)  # s
        divisor = max(shares, Fraction(1))
        least_end = max(task.arrival + min(map(task.ticks, kinds)) for task in instance.tasks)  # Z

        weighted = sum((sum(row) * min(cut, least_end) for cut, row in zip(certificate.cuts, by_cut)), zero)
        weighted += sum(share * task.arrival for share, task in zip(by_task, instance.tasks))
        self.fixed = (weighted + (divisor - shares) * least_end) / divisor
        self._cuts = certificate.cuts
        self._by_task = [share / divisor for share in by_task]
        self._by_kind = [
            list(accumulate((row[k] / (kind.cores * divisor) for row in by_cut), initial=zero))
            for k, kind in enumerate(kinds)
        ]

    def share(self, j: int, arrival: int, k: int) -> Fraction:
        """What each tick of task j on kind k adds."""
        return self._by_task[j] + self._by_kind[k][bisect_right(self._cuts, arrival)]


def bound(instance: Instance, certificate: Certificate, budget: Budget) -> Fraction:
    """The bound, in the objective's unit."""
    tasks = instance.tasks
    kinds = _kinds(instance)
    price = certificate.service_price  # μ
    require(certificate.limit != NO_LIMIT or price == 0, "with no limit, service_price must be 0")
    require_length(certificate.by_task, len(tasks), "by_task")
    if not tasks:
        return Fraction(0)
    require_length(certificate.core_prices, len(kinds), "core_prices")
    for row in certificate.by_cut:
        require_length(row, len(kinds), "a list of by_cut")

    scale = exact_scale(chain(*certificate.core_prices))
    core_prices = [price_curve(certificate.ticks, row, scale) for row in certificate.core_prices]  # λ
    budget.spend(STEPS_PER_CHOICE * len(kinds) * (len(tasks) + len(certificate.cuts)))
    for kind, curve in zip(kinds, core_prices):
        budget.spend(sum(curve.steps(_starts(task, kind, curve, scale)) for task in tasks))

    last_end = LastEnd(instance, certificate, kinds)
    waiting = instance.waiting_cost()  # ω
    busy = [instance.busy_cost(kind) for kind in kinds]
    total = waiting * last_end.fixed
    for j, task in enumerate(tasks):
        total += min(
            task.ticks(kind) * (busy[k] + waiting * last_end.share(j, task.arrival, k))
            + price * _least_service(task, kind, core_prices[k], scale)
            for k, kind in enumerate(kinds)
        )
    all_cores = Fraction(sum(kind.cores * curve.values[-1] for kind, curve in zip(kinds, core_prices)), scale)
    return total - price * (certificate.limit + all_cores)


def _kinds(instance: Instance) -> list[Processor]:
    """Each kind as one processor with all its cores, in order of first appearance."""
    kinds: dict[tuple[int, Fraction, Fraction, Fraction], Processor] = {}
    for each in instance.processors:
        key = (each.speed, each.busy_watts, each.idle_watts, each.price_per_s)
        kinds[key] = replace(each, cores=each.cores + kinds[key].cores) if key in kinds else each
    return list(kinds.values())


def _starts(task: Task, kind: Processor, core_price: Curve, scale: int) -> Window:
    """The starts worth trying: those whose wait costs no more than the core would on arrival."""
    ticks = task.ticks(kind)
    longest_wait = core_price.rise(task.arrival, task.arrival + ticks) // (WEIGHTS[task.priority] * scale)
    return Window(ticks, task.arrival, task.arrival + longest_wait)


def _least_service(task: Task, kind: Processor, core_price: Curve, scale: int) -> Fraction:
    """The least, over starts, of the task's weighted response time plus the price of its core."""
    weight = WEIGHTS[task.priority]
    window = _starts(task, kind, core_price, scale)
    return Fraction(core_price.cheapest(window, weight * scale), scale) + weight * (window.ticks - task.arrival)
