"""How `slurm.conf` can give each pool its own time-out, and the lines that do.

A node takes the longest SuspendTime and SuspendTimeout of the partitions that have it and set them, and else those of
the whole cluster. So the lines leave the users' partitions alone where they can, as those may overlap in ways that no
log shows, and name the nodes instead.
"""

import json
import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from wattbound.auditing.policies import ALWAYS_ON, Policy
from wattbound.instances.cluster.cluster import Cluster
from wattbound.instances.cluster.pools import Pool
from wattbound.instances.readers.host_lists import host_list

# Slurm marks a node down if it boots for longer than ResumeTimeout, so that gets this many boot times.
_RESUME_ROOM, _LEAST_RESUME_S = 2, 60
# SuspendTimeout is a shutdown and a margin: this share of it, and at least so many seconds.
_MARGIN_SHARE, _LEAST_MARGIN_S = 0.2, 10
_NAME = r"[\w.-]+"
_NEVER = "INFINITE"


class Group(NamedTuple):
    """Pools of one cluster that get one time-out: one that a line can name `by` something, or all that none can.

    `suspend_timeout_s` is 0 if no shutdown's length is known.
    """

    cluster: str
    pools: list[int]
    by: Literal["nodes", "partition"] | None
    suspend_timeout_s: int


def groups_of(cluster: Cluster) -> list[Group]:
    pools, held = cluster.pools, cluster.held
    codes, names = cluster.runs.partition.factorize()
    pairs = np.unique(cluster.pool_of * len(names) + codes[held.row]) if held.are_named else np.zeros(0, np.int64)
    ran_under = [(pools[pair // len(names)], names[pair % len(names)]) for pair in pairs.tolist()]
    overlapping = {(pool.cluster, name) for pool, name in ran_under if name != pool.partition}
    groups = []
    rest: dict[str, list[int]] = {}
    for index, pool in enumerate(pools):
        # Other pools' nodes that ran in a partition which is never off are never off too.
        is_apart = pool.never_off or (pool.cluster, pool.partition) not in overlapping
        if len(pool.nodes) == pool.size:
            groups.append(Group(pool.cluster, [index], "nodes", _suspend_timeout([pool])))
        elif is_apart and re.fullmatch(_NAME, pool.partition):
            groups.append(Group(pool.cluster, [index], "partition", _suspend_timeout([pool])))
        else:
            rest.setdefault(pool.cluster, []).append(index)
    others = [Group(name, some, None, _suspend_timeout([pools[k] for k in some])) for name, some in rest.items()]
    return groups + others


def _suspend_timeout(pools: Sequence[Pool]) -> int:
    if not (shutdowns := [pool.node.shutdown.ticks for pool in pools if pool.node]):
        return 0
    return math.ceil(max(shutdowns) + max(_MARGIN_SHARE * max(shutdowns), _LEAST_MARGIN_S))


def slurm_conf(cluster: Cluster, groups: Sequence[Group], chosen: Sequence[Policy]) -> list[str]:
    """Lines for Slurm 21.08 and later. `chosen` has each pool's policy."""
    names = sorted({group.cluster for group in groups if chosen[group.pools[0]] != ALWAYS_ON})
    lines = []
    for name in names:
        if len({group.cluster for group in groups}) > 1:
            lines.append(f"# On the cluster {json.dumps(name)}:")
        lines += _for_one_cluster(cluster, [group for group in groups if group.cluster == name], chosen)
    return lines


def _for_one_cluster(cluster: Cluster, groups: list[Group], chosen: Sequence[Policy]) -> list[str]:
    def settings(group: Group) -> dict[str, int]:
        stated = {"SuspendTimeout": group.suspend_timeout_s, "SuspendTime": chosen[group.pools[0]].seconds}
        return {name: seconds for name, seconds in stated.items() if seconds}

    switched = [group for group in groups if chosen[group.pools[0]] != ALWAYS_ON]
    common: dict[str, int | str] = {name: min(settings(g)[name] for g in switched) for name in settings(switched[0])}
    for group in groups:
        if group.by is None:
            common |= settings(group) if group in switched else {"SuspendTime": _NEVER}
    lines = [
        "SuspendProgram=/your/script/that/powers/nodes/off",
        "ResumeProgram=/your/script/that/powers/nodes/on",
        "# A limit on the nodes that switch in a minute lengthens the waits. Set one only if your supply needs it.",
        "SuspendRate=0",
        "ResumeRate=0",
        "# From Slurm 23.02, add SuspendExcStates=DOWN,DRAIN,MAINTENANCE, so that nodes under repair stay on.",
    ]
    if boots := [node.boot.ticks for group in switched for k in group.pools if (node := cluster.pools[k].node)]:
        lines.append(f"ResumeTimeout={max(math.ceil(_RESUME_ROOM * max(boots)), _LEAST_RESUME_S)}")
    else:
        lines.append("# Set SuspendTimeout and ResumeTimeout above the seconds that a shutdown and a boot take.")
    lines.append("# Take any SuspendTime and SuspendTimeout out of your partitions, as a node gets the longest.")
    lines += [f"{name}={value}" for name, value in common.items()]
    kept_on = [cluster.pools[group.pools[0]] for group in groups if group not in switched and group.by == "nodes"]
    lines += [f"SuspendExcNodes={_hosts(cluster, kept_on)}"] if kept_on else []
    kept_on = [cluster.pools[group.pools[0]] for group in groups if group not in switched and group.by == "partition"]
    lines += [f"SuspendExcParts={','.join(pool.partition for pool in kept_on)}"] if kept_on else []
    return lines + _by_partition(cluster, [(group, settings(group)) for group in switched if settings(group) != common])


def _by_partition(cluster: Cluster, differing: list[tuple[Group, dict[str, int]]]) -> list[str]:
    added, extended = [], []
    for number, (group, settings) in enumerate(differing, start=1):
        pool = cluster.pools[group.pools[0]]
        text = " ".join(f"{name}={seconds}" for name, seconds in settings.items())
        if group.by == "nodes":
            name = f"power-{pool.partition if re.fullmatch(_NAME, pool.partition) else number}"
            added.append(f"PartitionName={name} Nodes={_hosts(cluster, [pool])} Hidden=YES State=INACTIVE {text}")
        else:
            extended.append(f"PartitionName={pool.partition} ... {text}")
    lines = ["# These new partitions take no jobs. They only give some nodes settings of their own.", *added]
    return (lines if added else []) + (
        ["# Add these settings to the partitions' lines.", *extended] if extended else []
    )


def _hosts(cluster: Cluster, pools: Sequence[Pool]) -> str:
    names = list(cluster.nodes.numbers)
    return host_list(names[number].host for pool in pools for number in pool.nodes)
