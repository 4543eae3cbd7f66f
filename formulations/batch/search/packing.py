"""Packing the jobs that take part of one node onto labels. `tenancy.py` has the kernels."""

import numpy as np

from wattbound.core.schema import Flags, Ints, derived
from wattbound.core.timing import Clock, spend
from wattbound.formulations.batch.parameters import Packing
from wattbound.formulations.batch.scales import scales
from wattbound.formulations.batch.search import tenancy
from wattbound.formulations.batch.search.landscape import Landscape
from wattbound.formulations.batch.search.layout import Layout, keeps_its_hosts
from wattbound.formulations.batch.search.profile import add_all, is_overfull
from wattbound.formulations.batch.search.tasks import joined, kinds_of, tasks_of
from wattbound.problems import batch

# The seconds of work to set up for each tenant, to settle one, and to find one a place.
_TENANT_S = 3e-6
_SETTLE_S = 2.5e-5
_PLACE_S = 1.4e-4
# Between two looks at the clock, so many tenants settle, or so many moves are made.
_SETTLED_AT_ONCE, _MOVES_AT_ONCE = 1000, 30


@derived
def could_share(instance: batch.Instance) -> Flags:
    """By job, whether it takes only part of one node, and may choose which."""
    pooled = tasks_of(instance)
    jobs = batch.job_table(instance)
    share = pooled.demand[:, 0] / kinds_of(instance).node.demand[:, 0]
    leaves_room = np.minimum.reduceat(share, pooled.first[:-1]) < 1
    return jobs.shares & (jobs.nodes == 1) & leaves_room & ~keeps_its_hosts(instance)


def each_alone(instance: batch.Instance, plan: batch.Plan) -> batch.Schedule:
    """The plan, with labels that no two jobs share unless they must keep them. It may need too many nodes."""
    jobs = batch.job_table(instance)
    host_job = np.repeat(np.arange(len(jobs.nodes)), np.where(jobs.shares, jobs.nodes, 0))
    keeps = keeps_its_hosts(instance)
    recorded = [host for job in np.flatnonzero(keeps) for host in instance.jobs[job].recorded_hosts or ()]
    host = max(recorded, default=-1) + 1 + np.arange(len(host_job))
    host[keeps[host_job]] = recorded
    return plan.schedule(batch.mode_table(instance))._replace(host_job=host_job, host=host)


