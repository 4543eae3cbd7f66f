"""The default oracle: multipliers first, then a search that they guide, and HiGHS where the instance is small."""

import math
from functools import partial

import numpy as np

from wattbound.core.oracle_run import OracleRun
from wattbound.core.problem import Opening
from wattbound.core.results import Bound
from wattbound.core.timing import Clock, now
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

Run = OracleRun[batch.Instance, batch.Solution]

EXACT_VARIABLES = 6000
# The search waits for these stages of the ascent. The others run beside it. A warm start skips the first ones.
_GUIDING, _REFINING, _WARM = range(4), range(4, len(STAGES)), range(2, 4)
# The most of one limit's time that the search waits, and that the ascent takes in all.
_GUIDING_SHARE, _ASCENT_SHARE = 0.3, 0.5
# Handing in a schedule takes a while, so the search works for so many times as long between two.
_WORK_PER_OFFER = 30


def opening(instance: batch.Instance, limit: float) -> Opening:
    if (np.diff(batch.mode_table(instance).first) == 0).any():
        return Opening(None, Bound(math.inf, math.inf))
    nothing = Multipliers.none(instance)
    plain = certified_bound(instance, nothing, limit, relaxation.value(instance, nothing, limit))
    return Opening("exact" if extent(instance, limit).variables <= EXACT_VARIABLES else None, plain)


def auto(oracle: Run) -> None:
    instance = oracle.instance
    if (np.diff(batch.mode_table(instance).first) == 0).any():
        return
    known = oracle.ledger.closest(oracle.limits[0])
    plan = plan_of(instance, known.solution if known else simulate(instance, "easy", None).solution())
    started = now()
    oracle.ledger.offer(with_ideal_switching(instance, plan))
    offer_s = now() - started
    for limit, seconds in oracle.turns(proving=True):
        works = [partial(_at_scale, oracle, limit, seconds, offer_s)] if instance.jobs else []
        if oracle.aim(limit) == "exact":
            works.append(partial(solve_exactly, oracle, "highs", limit, seconds))
        oracle.together(*works)


def _at_scale(oracle: Run, limit: float, seconds: float, offer_s: float) -> None:
    instance, started = oracle.instance, now()
    clock, refining = (
        oracle.clock(seconds - 2 * offer_s, limit),
        oracle.clock(_ASCENT_SHARE * seconds, limit, proving=True),
    )
    parts = pieces.split(instance) if limit == 0 else []
    if in_pieces := len(parts) > 1:
        duals = pieces.joined(parts, on_pieces(oracle, pieces.solve, parts, _GUIDING_SHARE * seconds))
        prices = duals.multipliers(instance)
        oracle.ledger.prove(certified_bound(instance, prices, limit, relaxation.value(instance, prices, limit)))
    else:
        warm = oracle.warm_starts.get(Iterate) if limit == 0 else None
        guiding = oracle.clock(_GUIDING_SHARE * seconds, limit, proving=True)
        duals = _prove(oracle, limit, warm or first_iterate(instance, limit), _WARM if warm else _GUIDING, guiding)
    known = oracle.ledger.closest(limit)
    if known is None or oracle.ledger.status(limit) == "infeasible":
        return
    board = Board(Landscape(instance, duals, limit), plan_of(instance, known.solution), limit)

    def search(seed: int) -> None:
        if seed == oracle.threads - 1 and not in_pieces:
            _prove(oracle, limit, duals, _REFINING, refining)
        offered, due = board.plan, 0.0
        for _ in Worker(board, seed + oracle.threads * oracle.seed).regions(clock):
            if seed == 0 and board.plan is not offered and now() >= due:
                oracle.ledger.offer(with_ideal_switching(instance, offered := board.plan))
                due = now() + _WORK_PER_OFFER * offer_s
            if oracle.stalled(limit, started) and now() >= due:
                return

    oracle.together(*(partial(search, seed) for seed in range(oracle.threads)))
    oracle.ledger.offer(with_ideal_switching(instance, board.plan))


def _prove(oracle: Run, limit: float, start: Iterate, stages: range, clock: Clock) -> Iterate:
    """The best iterate."""
    instance, best = oracle.instance, start
    for value, best in ascend(instance, limit, start, stages, clock):
        oracle.ledger.prove(certified_bound(instance, best.multipliers(instance), limit, value))
        if value > _dearest_optimum(instance):
            oracle.ledger.prove(Bound(math.inf, limit))
            break
    if limit == 0 and oracle.ledger.status(limit) != "infeasible":
        oracle.warm_starts.keep(best)
    return best


def _dearest_optimum(instance: batch.Instance) -> float:
    """Twice the most that any schedule costs with every node on from the start."""
    jobs, modes = batch.job_table(instance), batch.mode_table(instance)
    watts = [max(own.idle_watts, own.boot.watts) for own in instance.partitions]
    dearest = np.zeros(len(jobs.nodes))
    np.maximum.at(dearest, modes.job, (np.array(watts)[modes.partition] + modes.extra_watts) * modes.ticks)
    nodes = sum(own.nodes * most for own, most in zip(instance.partitions, watts, strict=True)) * instance.horizon
    return 2 * instance.scale * float(batch.prices(instance).values.max()) * (float(dearest @ jobs.nodes) + nodes)
