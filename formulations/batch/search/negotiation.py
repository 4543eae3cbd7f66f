"""Negotiated congestion, as in PathFinder (McMurchie and Ebeling, 1995): tasks overfill the cluster, at rising prices.

The prices start from the bound's duals. In the coarse sweeps, small tasks are rounded to the grid, so that the profile
has few steps. In the fine sweeps, all are exact. The repair then moves only the tasks in overfull steps.

Where a cell is overfull, its price aims at a load a little under the capacity, as the repair needs some room to work
in. If the repair stalls, that margin grows around what is still overfull, the tasks that are most in the way are pinned
to a plan that is known to fit, and the tasks nearby negotiate again.
"""

from collections.abc import Iterator

import numpy as np

from wattbound.core.schema import Flags, Floats, Ints
from wattbound.core.timing import Clock, now, spend
from wattbound.formulations.batch.parameters import Negotiating
from wattbound.formulations.batch.scales import scales
from wattbound.formulations.batch.search import congestion
from wattbound.formulations.batch.search.landscape import Landscape
from wattbound.formulations.batch.search.profile import add_all
from wattbound.formulations.batch.search.rounding import PARTS, nearest, rounded_tasks
from wattbound.formulations.batch.search.tasks import Tasks
from wattbound.problems import batch

# With each round that a small task spends in overfull cells, it may look this many times as far.
_REACH_GROWTH, _MOST_BLAME = 1.2, 60
# A toll grows to at most so many times its first value.
_HIGHEST_TOLL = 1e3
# A task's blame for the excess fades by this factor in each round. One that is known to start at its last moment is
# blamed so many times more, as it has the least hope of another place.
_BLAME_DECAY, _LAST_MOMENT = 0.97, 3
# The repair makes progress when the excess falls to this share of its least so far.
_PROGRESS = 0.9
# In a sweep, the price of lateness moves by at most this factor towards meeting the limit.
_LATE_PRICE_STEP = 1.05
# The seconds of work in a sweep, for each task that moves in it, and for each step that they see.
_SWEEP_S = 1.5e-4
_TASK_S = 8e-7
_STEP_S = 1.8e-8


