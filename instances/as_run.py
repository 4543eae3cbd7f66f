"""A job log as it ran: one task for each stretch in which a node was occupied."""

from collections import defaultdict
from typing import Any

from wattbound.core.errors import InputError
from wattbound.instances.accounting import node_names
from wattbound.instances.jobs import JobWindow
from wattbound.problems import dvfs

_MAX_NODE_JOBS = 10**7


def as_it_ran(log: JobWindow, cluster: dvfs.Instance, servers: int | None) -> dvfs.Instance:
    """`servers` may add nodes that ran no job."""
    spans: dict[str, list[list[int]]] = defaultdict(list)
    seen = 0
    for start, seconds, listing in log.jobs[["submit", "run_time", "nodes"]].to_numpy().tolist():
        if (seen := seen + len(nodes := node_names(listing))) > _MAX_NODE_JOBS:
            raise InputError(f"The jobs occupy nodes more than the limit of {_MAX_NODE_JOBS:,} times. Use --window.")
        for own in map(spans.__getitem__, nodes):
            if own and start < own[-1][1]:
                own[-1][1] = max(own[-1][1], start + seconds)
            else:
                own.append([start, start + seconds])
    if servers is not None and servers < len(spans):
        raise InputError(f"--servers is {servers}, but the log names {len(spans)} nodes. Leave it out, or raise it.")
    stretches = sorted((start, end, node) for node, own in spans.items() for start, end in own)
    tasks = [{"id": f"{node}@{a}", "arrival": a, "work": b - a, "deadline": b} for a, b, node in stretches]
    hours, servers = sum(b - a for a, b, _ in stretches) / 3600, servers or len(spans)
    horizon = max((end for _, end, _ in stretches), default=0)
    note = f"{len(spans):,} nodes were occupied for {hours:,.0f} node-hours in {horizon / 86_400:.1f} days."
    meta: dict[str, Any] = log.meta | {"node_hours": hours, "notes": [*log.notes, note]}
    top = max(cluster.levels, key=lambda level: level.mhz)
    return cluster.replace(horizon=horizon, servers=servers, initially_on=servers, levels=[top], tasks=tasks, meta=meta)
