"""The online simulator. In each tick, a policy names the servers that it wants, before it sees that tick's load."""

import operator

from wattbound.problems import provisioning


class View:
    """The present, as a policy sees it. `history` lists the load of the ticks before `now`."""

    def __init__(self, instance: provisioning.Instance) -> None:
        self.cluster = instance.replace(load=(), meta=None)
        self.history: list[int] = []
        self.now = self.booting = self.shutting_down = 0
        self.on = instance.initially_on
        # Capacity less load in the last tick; negative if requests were dropped.
        self.headroom = 0


class Simulator:
    """The paper's Figure 5. Servers that are booting count as on their way, so that none is ordered twice."""

    def __init__(self, instance: provisioning.Instance) -> None:
        self._instance, self._view = instance, View(instance)
        self._boot: list[int] = []
        self._shutdown: list[int] = []

    def view(self) -> View | None:
        return self._view if self._view.now < len(self._instance.load) else None

    def step(self, wanted: int) -> None:
        instance, view, now = self._instance, self._view, self._view.now
        wanted, coming = max(operator.index(wanted), 0), view.on + view.booting
        boot = max(min(wanted, instance.servers - view.shutting_down) - coming, 0)
        shutdown = max(view.on - wanted, 0)
        self._boot.append(boot)
        self._shutdown.append(shutdown)
        # A transition of no ticks ends at once; any other ends as a later tick begins.
        boot_ticks, shutdown_ticks = instance.boot.ticks, instance.shutdown.ticks
        view.on += (0 if boot_ticks else boot) - shutdown
        view.headroom = view.on * instance.capacity - instance.load[now]
        view.history.append(instance.load[now])
        view.now = now = now + 1
        if boot_ticks:
            ready = self._boot[now - boot_ticks] if now >= boot_ticks else 0
            view.on, view.booting = view.on + ready, view.booting + boot - ready
        if shutdown_ticks:
            view.shutting_down += shutdown - (self._shutdown[now - shutdown_ticks] if now >= shutdown_ticks else 0)

    def solution(self) -> provisioning.Solution:
        return provisioning.Solution.model_validate({"boot": self._boot, "shutdown": self._shutdown})