class Negotiation:
    """`known` is a plan for the tasks, and their lateness may be up to `most_late` in all.

    Set it a task with `begin` or `mend`, and call `go_on` until it `is_over`.
    """

    def __init__(
        self,
        landscape: Landscape,
        tasks: Tasks,
        known: batch.Plan,
        most_late: int,
        parameters: Negotiating,
        rng: np.random.Generator,
    ) -> None:
        self._landscape = landscape
        self.is_over = False
        self._sweeps: Iterator[None] = iter(())
        self._worked_s = 0.0
        self._known = known
        self._most_late = most_late
        self._parameters = parameters
        self._rng = rng
        self._typical = scales(landscape.instance)
        self._size = batch.resource_table(landscape.instance).size
        self._tasks = _within_reach(tasks, known, most_late, landscape.useful_delays(tasks))
        self._area = tasks.area
        self._is_small, self._chance = self._by_weight()
        self._blame = np.zeros(len(self._area))
        self._bidders = np.zeros(len(self._area), congestion.BIDDER)
        self._bidders["first_mode"] = tasks.first[:-1]
        self._bidders["stop_mode"] = tasks.first[1:]
        self._bidders["mode"], self._bidders["start"] = known
        self._profile = landscape.empty_profile(tasks)
        # These are by cell and row.
        self._usual_tolls = np.tile(self._typical.whole_rows, (len(landscape.ticks), 1))
        self._excess = np.zeros_like(self._usual_tolls)
        # Narrow tasks fit into any gap, and need no margin.
        width = np.average(self._share_of_a_row(), weights=self._area)
        self._margins = np.full((len(landscape.ticks), 1), parameters.margin * min(width / parameters.wide_share, 1))
        self._market = congestion.Market(
            price=landscape.scarcity.T.copy(),
            toll=np.zeros_like(self._excess),
            stiffness=np.zeros(len(self._size)),
            margin=np.zeros_like(self._excess),
            edge_ticks=parameters.edge_s / landscape.instance.tick_s,
            late_price=float(landscape.service_price),
            noise=-rng.gumbel(size=congestion.NOISE_DRAWS),
            seen=np.zeros(len(self._profile.steps) + 1, congestion.SEEN),
        )

    @property
    def plan(self) -> batch.Plan:
        return batch.Plan(self._bidders["mode"].copy(), self._bidders["start"].copy())

    def begin(self, seconds: float, retries: int, start: batch.Plan | None = None) -> None:
        """The coarse sweeps take so many seconds. With a `start`, which need not fit, they omit their hottest part."""
        self._sweeps = self._negotiate(seconds, retries, start)

    def mend(self, start: batch.Plan) -> None:
        """Look for a plan that is close to one that may break this search's deadlines."""
        modes = self._tasks.modes[start.mode]
        is_possible = modes["earliest"] <= modes["latest"]
        self._bidders["mode"] = np.where(is_possible, start.mode, self._known.mode)
        self._bidders["start"] = np.where(is_possible, np.minimum(start.start, modes["latest"]), self._known.start)
        self._bidders["reach"] = batch.NEVER
        self._lay_out_exactly()
        self._sweep(self._bidders["start"] != start.start)
        self._sweeps = self._repair()

    def go_on(self, clock: Clock) -> batch.Plan | None:
        """A plan that fits, if one is found. If the clock runs out first, the next call goes on from there."""
        while clock() < 1:
            began = now()
            try:
                next(self._sweeps)
            except StopIteration:
                self.is_over = True
                return None if self._excess.any() else self.plan
            self._worked_s += now() - began
        return None

    def _within(self, seconds: float) -> Clock:
        """A clock that runs only while this negotiation does."""
        began = self._worked_s
        return lambda: (self._worked_s - began) / seconds if seconds > 0 else 1.0

    def _negotiate(self, seconds: float, retries: int, start: batch.Plan | None) -> Iterator[None]:
        """It yields after each sweep."""
        parameters = self._parameters
        yield from self._attempt(np.ones(len(self._bidders), bool), seconds, start)
        for retry in range(retries):
            if not self._excess.any():
                return
            reach = int(parameters.retry_windows * self._typical.window * self._rng.uniform(0.5, 1.5))
            nodes = self._landscape.ticks
            self._margins[self._meets_an_excess(nodes - reach, nodes + reach + 1)] += parameters.margin_step
            self._margins.clip(max=parameters.most_margin, out=self._margins)
            is_free = self._near_an_excess(reach)
            is_free[self._pin(int(parameters.pin_growth**retry))] = True
            share = self._chance[is_free].sum() / (self._chance.sum() or 1)
            yield from self._attempt(is_free, parameters.retry_share * share * seconds, self.plan)

    def _attempt(self, is_free: Flags, seconds: float, start: batch.Plan | None) -> Iterator[None]:
        """The tasks that are not free keep their places in `start`, until the repair."""
        yield from self._sweep_coarsely(is_free, start, self._within(seconds))
        yield from self._sweep_finely(is_free, self._within(self._parameters.fine_share * seconds))
        yield from self._repair()

    def _share_of_a_row(self) -> Floats:
        """By task, the most that it takes of any resource in the known plan."""
        mode = self._known.mode
        return (self._tasks.demand[mode] / self._size[self._tasks.row[mode]]).max(axis=1)

    def _by_weight(self) -> tuple[Flags, Floats]:
        """Which tasks are small, and each one's chance to move in a sweep. Wide ones count for more than their area."""
        fastest = self._tasks.modes[self._tasks.first[:-1]]
        is_free = self._tasks.has_choice
        weight = fastest["nodes"] * np.sqrt(np.maximum(fastest["ticks"], self._landscape.stride))
        counted = is_free if is_free.any() else ~is_free
        windows = max(np.ptp(self._known.start[counted]) / self._typical.window, 1)
        falling = np.sort(weight[counted])[::-1]
        counts = np.array([self._parameters.exact_tasks, self._parameters.busy_tasks]) * windows
        least_exact, least_busy = falling[np.minimum(counts.astype(int), len(falling) - 1)]
        return weight < least_exact, np.minimum(weight / least_busy, 1) * is_free

    def _sweep_coarsely(self, is_free: Flags, start: batch.Plan | None, clock: Clock) -> Iterator[None]:
        parameters = self._parameters
        bidders = self._bidders
        stride = self._landscape.stride
        rounded = rounded_tasks(self._tasks, self._is_small, stride)
        self._profile = self._landscape.empty_profile(rounded, PARTS)
        self._market.price[:] /= PARTS
        bidders["stride"] = stride * self._is_small
        bidders["reach"] = batch.NEVER
        # Where no task is free, the load does not answer to the prices, and they would drift.
        is_settled = np.zeros(len(self._margins), bool) if is_free.all() else ~self._cells_of(is_free)
        settled_prices = self._market.price[is_settled]
        bidders["mode"] = -1
        skipped = 0.0
        if start is not None:
            skipped = parameters.warm_share
            modes = rounded.modes[start.mode]
            kept = np.flatnonzero(modes["earliest"] <= modes["latest"])
            ticks = np.clip(
                np.where(self._is_small, nearest(start.start, stride), start.start), modes["earliest"], modes["latest"]
            )
            bidders["mode"][kept] = start.mode[kept]
            bidders["start"] = ticks
            add_all(self._profile, start.mode[kept], ticks[kept], 1)
        large = self._area @ self._area / self._area.sum()
        cost = self._typical.rate * np.sqrt(large * self._area)
        softest, stiffest = parameters.stiffness
        done = skipped
        while done < 1:
            self._set_terms(softest * (stiffest / softest) ** done, done * parameters.toll, PARTS)
            bidders["temperature"] = parameters.cooling.temperature(done) * cost
            self._sweep((bidders["mode"] < 0) | (self._rng.random(len(bidders)) < self._chance * is_free))
            self._market.price[is_settled] = settled_prices
            yield
            done = skipped + (1 - skipped) * clock()
        self._market.price[:] *= PARTS
        bidders["stride"] = bidders["temperature"] = 0
        exact = self._tasks.modes[bidders["mode"]]
        leeway = rounded.modes["ticks"][bidders["mode"]] - exact["ticks"]
        ticks = bidders["start"] + (leeway * self._rng.random(len(bidders))).astype(np.int64)
        bidders["start"] = np.clip(ticks, exact["earliest"], exact["latest"])
        if start is not None:
            bidders["mode"][~is_free] = start.mode[~is_free]
            bidders["start"][~is_free] = start.start[~is_free]

    def _lay_out_exactly(self) -> None:
        parameters = self._parameters
        self._profile = self._landscape.empty_profile(self._share_out_lateness() if self._most_late else self._tasks)
        add_all(self._profile, *self.plan, 1)
        self._set_terms(2 * parameters.stiffness[1], parameters.toll, 1)

    def _sweep_finely(self, is_free: Flags, clock: Clock) -> Iterator[None]:
        self._lay_out_exactly()
        self._bidders["reach"][self._is_small] = self._parameters.near_cells * self._landscape.stride
        self._sweep((self._chance > 0) & is_free)
        yield
        sweeps = 1
        while clock() < 1 or sweeps < self._parameters.fine_sweeps:
            sweeps += 1
            self._sweep(self._rng.random(len(self._bidders)) < np.sqrt(self._chance) * is_free)
            yield

    def _share_out_lateness(self) -> Tasks:
        """The tasks, each allowed the lateness that it has now, scaled so that all of it is within the limit."""
        plan, modes = self.plan, self._tasks.modes.copy()
        late = (plan.start - modes["due"][plan.mode]).clip(0)
        allowed = np.floor(late * min(self._most_late / max(late.sum(), 1), 1)).astype(np.int64)
        last_allowed = np.minimum(modes["latest"], modes["due"] + np.repeat(allowed, np.diff(self._tasks.first)))
        last_allowed[plan.mode] = np.maximum(last_allowed, modes["earliest"])[plan.mode]
        modes["latest"] = last_allowed
        self._bidders["start"] = np.minimum(plan.start, last_allowed[plan.mode])
        return self._tasks._replace(modes=modes)

    def _repair(self) -> Iterator[None]:
        """It ends with a plan that fits, or else with the least overfull one that it saw."""
        parameters, toll = self._parameters, self._market.toll
        lowest_toll = toll.copy()
        rounds_near = np.zeros(len(self._bidders))
        self._blame[:] = 0
        goal = least = np.inf
        best = self.plan
        patience = parameters.patience
        while self._excess.any() and patience:
            excess = float((self._excess / self._size).sum())
            patience -= 1
            if excess < least:
                least = excess
                best = self.plan
            if excess < goal:
                goal = _PROGRESS * excess
                patience = parameters.patience
            toll *= np.where(self._excess > 0, parameters.toll_growth, parameters.toll_decay)
            toll.clip(lowest_toll, _HIGHEST_TOLL * lowest_toll, out=toll)
            is_near = self._near_an_excess(0) & (self._chance > 0)
            rounds_near += is_near
            self._blame = _BLAME_DECAY * self._blame + is_near
            small = np.flatnonzero(is_near & self._is_small)
            cells = parameters.near_cells * _REACH_GROWTH ** np.minimum(rounds_near[small], _MOST_BLAME)
            self._bidders["reach"][small] = self._landscape.stride * (1 + cells * self._rng.random(len(small)) ** 3)
            self._sweep(is_near, is_repair=True)
            yield
        if self._excess.any():
            self._go_back_to(best)

    def _go_back_to(self, plan: batch.Plan) -> None:
        """Only the tasks that are in the way there keep their blame."""
        self._bidders["mode"], self._bidders["start"] = plan
        self._lay_out_exactly()
        congestion.raise_prices(self._profile, self._market, 0.0, self._excess)
        self._blame *= self._near_an_excess(0)

    def _pin(self, count: int) -> Ints:
        """Pin and return the wide tasks that have long been in the way. The toll rises where they run."""
        tasks = self._tasks
        known = self._known
        nodes = self._landscape.ticks
        is_last = known.start >= tasks.modes["due"][known.mode]
        merit = self._blame * self._share_of_a_row() * np.where(is_last, _LAST_MOMENT, 1)
        chosen = np.argsort(-merit)[: min(count, np.count_nonzero(merit))]
        for task in chosen:
            mode, start = known.mode[task], known.start[task]
            tasks.modes["latest"][tasks.first[task] : tasks.first[task + 1]] = -1
            tasks.modes["earliest"][mode] = tasks.modes["latest"][mode] = start
            self._bidders["mode"][task] = mode
            self._bidders["start"][task] = start
            self._chance[task] = 0
            ticks = tasks.modes["ticks"][mode]
            cells = slice(np.searchsorted(nodes, start, side="right") - 1, np.searchsorted(nodes, start + ticks))
            # Jobs that cross a short task must give up much more than the overlap.
            raised = 1 + self._typical.length / (ticks + self._market.edge_ticks)
            self._usual_tolls[cells] = np.maximum(self._usual_tolls[cells], raised * self._typical.whole_rows)
        return chosen

    def _set_terms(self, stiffness: float, toll: float, parts: int) -> None:
        self._market.stiffness[:] = stiffness * self._typical.whole_rows / self._size / parts**2
        self._market.margin[:] = self._margins * self._size * parts
        self._market.toll[:] = toll * self._usual_tolls / parts

    def _sweep(self, moving: Flags, *, is_repair: bool = False) -> None:
        """Large tasks tend to go first, but last in the repair."""
        tasks = np.flatnonzero(moving)
        size = self._area[tasks] * self._rng.lognormal(size=len(tasks))
        order = tasks[np.argsort(size if is_repair else -size)]
        draws = self._rng.integers(2**30, size=len(order))
        steps = congestion.sweep(self._profile, self._market, self._bidders, order, draws, is_repair)
        congestion.raise_prices(self._profile, self._market, 0.0 if is_repair else self._parameters.pace, self._excess)
        if self._most_late and not is_repair:
            late = (self._bidders["start"] - self._profile.modes["due"][self._bidders["mode"]]).clip(0).sum()
            factor = np.clip(late / self._most_late, 1 / _LATE_PRICE_STEP, _LATE_PRICE_STEP)
            self._market = self._market._replace(late_price=float(self._market.late_price * factor))
        spend(_SWEEP_S + _TASK_S * len(order) + _STEP_S * (steps + len(self._profile.steps)))

    def _cells_of(self, chosen: Flags) -> Flags:
        """By cell, whether one of the chosen tasks runs in it."""
        plan = self.plan
        nodes = self._landscape.ticks
        begun = np.searchsorted(np.sort(plan.start[chosen]), nodes + self._landscape.stride)
        ended = np.searchsorted(np.sort(self._tasks.ends(plan)[chosen]), nodes, side="right")
        return begun > ended

    def _near_an_excess(self, reach: int) -> Flags:
        """By task, whether it runs within so many ticks of an overfull cell."""
        plan = self.plan
        return self._meets_an_excess(plan.start - reach, self._tasks.ends(plan) + reach)

    def _meets_an_excess(self, begin: Ints, end: Ints) -> Flags:
        overfull_before = np.append(0, np.cumsum(self._excess.any(axis=1)))
        nodes = self._landscape.ticks
        first = np.searchsorted(nodes[1:], begin, side="right")
        return overfull_before[np.searchsorted(nodes, end)] > overfull_before[first]


def _within_reach(tasks: Tasks, known: batch.Plan, most_late: int, delays: Ints) -> Tasks:
    """No task starts later than the limit allows, or more than its delay after it is due and was known to start."""
    modes = tasks.modes.copy()
    was_at = np.repeat(known.start, np.diff(tasks.first))
    far = np.maximum(np.maximum(modes["due"], modes["earliest"]), was_at) + np.repeat(delays, np.diff(tasks.first))
    modes["latest"] = np.minimum(modes["latest"], np.minimum(modes["due"] + most_late, far))
    modes["latest"][known.mode] = np.maximum(modes["latest"], modes["earliest"])[known.mode]
    return tasks._replace(modes=modes)
