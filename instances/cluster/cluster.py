"""The one way from a log's runs and a site to pools of nodes, and to what each job held in them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from wattbound.core.errors import some
from wattbound.core.schema import Flags, Floats, Ints
from wattbound.core.steps import peak_overlap
from wattbound.instances.cluster.holdings import UNNAMED, Holdings, Nodes
from wattbound.instances.cluster.notes import Notes
from wattbound.instances.cluster.pools import Pool, counted_pools, named_pools
from wattbound.instances.cluster.sharing import counts_of, find_sharing
from wattbound.instances.readers.site import Site


class Reading(NamedTuple):
    """How a log is read.

    Attributes:
        whole_nodes: Whether every job takes its nodes whole, whatever the log says of its size.
        is_replayed: Whether the jobs will be scheduled anew. The site may then differ from the one that they ran on.
        logged_size: The cluster's nodes, by the log's header.
    """

    whole_nodes: bool = False
    is_replayed: bool = False
    logged_size: int | None = None


@dataclass(frozen=True)
class Cluster:
    """`runs` has a row for each run of a job, and `held` the nodes of each.

    Attributes:
        pool_of: By holding: its pool, or `ANY_POOL`.
        needs: By holding and resource, as in `Sharing`.
        home, place: By the number of a named node: its pool, and its place among that pool's `nodes`.
        overlaps: By pool, as in `Sharing`.
    """

    runs: pd.DataFrame
    nodes: Nodes
    pools: list[Pool]
    held: Holdings
    pool_of: Ints
    needs: Ints
    home: Ints
    place: Ints
    overlaps: Flags

    @property
    def hosts(self) -> Ints:
        """By holding: its node's place in its pool, or `UNNAMED`."""
        return self.place[self.held.node] if self.held.are_named else np.full(len(self.held.row), UNNAMED)


def build_cluster(
    runs: pd.DataFrame, nodes: Nodes, held: Holdings, seconds: Floats, site: Site, reading: Reading, notes: Notes
) -> Cluster:
    """`seconds` are those for which each run counts, in deciding which of several partitions a node belongs to."""
    if held.are_named:
        pools = named_pools(runs, held, seconds, nodes, site, reading.is_replayed, notes)
    else:
        pools, pool_of = counted_pools(runs, held, nodes, site, reading.logged_size, reading.is_replayed, notes)
    home, place = np.full((2, len(nodes.numbers)), -1)
    for index, pool in enumerate(pools):
        home[pool.nodes] = index
        place[pool.nodes] = np.arange(len(pool.nodes))
    if held.are_named:
        pool_of = home[held.node]
    sharing = find_sharing(runs, held, pool_of, pools, reading.whole_nodes, notes)
    cluster = Cluster(runs, nodes, pools, held, pool_of, sharing.needs, home, place, sharing.overlaps)
    _size_by_the_peak(cluster, notes)
    return cluster


def _size_by_the_peak(cluster: Cluster, notes: Notes) -> None:
    """A pool of unknown size gets the most nodes that its jobs held at once. With no starts, it stays unknown."""
    guessed = []
    start, end = (cluster.runs[name].to_numpy()[cluster.held.row] for name in ("start", "end"))
    for index, pool in enumerate(cluster.pools):
        here = (cluster.pool_of == index) & ~np.isnan(start)
        if pool.size or not here.any():
            continue
        width = cluster.held.width[here]
        needs = cluster.needs[here]
        pool.size = 1 if pool.resources else max(peak_overlap(start[here], end[here], width), 1)
        for need, count in zip(needs.T, counts_of(pool.resources).tolist(), strict=True):
            units = width * np.where(needs.any(axis=1), need, count)
            pool.size = max(pool.size, -(-peak_overlap(start[here], end[here], units) // max(count, 1)))
        guessed.append(pool.partition or pool.cluster or "the cluster")
    if guessed:
        notes.warnings.append(
            f"The size of {some(guessed)} is not given, so it is taken as the most nodes that jobs held at once. "
            "Give --nodes, or the nodes in a site file."
        )
