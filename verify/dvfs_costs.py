"""What both bounds for dvfs are built from; see "Net costs" in docs/bounds/dvfs.md."""

from collections.abc import Sequence
from typing import NamedTuple, Optional

from .curves import Window
from .dvfs import Certificate, Instance
from .exact import fine_scale, scaled
from .guards import STEPS_TO_STORE, Budget
from .machines import run_ticks, top_mhz


class Mode(NamedTuple):
    """A task at one level: d, the whole cost d × the level's watts, and the net cost E."""

    ticks: int
    gross: int
    energy: int


class Demand(NamedTuple):
    """A task: its earliest start a, its deadline, and its modes."""

    earliest: int
    deadline: int
    modes: Sequence[Mode]

    def on_time(self) -> list[tuple[Mode, Window]]:
        """The on-time arcs: each mode that has any, with their starts."""
        windows = [(mode, Window(mode.ticks, self.earliest, self.deadline - mode.ticks)) for mode in self.modes]
        return [(mode, window) for mode, window in windows if window.first <= window.last]


class Costs:
    """An instance's costs in watt-ticks, at a scale at which they, and σ times them, are whole."""

    def __init__(self, instance: Instance, certificate: Certificate, budget: Budget) -> None:
        resting = [instance.off_watts, instance.idle_watts, instance.boot.watts, instance.shutdown.watts]
        self.scale = scale = fine_scale([*resting, *(level.watts for level in instance.levels)])
        if certificate.spells is not None:
            self.scale = scale = scale * certificate.spells.idle_share.denominator
        self.base = scaled(min(resting), scale)  # w
        self.idle = scaled(instance.idle_watts, scale) - self.base  # I
        self.boot = instance.boot.ticks * (scaled(instance.boot.watts, scale) - self.base)  # B
        self.shutdown = instance.shutdown.ticks * (scaled(instance.shutdown.watts, scale) - self.base)  # S
        self.switch = self.boot + self.shutdown  # C
        self.fixed = instance.servers * instance.horizon * self.base  # N × H × w

        budget.spend(STEPS_TO_STORE * len(instance.tasks) * len(instance.levels))
        top = top_mhz(instance.levels)
        first_on = 0 if instance.initially_on else instance.boot.ticks
        self.tasks = []
        for task in instance.tasks:
            modes = []
            for level in instance.levels:
                ticks = run_ticks(task.work, level, top)
                watts = scaled(level.watts, scale)
                modes.append(Mode(ticks, gross=ticks * watts, energy=ticks * (watts - self.base)))
            self.tasks.append(Demand(max(task.arrival, first_on), task.deadline, modes))

    def late(self, gain_per_tick: int, most_gain: int) -> list[int]:
        """Each task's late cost, if running anywhere can gain it so much a tick, and so much in all."""
        return [
            min(mode.energy - min(gain_per_tick * mode.ticks, most_gain) for mode in task.modes) for task in self.tasks
        ]


def total(on_time: Sequence[Optional[int]], late: Sequence[int], limit: int) -> Optional[int]:
    """The least sum when at most `limit` tasks pay their late cost. None stands for infinity."""
    spare = limit - sum(cost is None for cost in on_time)
    if spare < 0:
        return None
    savings = [cost - late_cost for cost, late_cost in zip(on_time, late) if cost is not None and cost > late_cost]
    savings.sort(reverse=True)
    return sum(late_cost if cost is None else cost for cost, late_cost in zip(on_time, late)) - sum(savings[:spare])
