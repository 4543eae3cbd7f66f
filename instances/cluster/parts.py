"""Runs as jobs of `batch`: one for each pool in which a run held nodes."""

import numpy as np
import pandas as pd

from wattbound.core.schema import Flags
from wattbound.instances.cluster.cluster import Cluster
from wattbound.instances.readers.site import RESOURCES


def parts_of(cluster: Cluster, wanted: Flags) -> pd.DataFrame:
    """A row for each part of the `wanted` runs, in their order.

    The columns are the run's `row`, the `pool`, the `nodes` held in it, their `hosts` if they have names, and the
    job's `needs`, which are None if it takes whole nodes. `is_split` says that the run has other parts.
    """
    held = cluster.held
    chosen = np.flatnonzero(wanted[held.row])
    chosen = chosen[np.lexsort((cluster.pool_of[chosen], held.row[chosen]))]
    row, pool = held.row[chosen], cluster.pool_of[chosen]
    firsts = np.flatnonzero(np.diff(row, prepend=-1) | np.diff(pool, prepend=0))
    stops = np.append(firsts, len(row))[1:]
    hosts = cluster.hosts[chosen].tolist()
    distinct, kind = np.unique(cluster.needs[chosen[firsts]], axis=0, return_inverse=True)
    needs = [{name: need for name, need in zip(RESOURCES, one, strict=True) if need} for one in distinct.tolist()]
    are_named = held.are_named
    listed = [tuple(hosts[first:stop]) if are_named else None for first, stop in zip(firsts, stops, strict=True)]
    parts = {
        "row": row[firsts],
        "pool": pool[firsts],
        "nodes": np.add.reduceat(held.width[chosen], firsts),
        "hosts": pd.Series(listed, dtype=object),
        "needs": pd.Series([needs[k] or None for k in kind.ravel().tolist()], dtype=object),
        "is_split": np.bincount(row[firsts])[row[firsts]] > 1,
    }
    return pd.DataFrame(parts)
