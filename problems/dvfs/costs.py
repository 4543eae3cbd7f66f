"""The cost model that the bounds, the searches and the methods share, in watt-ticks above staying off."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Floats, derived, float_column
from wattbound.problems.dvfs.model import Instance, task_arrays


class Costs(NamedTuple):
    """`off_watts` is the off power that is counted for every server, and the other fields are net of it.

    It is cut down to the power of the cheapest state that runs no task, so that none of `idle_watts`, `boot` and
    `shutdown` is negative. `energy` has a row per task and a column per level.
    """

    off_watts: float
    idle_watts: float
    boot: float
    shutdown: float
    energy: Floats

    @property
    def switch(self) -> float:
        """What one boot and one shutdown add to staying off."""
        return self.boot + self.shutdown


@derived
def costs(instance: Instance) -> Costs:
    boot, shutdown = instance.boot, instance.shutdown
    off = min(instance.off_watts, instance.idle_watts, boot.watts, shutdown.watts)
    # Subtract before multiplying, so that each figure is within two roundings of its own exact value.
    return Costs(
        off_watts=off,
        idle_watts=instance.idle_watts - off,
        boot=boot.ticks * (boot.watts - off),
        shutdown=shutdown.ticks * (shutdown.watts - off),
        energy=task_arrays(instance).ticks * (float_column(instance.levels, "watts") - off),
    )


def late_costs(instance: Instance, gain_per_tick: float, most_gain: float) -> Floats:
    """The least that each task adds if it is late.

    A late task may run anywhere. Its best place is a gap between other tasks, where it saves the server's idling for
    as long as it runs, but never more than switching off instead would have cost. The arguments cap those savings.
    """
    gain = np.minimum(gain_per_tick * task_arrays(instance).ticks, most_gain)
    return (costs(instance).energy - gain).min(axis=1)
