"""One run of simulated annealing on a region, by ruin and recreate.

The large tasks decide most of the cost, but can hardly move among the small ones. So a hot run may begin with the small
tasks left out, the scarcity prices standing in for them, and bring them back as it cools.
"""

import numpy as np

from wattbound.core.schema import Floats
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import Cooling, rounds
from wattbound.formulations.batch.bounds.arcs import Curves, Windows, cheapest
from wattbound.formulations.batch.parameters import Annealing
from wattbound.formulations.batch.scales import scales
from wattbound.formulations.batch.search import moves
from wattbound.formulations.batch.search.board import Board, Region
from wattbound.formulations.batch.search.profile import add_all
from wattbound.problems import batch

# The tasks that stay in are those with the most nodes, times their length and over their window to these powers.
_LENGTH_POWER, _WINDOW_POWER = 0.6, 0.3
# The seconds of work in a round, in a move, and in a move for each task that the region holds.
_ROUND_S = 3e-4
_MOVE_S = 7e-6
_MOVE_AND_TASK_S = 1.2e-8


def anneal(
    board: Board,
    region: Region,
    parameters: Annealing,
    rng: np.random.Generator,
    clock: Clock,
    *,
    is_hot: bool,
    late_price: float,
) -> batch.Plan | None:
    """New places for the members, unless the run was cut short. `late_price` is that of lateness within the limit."""
    landscape = board.landscape
    tasks = region.tasks
    count = len(region.members)
    mode = region.plan.mode[:count].copy()
    start = region.plan.start[:count].copy()
    record = tasks.modes[mode]
    window = np.maximum(record["due"], start) - record["earliest"] + record["ticks"]
    order = np.argsort(-record["nodes"] * record["ticks"] ** _LENGTH_POWER / window**_WINDOW_POWER)
    absent_share = rng.choice(parameters.absent_shares) if is_hot else 0
    fewest = max(int(count * (1 - absent_share)), 1)
    present = fewest

    profile = landscape.empty_profile(tasks)
    in_at_first = np.append(order[:present], np.arange(count, len(region.plan.mode)))
    add_all(profile, region.plan.mode[in_at_first], region.plan.start[in_at_first], 1)
    jobs = moves.Movable.of(tasks.first[:count], tasks.first[1 : count + 1], mode, start, start + record["ticks"])
    jobs.end[order[present:]] = moves.OUT
    jobs.tally["late"] = (start - record["due"]).clip(0)[order[:present]].sum()

    heat = np.exp(rng.uniform(*np.log(parameters.hot if is_hot else parameters.cool)))
    cooling = Cooling(heat, parameters.cold).scaled(board.task_cost)
    nodes = sum(partition.nodes for partition in landscape.instance.partitions)
    penalty = parameters.late_penalty * scales(landscape.instance).rate * nodes
    per_round = parameters.moves_per_task * count // parameters.rounds + 1
    area, guided = tasks.area[:count], None
    for done, temperature, steps, seed in rounds(
        cooling, parameters.rounds * per_round, per_round, rng, lambda: clock() // 1
    ):
        curves = landscape.curves(max(1 - done / parameters.unguided, 0) if is_hot else 0)
        if curves is not guided:
            guided = curves
            profile = profile._replace(curves=curves)
            jobs.least[:] = _least_costs(board, region, curves)
        wanted = min(round(fewest * (count / fewest) ** (done / parameters.all_back)), count)
        if not moves.admit(profile, jobs, moves.Terms(0.0, penalty, batch.NEVER // 2), order[present:wanted]):
            return None
        present = wanted

        late = int(jobs.tally["late"][0])
        breaks_limit = late > region.most_late
        is_in = jobs.end != moves.OUT
        odds = np.where(is_in, area ** np.interp(done, (0, 1), parameters.size_powers), 0)
        odds /= odds.sum()
        if breaks_limit:
            is_late = is_in & (jobs.start > tasks.modes["due"][jobs.mode])
            odds[is_late] += parameters.late_odds / is_late.sum()
        jobs.odds[:] = np.cumsum(odds)
        terms = moves.Terms(temperature, penalty if breaks_limit else late_price, max(late, region.most_late))
        moves.improve(profile, jobs, terms, steps, seed)
        spend(_ROUND_S + steps * (_MOVE_S + _MOVE_AND_TASK_S * len(in_at_first)))
    return batch.Plan(jobs.mode, jobs.start) if present == count else None


def _least_costs(board: Board, region: Region, curves: Curves) -> Floats:
    """For each member, about the least that it could cost. One that is late for certain at any rate costs something."""
    tasks = region.tasks
    first = region.tasks.first[: len(region.members) + 1]
    ticks, earliest, due = (tasks.modes[name].copy() for name in ("ticks", "earliest", "due"))
    latest = np.minimum(tasks.modes["latest"], due + region.most_late)
    curve = np.column_stack([tasks.modes["tariff"], tasks.row])
    weight = np.column_stack([tasks.modes["watts"], tasks.demand])
    running = cheapest(curves, Windows(first, ticks, earliest, due, latest, curve, weight), 0.0)
    saved = tasks.demand[first[:-1], 0] * board.landscape.switching.mean(axis=1)[tasks.row[first[:-1], 0]]
    return np.nan_to_num(running, posinf=0) - saved
