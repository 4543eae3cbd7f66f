"""The best plan so far, which the threads share, and the regions of it that each one works on."""

import threading
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints
from wattbound.formulations.batch.scales import scales
from wattbound.formulations.batch.search.landscape import Landscape
from wattbound.formulations.batch.search.profile import add_all, is_overfull
from wattbound.formulations.batch.search.tasks import Tasks
from wattbound.problems import batch

# A change must gain this share of a mean task's cost, so that rounding is never taken for progress.
_LEAST_GAIN = 1e-9


class Region(NamedTuple):
    """A small problem of its own: the `members`, and after them the tasks that they could meet, which cannot move.

    Attributes:
        plan: Where its tasks are now.
        modes: The number that each of its modes has on the board.
        most_late: The lateness that its members may have in all.
    """

    members: Ints
    tasks: Tasks
    plan: batch.Plan
    modes: Ints
    most_late: int

    def with_members_as_in(self, whole: batch.Plan) -> batch.Plan:
        """This region's plan, with its members where a plan for the whole board has them."""
        mode = self.plan.mode.copy()
        start = self.plan.start.copy()
        theirs = slice(len(self.members))
        mode[theirs] += whole.mode[self.members] - self.modes[mode[theirs]]
        start[theirs] = whole.start[self.members]
        return batch.Plan(mode, start)


class Board:
    """While it `is_valid`, the `plan` fits the resources. Its lateness may be over the limit."""

    def __init__(self, landscape: Landscape, tasks: Tasks, plan: batch.Plan, service_limit: float) -> None:
        self.landscape = landscape
        self.tasks = tasks
        self.plan = plan
        self.is_valid = True
        self.limit = int(min(service_limit, batch.NEVER // 2))
        self.task_cost = scales(landscape.instance).rate * float(tasks.area.mean())
        self._lock = threading.Lock()
        fastest = tasks.modes[tasks.first[:-1]]
        has_room = np.minimum(fastest["due"] + self.limit, fastest["latest"]) > fastest["earliest"]
        self.is_movable = has_room | (np.diff(tasks.first) > 1) | (plan.start != fastest["earliest"])

    def running_between(self, begin: float, end: float) -> Ints:
        """The tasks that can move, and run in that time."""
        plan = self.plan
        return np.flatnonzero(self.is_movable & (plan.start <= end) & (self.tasks.ends(plan) >= begin))

    def region(self, members: Ints) -> Region:
        plan, tasks = self.plan, self.tasks
        theirs = batch.Plan(plan.mode[members], plan.start[members])
        most_late = max(self.limit - tasks.lateness(plan) + tasks.lateness(theirs), 0)
        movable, _ = tasks.only(tasks.first[members], tasks.first[members + 1])
        modes = movable.modes
        last_end = max(int((modes["due"] + modes["ticks"]).max()), int(tasks.ends(theirs).max()))
        if most_late:
            delay = max(2 * scales(self.landscape.instance).window, self.landscape.useful_delays(movable).max())
            last_end += int(min(most_late, delay))
        others = self._others(plan, members, int(modes["earliest"].min()), last_end)
        first_mode = np.append(tasks.first[members], plan.mode[others])
        chosen, kept = tasks.only(first_mode, np.append(tasks.first[members + 1], plan.mode[others] + 1))
        for name in ("earliest", "due", "latest"):
            chosen.modes[name][chosen.first[len(members)] :] = plan.start[others]
        everyone = np.append(members, others)
        here = batch.Plan(chosen.first[:-1] + plan.mode[everyone] - first_mode, plan.start[everyone])
        return Region(members, chosen, here, kept, most_late)

    def commit(self, region: Region, found: batch.Plan, late_price: float = 0) -> float:
        """Keep the members' new places if they fit beside what other threads did meanwhile, and are better.

        Less lateness over the limit is better at any cost. Returns the gain, in mean tasks' costs.
        """
        members, tasks = region.members, self.tasks
        theirs = batch.Plan(region.modes[found.mode[: len(members)]], found.start[: len(members)].copy())
        with self._lock:
            old = self.plan
            new = batch.Plan(old.mode.copy(), old.start.copy())
            new.mode[members], new.start[members] = theirs
            begin = min(int(plan.start[members].min()) for plan in (old, new))
            end = max(int(tasks.ends(plan)[members].max()) for plan in (old, new))
            present = np.append(members, self._others(old, members, begin, end))
            profile = self.landscape.empty_profile(tasks, runs=len(present))
            add_all(profile, old.mode[present], old.start[present], 1)
            change = add_all(profile, old.mode[members], old.start[members], -1) + add_all(profile, *theirs, 1)
            late, was_late = tasks.lateness(new), tasks.lateness(old)
            mended = max(was_late - self.limit, 0) - max(late - self.limit, 0)
            gain = (
                1.0 if mended > 0 or not self.is_valid else (late_price * (was_late - late) - change) / self.task_cost
            )
            if mended < 0 or gain < _LEAST_GAIN or is_overfull(profile):
                return 0.0
            self.plan = new
            self.is_valid |= len(members) == self.is_movable.sum()
            return gain

    def _others(self, plan: batch.Plan, members: Ints, begin: int, end: int) -> Ints:
        is_near = (plan.start <= end) & (self.tasks.ends(plan) >= begin)
        is_near[members] = False
        return np.flatnonzero(is_near)
