"""The default oracle: multipliers first, then a search that they guide, and HiGHS where the instance is small."""

import math
import time
from functools import partial

import numpy as np

from wattbound.core.ledger import Clock, Ledger
from wattbound.core.results import Bound
from wattbound.formulations.batch.bounds import pieces, relaxation
from wattbound.formulations.batch.bounds.certificate import certified_bound
from wattbound.formulations.batch.bounds.dual_ascent import Iterate
from wattbound.formulations.batch.bounds.rows import Multipliers
from wattbound.formulations.batch.bounds.stages import STAGES, ascend, first_iterate
from wattbound.formulations.batch.extent import extent
from wattbound.formulations.batch.search.landscape import Landscape
from wattbound.formulations.batch.search.regions import Board, Worker
from wattbound.formulations.exact import solve_exactly
from wattbound.formulations.pieces import on_pieces
from wattbound.heuristics.batch.methods import simulate
from wattbound.problems import batch
from wattbound.problems.batch.switching import with_ideal_switching
from wattbound.problems.batch.tables import plan_of

Books = Ledger[batch.Instance, batch.Solution]

EXACT_VARIABLES = 6000
# The search waits for these stages of the ascent. The others run beside it. A warm start skips the first ones.
_GUIDING, _REFINING, _WARM = range(4), range(4, len(STAGES)), range(2, 4)
# The most of one limit's time that the search waits, and that the ascent takes in all.
_GUIDING_SHARE, _ASCENT_SHARE = 0.3, 0.5
# Handing in a schedule takes a while, so the search works for so many times as long between two.
_WORK_PER_OFFER = 30


def auto(ledger: Books) -> None:
    instance = ledger.instance
    if (np.diff(batch.mode_table(instance).first) == 0).any():
        ledger.prove(Bound(math.inf, math.inf))
        return
    known = ledger.closest(ledger.limits[0])
    plan = plan_of(instance, known.solution if known else simulate(instance, "easy", None).solution())
    started = time.monotonic()
    ledger.offer(with_ideal_switching(instance, plan))
    offer_s, nothing = time.monotonic() - started, Multipliers.none(instance)
    exact = [limit for limit in ledger.limits if extent(instance, limit).variables <= EXACT_VARIABLES]
    for limit in exact:
        ledger.aim_at_proof(limit, "exact")
    for limit in ledger.limits:
        ledger.prove(certified_bound(instance, nothing, limit, relaxation.value(instance, nothing, limit)))
    for limit, seconds in ledger.turns(proving=True):
        works = [partial(_at_scale, ledger, limit, seconds, offer_s)] if instance.jobs else []
        if limit in exact:
            works.append(partial(solve_exactly, ledger, "highs", limit, seconds))
        ledger.together(*works)


def _at_scale(ledger: Books, limit: float, seconds: float, offer_s: float) -> None:
    instance, started = ledger.instance, time.monotonic()
    clock, refining = (
        ledger.clock(seconds - 2 * offer_s, limit),
        ledger.clock(_ASCENT_SHARE * seconds, limit, proving=True),
    )
    parts = pieces.split(instance) if limit == 0 else []
    if in_pieces := len(parts) > 1:
        duals = pieces.joined(parts, on_pieces(ledger, pieces.solve, parts, _GUIDING_SHARE * seconds))
        prices = duals.multipliers(instance)
        ledger.prove(certified_bound(instance, prices, limit, relaxation.value(instance, prices, limit)))
    else:
        warm = ledger.warm_starts.get(Iterate) if limit == 0 else None
        guiding = ledger.clock(_GUIDING_SHARE * seconds, limit, proving=True)
        duals = _prove(ledger, limit, warm or first_iterate(instance, limit), _WARM if warm else _GUIDING, guiding)
    known = ledger.closest(limit)
    if known is None or ledger.status(limit) == "infeasible":
        return
    board = Board(Landscape(instance, duals, limit), plan_of(instance, known.solution), limit)

    def search(seed: int) -> None:
        if seed == ledger.threads - 1 and not in_pieces:
            _prove(ledger, limit, duals, _REFINING, refining)
        offered, due = board.plan, 0.0
        for _ in Worker(board, seed).regions(clock):
            if seed == 0 and board.plan is not offered and time.monotonic() >= due:
                ledger.offer(with_ideal_switching(instance, offered := board.plan))
                due = time.monotonic() + _WORK_PER_OFFER * offer_s
            if ledger.stalled(limit, started) and time.monotonic() >= due:
                return

    ledger.together(*(partial(search, seed) for seed in range(ledger.threads)))
    ledger.offer(with_ideal_switching(instance, board.plan))


def _prove(ledger: Books, limit: float, start: Iterate, stages: range, clock: Clock) -> Iterate:
    """The best iterate."""
    instance, best = ledger.instance, start
    for value, best in ascend(instance, limit, start, stages, clock):
        ledger.prove(certified_bound(instance, best.multipliers(instance), limit, value))
        if value > _dearest_optimum(instance):
            ledger.prove(Bound(math.inf, limit))
            break
    if limit == 0 and ledger.status(limit) != "infeasible":
        ledger.warm_starts.keep(best)
    return best


def _dearest_optimum(instance: batch.Instance) -> float:
    """Twice the most that any schedule costs with every node on from the start."""
    jobs, modes = batch.job_table(instance), batch.mode_table(instance)
    watts = [max(own.idle_watts, own.boot.watts) for own in instance.partitions]
    dearest = np.zeros(len(jobs.nodes))
    np.maximum.at(dearest, modes.job, (np.array(watts)[modes.partition] + modes.extra_watts) * modes.ticks)
    nodes = sum(own.nodes * most for own, most in zip(instance.partitions, watts, strict=True)) * instance.horizon
    return 2 * instance.scale * float(batch.prices(instance).values.max()) * (float(dearest @ jobs.nodes) + nodes)
