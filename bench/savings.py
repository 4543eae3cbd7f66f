"""The operator's view of a `dvfs` instance that replays a log as it ran: what switching idle nodes off saves."""

from wattbound.core.problem import Score
from wattbound.core.schema import derived
from wattbound.problems import dvfs

TIMEOUT_MINUTES = (0, 1, 5, 15, 60)


@derived
def _is_replay(instance: dvfs.Instance) -> bool:
    tight = all(task.arrival + task.work == task.deadline <= instance.horizon for task in instance.tasks)
    return bool(instance.tasks) and tight and len(instance.levels) == 1 and instance.initially_on == instance.servers


def methods(instance: dvfs.Instance) -> list[str]:
    """First fit, since it gives a job that finds no idle node the first that can be ready, as a batch system does."""
    return ["ff+always-on", *(f"ff+timeout@minutes={minutes}" for minutes in TIMEOUT_MINUTES)] * _is_replay(instance)


def figures(instance: dvfs.Instance, score: Score) -> dict[str, float]:
    if not _is_replay(instance) or score.objective is None:
        return {}
    work, node_ticks = sum(task.work for task in instance.tasks), instance.servers * instance.horizon
    always_on = work * instance.levels[0].watts + (node_ticks - work) * instance.idle_watts
    always_on = instance.tick_s * (always_on + instance.servers * instance.shutdown.watt_ticks)
    return {
        "kWh": score.objective / 3.6e6,
        "saving": 1 - score.objective / always_on if always_on else 0.0,
        "boots_per_node_day": score.details["boots"] / (node_ticks * instance.tick_s / 86_400),
    }
