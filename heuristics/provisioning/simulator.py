"""The online simulator. In each tick, a policy names the servers that it wants, before it sees that tick's load."""

from typing import NamedTuple

from wattbound.core.actions import whole_number
from wattbound.problems import provisioning

# How many servers the policy wants to have on.
Action = int


class View(NamedTuple):
    """The present, as a policy sees it.

    `history` lists the load of the ticks before `now`. `headroom` is capacity less load in the last tick, and so is
    negative if requests were dropped. `cluster` is the instance without its load.
    """

    now: int
    history: list[int]
    on: int
    booting: int
    shutting_down: int
    headroom: int
    cluster: provisioning.Instance


class Simulator:
    """The paper's Figure 5. Servers that are booting count as on their way, so that none is ordered twice."""

    def __init__(self, instance: provisioning.Instance) -> None:
        self._instance = instance
        self._view = View(0, [], instance.initially_on, 0, 0, 0, instance.replace(load=(), meta=None))
        self._boot: list[int] = []
        self._shutdown: list[int] = []

    def view(self) -> View | None:
        return self._view if self._view.now < len(self._instance.load) else None

    def step(self, wanted: Action) -> None:
        instance = self._instance
        now, history, on, booting, shutting_down, _, cluster = self._view
        if not isinstance(wanted, int):
            wanted = whole_number(wanted, "the number of servers", -(2**62), 2**62)
        wanted = max(wanted, 0)
        boot = max(min(wanted, instance.servers - shutting_down) - on - booting, 0)
        shutdown = max(on - wanted, 0)
        self._boot.append(boot)
        self._shutdown.append(shutdown)
        # A transition of no ticks ends at once; any other ends as a later tick begins.
        boot_ticks = instance.boot.ticks
        shutdown_ticks = instance.shutdown.ticks
        on += (0 if boot_ticks else boot) - shutdown
        headroom = on * instance.capacity - instance.load[now]
        history.append(instance.load[now])
        now += 1
        if boot_ticks:
            ready = self._boot[now - boot_ticks] if now >= boot_ticks else 0
            on, booting = on + ready, booting + boot - ready
        if shutdown_ticks:
            shutting_down += shutdown - (self._shutdown[now - shutdown_ticks] if now >= shutdown_ticks else 0)
        self._view = View(now, history, on, booting, shutting_down, headroom, cluster)

    def solution(self) -> provisioning.Solution:
        return provisioning.Solution.model_validate({"boot": self._boot, "shutdown": self._shutdown})