class Packer:
    """The tenants of one schedule. No job ends later than it does there, or than its deadline."""

    def __init__(self, landscape: Landscape, schedule: batch.Schedule, parameters: Packing, *, afresh: bool) -> None:
        """If it packs `afresh`, the tenants must each be alone, and have no place until they `settle`."""
        self._landscape = landscape
        self._parameters = parameters
        instance = landscape.instance
        self._is_tenant = could_share(instance) & (np.bincount(schedule.job) == 1)
        layout = Layout(instance, schedule, self._is_tenant)
        self._schedule = schedule = layout.schedule
        self._mode = layout.mode
        stint, self._entry = schedule.tenancies()
        is_shared = ~layout.is_alone[schedule.job[stint]]
        self._stint = stint[is_shared]
        self._entry = self._entry[is_shared]
        self._job = schedule.job[self._stint]
        places = np.column_stack([schedule.host[self._entry], schedule.partition[self._job]])
        self._places, label = np.unique(places, axis=0, return_inverse=True)
        self._tenants = self._records(label.ravel())
        self._movable = np.flatnonzero(~self._tenants["is_fixed"])

        kinds, pooled = kinds_of(instance), tasks_of(instance)
        profile, _ = layout.profile(landscape, len(self._tenants))
        both = joined(kinds.extra, kinds.node)
        self._profile = profile._replace(modes=both.modes, row=both.row, demand=both.demand)
        nodes = batch.job_table(instance).nodes[batch.mode_table(instance).job, None]
        needs = np.where(batch.resource_table(instance).per_node[pooled.row] > 0, pooled.demand // nodes, 0)
        toll = parameters.toll * scales(instance).rate
        self._tenancy = tenancy.Tenancy.of(self._profile, self._tenants, needs, len(self._places), toll)
        placed = np.flatnonzero(self._tenants["is_fixed"] | (not afresh))
        tenancy.link_all(self._profile, self._tenancy, placed[np.argsort(-self._tenants["start"][placed])])
        if afresh:
            mode, start = (self._tenants[name][self._movable] for name in ("mode", "start"))
            add_all(self._profile, np.append(mode + len(needs), mode), np.tile(start, 2), -1)
        spend(_TENANT_S * len(schedule.job))

    @property
    def is_overfull(self) -> bool:
        return is_overfull(self._profile)

    def settle(self, rng: np.random.Generator, clock: Clock, *, afresh: bool) -> bool:
        """Long tenants and those with little slack go first. If they have places, only those in the way move.

        Returns whether there was time for all.
        """
        tenants = self._tenants[self._movable]
        ticks = tenants["end"] - tenants["start"]
        window = tenants["last_end"] - self._profile.modes["earliest"][tenants["mode"]]
        urgency = ticks * np.sqrt(ticks / window) * rng.lognormal(0, self._parameters.noise, len(ticks))
        order = self._movable[np.argsort(-urgency if afresh else urgency)]
        profile = self._profile._replace(curves=self._landscape.curves(1))
        for first in range(0, len(order), _SETTLED_AT_ONCE):
            if clock() >= 1:
                return False
            some = order[first : first + _SETTLED_AT_ONCE]
            moved = tenancy.settle(profile, self._tenancy, some, not afresh)
            spend(_SETTLE_S * len(some) + _PLACE_S * moved)
        return True

    def improve(self, rng: np.random.Generator, clock: Clock) -> None:
        """Ruin and recreate, for as many moves as there are tenants at most. The schedule must fit."""
        parameters = self._parameters
        typical = scales(self._landscape.instance)
        ticks = (self._tenants["end"] - self._tenants["start"])[self._movable]
        odds = np.minimum(ticks, typical.window) ** parameters.length_power
        for _ in range(0, len(ticks), _MOVES_AT_ONCE):
            if (done := clock()) >= 1:
                return
            drawn = rng.choice(len(ticks), _MOVES_AT_ONCE, p=odds / odds.sum())
            reaches = (typical.window * rng.random(len(drawn)) ** parameters.reach_power).astype(np.int64)
            heat = parameters.heat * (1 - done) * typical.rate * np.minimum(ticks[drawn], typical.window)
            allowances = heat * rng.exponential(size=len(drawn))
            seed = int(rng.integers(2**31))
            spend(
                _PLACE_S * tenancy.repack(self._profile, self._tenancy, self._movable[drawn], reaches, allowances, seed)
            )

    def schedule(self) -> batch.Schedule:
        old = self._schedule
        table = batch.mode_table(self._landscape.instance)
        moved = self._tenants[self._movable]
        mode = self._mode.copy()
        begin = old.begin.copy()
        end = old.end.copy()
        host = old.host.copy()
        mode[self._job[self._movable]] = moved["mode"]
        begin[self._stint[self._movable]] = moved["start"]
        end[self._stint[self._movable]] = moved["end"]
        # Only a label with a fixed tenant need keep its name. Any other may have changed its partition.
        names = host.max(initial=-1) + 1 + np.arange(len(self._tenancy.labels))
        kept = self._tenants["label"][self._tenants["is_fixed"]]
        names[kept] = self._places[kept, 0]
        host[self._entry[self._movable]] = names[moved["label"]]
        return old._replace(partition=table.partition[mode], level=table.level[mode], begin=begin, end=end, host=host)

    def _records(self, label: Ints) -> np.ndarray:
        instance, job = self._landscape.instance, self._job
        first = batch.mode_table(instance).first
        tenants = np.zeros(len(job), tenancy.TENANT)
        tenants["first_mode"] = first[job]
        tenants["stop_mode"] = first[job + 1]
        tenants["mode"] = self._mode[job]
        tenants["start"] = self._schedule.begin[self._stint]
        tenants["end"] = self._schedule.end[self._stint]
        tenants["last_end"] = np.maximum(batch.job_table(instance).deadline[job], tenants["end"])
        tenants["label"] = label
        tenants["is_fixed"] = ~self._is_tenant[job]
        return tenants
