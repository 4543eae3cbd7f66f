"""One simulated cluster: the engine's state for an instance, and the solution that it leaves."""

import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.schema import Ints
from wattbound.heuristics.batch import engine
from wattbound.heuristics.batch.queues import Choices
from wattbound.problems import batch
from wattbound.problems.batch.tables import cap_milliwatts


class Cluster:
    """Jobs are numbered in order of `release`, and `order` gives their places in the instance.

    Those that the log shows as running at tick 0 are launched at once, as far as they fit.
    """

    def __init__(self, instance: batch.Instance, release: Ints) -> None:
        jobs, self.instance = batch.job_table(instance), instance
        self.order = np.argsort(release, kind="stable")
        self.choices = _choices(instance, self.order)
        table = np.full((len(release), engine.JOB_COLUMNS), -1)
        for field, values in (
            (engine.RELEASE, release),
            (engine.NODES, jobs.nodes),
            (engine.REQUESTED, jobs.requested),
        ):
            table[:, field] = values[self.order]
        pools = np.zeros((len(instance.partitions), 7), np.int64)
        for pool, own in zip(pools, instance.partitions, strict=True):
            pool[[engine.SIZE, engine.BOOT_TICKS, engine.SHUTDOWN_TICKS]] = (
                own.nodes,
                own.boot.ticks,
                own.shutdown.ticks,
            )
        initially_on = np.array([partition.initially_on for partition in instance.partitions])
        self.state = engine.new_state(pools, initially_on, table, cap_milliwatts(instance))
        self.most_switches = len(self.state.switches) - 2 * engine.room_for_an_event(int(pools[:, engine.SIZE].sum()))
        self.switches: list[Ints] = []
        engine.advance(self.state, 0)
        self._resume()

    def _resume(self) -> None:
        state, choices = self.state, self.choices
        for number in range(state.clock[engine.ARRIVED]):
            job = self.instance.jobs[self.order[number]]
            for k in range(*choices.first[number : number + 2]) if (job.recorded_start, job.slack) == (0, 0) else ():
                idle = state.held[engine.IDLE, choices.partition[k]]
                if job.nodes <= idle and choices.milliwatts[k] <= state.clock[engine.SPARE_MILLIWATTS]:
                    engine.launch(state, engine.Launch(number, *(int(part[k]) for part in choices[1:])))
                    break

    def drain(self) -> None:
        """Make room in the engine's log of switches."""
        self.switches.append(self.state.switches[: self.state.clock[engine.SWITCHES]].copy())
        self.state.clock[engine.SWITCHES] = 0

    def run_out(self) -> None:
        """Once every job is launched, let the time-outs run on until the horizon."""
        state, horizon = self.state, self.instance.horizon
        while state.clock[engine.NOW] < horizon:
            if state.clock[engine.SWITCHES] > self.most_switches:
                self.drain()
            engine.advance(state, min(engine.next_event(state), horizon))

    def solution(self) -> batch.Solution:
        self.drain()
        jobs = self.state.jobs[np.argsort(self.order)]
        partition, start, level = jobs[:, [engine.PARTITION, engine.START, engine.LEVEL]].T
        return batch.assemble(self.instance, partition, start, level, np.concatenate(self.switches))


def require_room_under_the_cap(instance: batch.Instance) -> None:
    for index in np.flatnonzero(np.diff(batch.mode_table(instance).first) == 0)[:1].tolist():
        raise InputError(
            f'jobs[{index}] ("{instance.jobs[index].id}"): alone, and at its lowest level, it draws more than '
            f"power_cap_watts, {instance.power_cap_watts:g}. So no schedule exists. Raise the cap, or remove the job."
        )


def _choices(instance: batch.Instance, order: Ints) -> Choices:
    """For each job and partition, the fastest level that the cap allows."""
    require_room_under_the_cap(instance)
    modes, number = batch.mode_table(instance), np.argsort(order)
    key = number[modes.job] * len(instance.partitions) + modes.partition
    kept = np.unique(key, return_index=True)[1]
    job, partition, level = modes.job[kept], modes.partition[kept], modes.level[kept]
    estimate = batch.job_table(instance).requested[job]
    for index, own in enumerate(instance.partitions):
        mhz = np.array([level.mhz for level in own.levels])
        estimate[partition == index] = -(-estimate[partition == index] * own.top_mhz // mhz[level[partition == index]])
    first = np.searchsorted(number[job], np.arange(len(order) + 1))
    return Choices(first, partition, level, modes.milliwatts[kept], modes.ticks[kept], estimate)
