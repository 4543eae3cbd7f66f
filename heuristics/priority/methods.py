"""The double-priority scheduler and its baselines. The paper only sketches them, so the readings are ours."""

import heapq
from collections import deque
from collections.abc import Callable

import numpy as np

from wattbound.core.schema import Ints, float_column
from wattbound.problems import priority

_RECENT = 20
_NEVER = 2**62


def _bind(instance: priority.Instance, by_priority: bool, choose: Callable[[int, int, Ints], int]) -> priority.Solution:
    """Bind each task to a core as it arrives. `choose` gets its turn, the task, and when each core could start it."""
    tasks = priority.task_arrays(instance)
    processor = priority.cores(instance)[0]
    core, start = np.zeros((2, len(instance.tasks)), np.int64)
    free = np.zeros(len(processor), np.int64)
    for turn, task in enumerate(np.lexsort((-tasks.weight * by_priority, tasks.arrival)).tolist()):
        could = np.maximum(free, tasks.arrival[task])
        core[task] = chosen = choose(turn, task, could)
        start[task] = could[chosen]
        free[chosen] = could[chosen] + tasks.ticks[task, processor[chosen]]
    return priority.assemble(instance, core, start)


def sequential(instance: priority.Instance, rng: np.random.Generator) -> priority.Solution:
    """The cores in turn."""
    return _bind(instance, False, lambda turn, task, could: turn % len(could))


def min_turnaround(instance: priority.Instance, rng: np.random.Generator) -> priority.Solution:
    """The core on which the task would end first. Of tasks that arrive together, higher priorities choose first."""
    ticks = priority.task_arrays(instance).ticks
    processor = priority.cores(instance)[0]
    return _bind(instance, True, lambda turn, task, could: int(np.argmin(could + ticks[task, processor])))


def min_cost(instance: priority.Instance, rng: np.random.Generator) -> priority.Solution:
    """The cheapest free core or, when all are busy, the first to come free."""
    ticks = priority.task_arrays(instance).ticks
    processor = priority.cores(instance)[0]
    price = float_column(instance.processors, "price_per_s")
    return _bind(
        instance, True, lambda turn, task, could: int(np.lexsort(((price * ticks[task])[processor], could))[0])
    )


def double_priority(instance: priority.Instance, rng: np.random.Generator) -> priority.Solution:
    """The global queue deals tasks to the sites in turn, first come, first served."""
    tasks = priority.task_arrays(instance)
    core, start = np.zeros((2, len(instance.tasks)), np.int64)
    sites = sorted({p.site for p in instance.processors})
    order = np.argsort(tasks.arrival, kind="stable")
    for turn, site in enumerate(sites):
        _serve_site(instance, site, deque(order[turn :: len(sites)].tolist()), core, start)
    return priority.assemble(instance, core, start)


def _serve_site(instance: priority.Instance, site: int, coming: deque[int], core: Ints, start: Ints) -> None:
    """Start tasks from the high, medium and low queues, in that order, whenever a processor is available.

    Processors form two groups by rising speed and price. A task takes the quickest available processor of the first
    group that has one. A processor is available while the summed speed of its busy cores is below its threshold: one
    core's speed under light load, and all its cores' under heavy load. Load is light when the mean of the last 20 waits
    exceeds the least of them by at least 80% of that mean.
    """
    tasks = priority.task_arrays(instance)
    processor = priority.cores(instance)[0]
    at_site = [k for k, p in enumerate(instance.processors) if p.site == site]
    at_site.sort(key=lambda k: (instance.processors[k].speed, instance.processors[k].price_per_s))
    groups = at_site[: (len(at_site) + 1) // 2], at_site[(len(at_site) + 1) // 2 :]
    idle = {k: np.flatnonzero(processor == k).tolist() for k in at_site}
    size = {k: len(cores) for k, cores in idle.items()}
    queues: list[tuple[int, int, int]] = []
    running: list[tuple[int, int]] = []
    waits: deque[int] = deque([0], _RECENT)
    while coming or queues:
        now = min(int(tasks.arrival[coming[0]]) if coming else _NEVER, running[0][0] if running else _NEVER)
        while running and running[0][0] <= now:
            freed = heapq.heappop(running)[1]
            heapq.heappush(idle[processor[freed]], freed)
        while coming and tasks.arrival[coming[0]] <= now:
            task = coming.popleft()
            heapq.heappush(queues, (-tasks.weight[task], tasks.arrival[task], task))
        while queues:
            light = min(waits) <= 0.2 * sum(waits) / len(waits)
            available = [[k for k in group if len(idle[k]) >= (size[k] if light else 1)] for group in groups]
            if not any(available):
                break
            task = heapq.heappop(queues)[2]
            chosen = min(available[0] or available[1], key=tasks.ticks[task].__getitem__)
            core[task] = heapq.heappop(idle[chosen])
            start[task] = now
            heapq.heappush(running, (now + int(tasks.ticks[task, chosen]), int(core[task])))
            waits.append(now - int(tasks.arrival[task]))
