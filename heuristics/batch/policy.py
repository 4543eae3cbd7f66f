"""What an online policy for `batch` sees, and what it may do."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wattbound.core.schema import Floats, Ints
from wattbound.problems import batch


class Job(NamedTuple):
    """A job as it was submitted. It is late if it waits for longer than its `slack`.

    Attributes:
        partitions: Those that it fits.
        watts: Its whole draw in each of them, at the fastest level that the cap allows. If it shares nodes, this leaves
            out their idle draw.
        needs: What it takes on each of its nodes, or None if it takes whole ones.
        sensitivity: The percentage of it that slows down at a lower level.
        restart: The ticks that each pause adds to it, or None if it cannot pause.
    """

    id: str
    submit: int
    nodes: int
    requested: int
    slack: int
    partitions: tuple[int, ...]
    watts: tuple[float, ...]
    needs: Mapping[str, int] | None = None
    sensitivity: int = 100
    restart: int | None = None


class Run(NamedTuple):
    """A job that has been given its nodes. `start`, that of its last stint, is in the future while some boot."""

    job: Job
    partition: int
    start: int
    expected_end: int
    hosts: tuple[int, ...] = ()


class Host(NamedTuple):
    """A node that sharing jobs hold, and what is `left` on it of each resource."""

    partition: int
    label: int
    left: Mapping[str, int]


class Start(NamedTuple):
    """Give a waiting job its nodes: by default in the first partition with room, and at the fastest level.

    A job that shares nodes goes to the `hosts` with these labels, or else where the simulator's placer puts it. A label
    that no job holds, from 0 to below the partition's nodes, takes a free node.
    """

    job: Job
    partition: int | None = None
    level: int | None = None
    hosts: Sequence[int] | None = None


class Action(NamedTuple):
    """One decision. `pause` is carried out first, and then the other fields in their order.

    Attributes:
        start: The jobs to launch, or to resume where they were. Nodes that they need are booted for them.
        switch: So many nodes that are off boot or, if it is negative, those that have idled longest shut down. It is
            one number for every partition, or one for each.
        timeout: Until the next decision, a node that has idled for so many ticks shuts down. Likewise one or several.
        wake: The policy is asked again at this tick, unless a job arrives or ends before it.
        pause: Running jobs that give up their nodes. Each must have a `restart`, and have run for a tick.
    """

    start: Sequence[Job | Start] = ()
    switch: int | Sequence[int] = 0
    timeout: float | Sequence[float] = math.inf
    wake: int | None = None
    pause: Sequence[Job] = ()


class View(NamedTuple):
    """The present, as a policy sees it. The counts of nodes have one entry for each partition.

    Attributes:
        now: The tick.
        cluster: The instance, without its jobs and its tariffs. It has any `power_caps`, which are known in advance.
        arrived: The jobs that were submitted in this tick.
        waiting: The jobs that have had no nodes yet, in order of submission.
        running: The jobs that have them, by their expected end.
        ended: The jobs that ended in this tick.
        free: The nodes that no job holds, which are idle, booting, stopping or off.
        spare_watts: What is left under the power cap now. It is infinite if there is none.
        tariff_ticks: When each of `tariff_values` begins. They cover the next 24 hours, and are 1 with no tariff. The
            first value is the true one, and the others are the forecast.
        tariff_values: Those of the first partition.
        site_tariffs: The same for each partition.
        hosts: The nodes that sharing jobs hold.
        paused: The jobs that are paused, as they last ran.
    """

    now: int
    cluster: batch.Instance
    arrived: Sequence[Job]
    waiting: Sequence[Job]
    running: Sequence[Run]
    ended: Sequence[Run]
    free: list[int]
    idle: list[int]
    booting: list[int]
    stopping: list[int]
    off: list[int]
    spare_watts: float
    tariff_ticks: Ints
    tariff_values: Floats
    site_tariffs: Floats
    hosts: Sequence[Host]
    paused: Sequence[Run]
