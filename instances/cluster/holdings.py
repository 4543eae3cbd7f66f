"""Which nodes each job held, by name or by count."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_MACHINES, Ints
from wattbound.instances.readers.host_lists import node_names
from wattbound.instances.readers.job_log import JobLog
from wattbound.instances.readers.site import CORES, GPUS, MEMORY, Site

MAX_HOLDINGS = 20_000_000
UNNAMED = -1
# The log's column for each resource. It has a job's total over all its nodes.
COLUMN_OF = {GPUS: "gpus", CORES: "processors", MEMORY: "memory_gb"}


class NodeName(NamedTuple):
    cluster: str
    host: str


class Holdings(NamedTuple):
    """One entry for each node of each row or, where nodes have no names, one for each row with its `width`."""

    row: Ints
    node: Ints
    width: Ints

    @property
    def are_named(self) -> bool:
        return bool((self.node != UNNAMED).any())

    def nodes_by_row(self, rows: int) -> Ints:
        return np.bincount(self.row, self.width, rows).astype(np.int64)


class Nodes:
    """The nodes that have been named so far, numbered in that order."""

    def __init__(self) -> None:
        self.numbers: dict[NodeName, int] = {}

    def number(self, name: NodeName) -> int:
        if len(self.numbers) >= MAX_MACHINES:
            raise InputError(f"more nodes are named than the limit of {MAX_MACHINES:,}")
        return self.numbers.setdefault(name, len(self.numbers))

    def expand(self, clusters: pd.Series, listings: pd.Series, origin: str) -> Holdings:
        """Each distinct host list is expanded once."""
        codes, distinct = pd.MultiIndex.from_arrays([clusters, listings]).factorize()
        lists = []
        total = 0
        try:
            for (cluster, listing), count in zip(distinct, np.bincount(codes).tolist(), strict=True):
                lists.append([self.number(NodeName(cluster, host)) for host in node_names(listing)])
                total += count * len(lists[-1])
                if total > MAX_HOLDINGS:
                    raise InputError(f"its jobs hold nodes more than the limit of {MAX_HOLDINGS:,} times. Export less.")
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
        sizes = np.array([len(numbers) for numbers in lists], np.int64)
        flat = np.fromiter((number for numbers in lists for number in numbers), np.int64, sizes.sum())
        row = np.repeat(np.arange(len(codes)), sizes[codes])
        place = np.arange(len(row)) - np.repeat(np.cumsum(sizes[codes]) - sizes[codes], sizes[codes])
        return Holdings(row, flat[(np.cumsum(sizes) - sizes)[codes][row] + place], np.ones(len(row), np.int64))


def with_counts(site: Site, log: JobLog | None, cores_per_node: int | None, gpus_per_node: int | None) -> Site:
    """The site, with what the options, or else the log's header, say that a node has."""
    given = {}
    for name, count in ((CORES, cores_per_node), (GPUS, gpus_per_node)):
        stated = {one.counts[name] for one in site.partitions or [site] if name in one.counts}
        if count is not None and not 1 <= count <= MAX_MACHINES:
            raise InputError(f"--{name}-per-node must be from 1 to {MAX_MACHINES:,}, not {count}.")
        if count and stated - {count}:
            raise InputError(f"{site.origin}: gives other {name} than --{name}-per-node does. Leave that out.")
        if known := count or (name == CORES and not stated and log and log.cores_per_node):
            given[name] = known
    partitions = tuple(replace(one, counts={**one.counts, **given}) for one in site.partitions)
    return replace(site, partitions=partitions, counts={**site.counts, **given})


def holdings_of(runs: pd.DataFrame, origin: str, nodes: Nodes, site: Site) -> Holdings:
    held = nodes.expand(runs.cluster, runs.node_list, origin)
    if len(held.row):
        return held
    width = widths(runs, origin, site)
    row = np.flatnonzero(width > 0)
    return Holdings(row, np.full(len(row), UNNAMED), width.to_numpy()[row].astype(np.int64))


def widths(jobs: pd.DataFrame, origin: str, site: Site) -> pd.Series:
    """Each job's nodes: its count of them, or the length of its host list, or enough for its GPUs and processors."""
    width = jobs.nodes.where(jobs.nodes > 0)
    listed = jobs.node_list[width.isna() & (jobs.node_list != "")]
    width = width.fillna(listed.map({text: len(node_names(text)) or np.nan for text in listed.unique()}).astype(float))
    by_gpus = np.ceil(jobs.gpus.where(jobs.gpus > 0) / _count_for(jobs, site, GPUS))
    by_cores = np.ceil(jobs.processors.where(jobs.processors > 0) / _count_for(jobs, site, CORES))
    width = width.fillna(np.fmax(by_gpus, by_cores))
    if (width.isna() & (jobs.processors > 0)).any():
        raise InputError(
            f"{origin}: counts processors, and does not say how many a node has. Give --cores-per-node, or "
            "--cores-per-node 1 if each is a machine of its own."
        )
    if (width.isna() & (jobs.gpus > 0)).any():
        raise InputError(f"{origin}: counts GPUs, and does not say how many a node has. Give --gpus-per-node.")
    if width.isna().all():
        raise InputError(
            f"{origin}: does not say how many nodes its jobs held. If a column of nodes, processors or gpus has a name "
            "of its own, give it as in --columns THEIR_NAME=gpus."
        )
    if width.max() > MAX_MACHINES:
        raise InputError(
            f"{origin}: has a job on more than the limit of {MAX_MACHINES:,} nodes. Give --cores-per-node."
        )
    return width


def _count_for(jobs: pd.DataFrame, site: Site, resource: str) -> pd.Series:
    """What a node has in each job's partition. For a job in none of the site's, it is the most that any node has."""
    by_name = {one.name: one.counts.get(resource) or np.nan for one in site.partitions}
    most = max(one.counts.get(resource, 0) for one in site.partitions or [site]) or np.nan
    return jobs.partition.map(by_name).astype(float).where(jobs.partition.isin(by_name), most)
