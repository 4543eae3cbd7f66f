"""From jobs in seconds to a `batch` instance in ticks."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from wattbound.core.schema import MAX_TICK, Fields
from wattbound.instances.batch.hardware import partition_fields
from wattbound.instances.cluster.pools import ANY_POOL, Pool
from wattbound.instances.readers.site import CORES, GPUS
from wattbound.problems import batch
from wattbound.problems.batch.hardware import PowerCaps
from wattbound.problems.batch.model import MAX_INTENSITY


class _Job(NamedTuple):
    """A row of the table of jobs, in ticks. Its `gpus`, `processors` and `watts` are those on each node, or NaN."""

    id: str
    submit: float
    start: float
    run_time: float
    requested: float
    slack: float
    running: bool
    started: bool
    pool: int
    nodes: int
    needs: dict[str, int] | None
    hosts: tuple[int, ...] | None
    gpus: float
    processors: float
    watts: float


@dataclass(frozen=True)
class Assembly:
    """What an instance is made of, beside its jobs and tariffs. The pools' labels name its partitions.

    Attributes:
        anywhere: Whether a job may leave the partition in which it ran.
        intensity: Every job's, in place of what was measured.
        restart_s: What a pause costs, if jobs may pause.
    """

    origin: str
    pools: list[Pool]
    tick_s: float
    pue: float
    cap: float | PowerCaps | None = None
    anywhere: bool = False
    intensity: float | None = None
    restart_s: float | None = None

    def instance(self, jobs: pd.DataFrame, seconds: float, dropped: Counter[str], notes: list[str]) -> batch.Instance:
        """`jobs` are those of a `Workload`, from time 0 on, with their `slack`, `running` and `started`.

        Moments round down to a tick, and lengths to the nearest one.
        """
        moments = {name: np.floor((jobs[name] / self.tick_s).round(6)) for name in ("submit", "start", "slack")}
        lengths = {name: np.floor(jobs[name] / self.tick_s + 0.5).clip(lower=1) for name in ("run_time", "requested")}
        if isinstance(self.cap, PowerCaps):
            # Jobs are held back by their requests, so one that outran its own could break a cap that falls.
            lengths["requested"] = np.maximum(lengths["requested"], lengths["run_time"])
        in_ticks = jobs.assign(**moments, **lengths).reindex(columns=_Job._fields)
        rows = map(_Job._make, zip(*(in_ticks[name].tolist() for name in _Job._fields), strict=True))
        if self.intensity is None and (measured := int((jobs.watts > 0).sum())):
            notes.append(f"The intensity of {measured:,} jobs comes from their measured energy.")
        fields: Fields = {
            "tick_s": self.tick_s,
            "horizon": round(seconds / self.tick_s),
            "partitions": [partition_fields(pool.label, pool, self.tick_s, self.pue) for pool in self.pools],
            "power_cap_watts": self.cap.watts[-1] if isinstance(self.cap, PowerCaps) else self.cap,
            "jobs": (kept for job in rows if (kept := self._job(job, dropped))),
        }
        instance = _under_the_cap(batch.Instance.parse(fields, self.origin), dropped)
        if isinstance(self.cap, PowerCaps):
            return instance.replace(power_cap_watts=None, power_caps=self.cap)
        return instance

    def _job(self, job: _Job, dropped: Counter[str]) -> Fields | None:
        home = None if job.pool == ANY_POOL else self.pools[job.pool]
        allowed = [home] if home else []
        if home is None or (self.anywhere and not job.running):
            allowed += [pool for pool in self.pools if pool is not home and self._suits(pool, job, home)]
        if not (fitting := [pool for pool in allowed if job.nodes <= pool.size]):
            dropped[f"wider than {'its' if len(allowed) == 1 < len(self.pools) else 'every'} partition"] += 1
            return None
        fields = {
            "id": job.id,
            "submit": int(job.submit),
            "nodes": int(job.nodes),
            # The partition in which it ran comes first.
            "work": {pool.label: int(job.run_time) for pool in fitting},
            "requested": int(min(job.requested, MAX_TICK)),
            "slack": 0 if job.running else int(min(job.slack, MAX_TICK // 2)),
            "intensity": _measured(job.watts, fitting[0]) if self.intensity is None else self.intensity,
            "recorded_start": None if math.isnan(job.start) else int(job.start),
        }
        if len(fitting) > 1 and fitting[0] is home:
            fields["recorded_partition"] = fitting[0].label
        if job.started:
            fields["started"] = True
        if self.restart_s is not None:
            fields["restart"] = math.ceil(round(self.restart_s / self.tick_s, 6))
        if job.needs:
            fields["needs"] = job.needs
            fields["recorded_hosts"] = job.hosts if len(fitting) == 1 and fitting[0] is home else None
        if job.needs and GPUS not in job.needs and _only_gpus_slow(fitting):
            fields["sensitivity"] = 0
        return fields

    def _suits(self, pool: Pool, job: _Job, home: Pool | None) -> bool:
        """Whether its nodes have what the job had: by the log, or else all that a node of the job's pool has."""
        if job.needs:
            return all(need <= pool.resources.get(name, 0) for name, need in job.needs.items())
        had = home.counts | home.resources if home else {}
        has = pool.counts | pool.resources
        gpus = had.get(GPUS, 0) if math.isnan(job.gpus) else job.gpus
        cores = had.get(CORES, 0) if math.isnan(job.processors) else job.processors
        are_gpus_known = any(GPUS in other.counts | other.resources for other in self.pools)
        return gpus <= has.get(GPUS, 0 if are_gpus_known else math.inf) and cores <= has.get(CORES, math.inf)


def _under_the_cap(instance: batch.Instance, dropped: Counter[str]) -> batch.Instance:
    if not instance.has_cap or (fits := np.diff(batch.mode_table(instance).first) > 0).all():
        return instance
    dropped["over the power cap even alone"] += int((~fits).sum())
    return instance.replace(jobs=[job for job, kept in zip(instance.jobs, fits, strict=True) if kept])


def _only_gpus_slow(pools: list[Pool]) -> bool:
    nodes = [pool.node for pool in pools if pool.node and len(pool.node.levels) > 1]
    return bool(nodes) and all(node.gpu_limits for node in nodes)


def _measured(watts: float, pool: Pool) -> float:
    """The intensity of a job that drew so many watts on each node, if they are known."""
    node = pool.node
    if not (watts > 0 and node and node.busy_watts and node.busy_watts > node.idle_watts):
        return 1
    return round(min(max((watts - node.idle_watts) / (node.busy_watts - node.idle_watts), 0), MAX_INTENSITY), 4)
