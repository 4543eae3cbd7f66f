"""Checking the site's busy watts against the jobs' measured energy, or filling them in from it."""

from dataclasses import replace

import numpy as np

from wattbound.core.errors import InputError
from wattbound.instances.cluster.cluster import Cluster
from wattbound.instances.cluster.notes import Notes
from wattbound.instances.readers.site import NOMINAL_MHZ
from wattbound.problems.batch.hardware import Level

# Measured busy watts that differ from the site file's by more than this share earn a warning.
_TOLERANCE = 0.15


def settle_busy_watts(cluster: Cluster, origin: str, notes: Notes) -> None:
    """Slurm charges a job with all that its nodes drew. So only jobs on whole nodes show what a full one draws."""
    runs, held = cluster.runs, cluster.held
    seconds = (runs.end - runs.start).where(np.isfinite(runs.end), 0).to_numpy()
    node_seconds = seconds[held.row] * held.width
    share = held.width / held.nodes_by_row(len(runs))[held.row]
    counts = (node_seconds > 0) & ~cluster.needs.any(axis=1)
    joules = np.where(counts, runs.joules.fillna(0).to_numpy()[held.row] * share, 0)
    parts = joules, node_seconds * (joules > 0), node_seconds
    totals = (np.bincount(cluster.pool_of, part, len(cluster.pools)) for part in parts)
    for pool, energy, measured, whole in zip(cluster.pools, *totals, strict=True):
        if pool.node is None:
            continue
        where = f' in "{pool.label}"' if len(cluster.pools) > 1 else ""
        stated = pool.node.busy_watts
        if not measured:
            if stated is None:
                raise InputError(
                    f"{origin}: gives no busy watts{where}, and the log has no energy of whole nodes to fill them in. "
                    "Add busy_watts."
                )
            continue
        watts = float(energy / measured)
        finding = f"Jobs with {measured / whole:.0%} of the node-time{where} were measured at {watts:,.0f} W a node"
        if stated is not None:
            agrees = abs(watts - stated) <= _TOLERANCE * stated
            kind = notes.assumptions if agrees else notes.warnings
            kind.append(f"{finding}. The site file's {stated:,.0f} W is used.")
        elif watts < pool.node.idle_watts:
            raise InputError(
                f"{origin}: {finding}, which is below idle_watts. The meter may cover only the processors. Add "
                "busy_watts."
            )
        else:
            pool.node = replace(pool.node, levels=(Level(mhz=NOMINAL_MHZ, watts=watts),))
            notes.assumptions.append(f"{finding}, which is taken as the busy watts.")
