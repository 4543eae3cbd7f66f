"""Dividing the cluster into pools of alike nodes. Each node counts once, in one partition."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError, some
from wattbound.core.schema import Floats, Ints
from wattbound.instances.cluster.holdings import Holdings, NodeName, Nodes
from wattbound.instances.cluster.notes import Notes, counted
from wattbound.instances.readers.site import Node, Partition, Site

ALL = "all"
# Ends the label of those nodes of a partition that another one, which is never off, has too.
PROTECTED = " (never off)"
# The pool of a job whose log does not say in which of the site's partitions it ran.
ANY_POOL = -1


@dataclass
class Pool:
    """Alike nodes of one partition of one cluster.

    Attributes:
        is_stated: Whether the site file has the partition.
        counts: What one node has of each resource, as far as that is known.
        columns: The partition's columns in the tables of prices and of carbon.
        size: Its nodes, those with no name included. It is 0 for as long as it is not known.
        nodes: The numbers of those that have a name.
        resources: Those of the `counts` that jobs divide between them. It is empty if jobs take whole nodes.
        doubtful: Those of the `resources` whose count is a guess from the log that may well be too low.
    """

    cluster: str
    partition: str
    node: Node | None
    is_stated: bool = False
    never_off: bool = False
    counts: dict[str, int] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    size: int = 0
    nodes: list[int] = field(default_factory=list)
    resources: dict[str, int] = field(default_factory=dict)
    doubtful: set[str] = field(default_factory=set)
    label: str = ""


class _Key(NamedTuple):
    """Nodes are `protected` if another partition, which is never off, has them too."""

    cluster: str
    partition: str
    protected: bool = False


class _Pools:
    """The pools, each made when it is first asked for."""

    def __init__(self, site: Site, runs: pd.DataFrame) -> None:
        _require_same_case(site, runs)
        self.site = site
        self.clusters = list(dict.fromkeys(runs.cluster)) or [""]
        self.by_key: dict[_Key, Pool] = {}

    def stated(self, cluster: str, name: str) -> Partition | None:
        return next((p for p in self.site.partitions if p.name == name and _is_for(p, cluster)), None)

    def get(self, cluster: str, name: str, protected: bool = False) -> Pool:
        stated = self.stated(cluster, name)
        key = _Key(cluster, name, protected and not (stated and stated.never_off))
        if key in self.by_key:
            return self.by_key[key]
        if stated:
            pool = Pool(cluster, name, stated.node, True, stated.never_off, dict(stated.counts), stated.columns)
        elif self.site.node or not self.site.has_watts:
            pool = Pool(cluster, name, self.site.node, counts=dict(self.site.counts))
        else:
            raise InputError(
                f'{self.site.origin}: has no figures for some nodes of the log, in its partition "{name}". Add them '
                "to a partition, or give figures at the top of the file."
            )
        pool.never_off |= protected
        return self.by_key.setdefault(key, pool)

    def add_unused(self) -> None:
        """The site's partitions that ran nothing."""
        for stated in self.site.partitions:
            if not any(key.partition == stated.name and _is_for(stated, key.cluster) for key in self.by_key):
                self.get(next((c for c in self.clusters if _is_for(stated, c)), stated.cluster or ""), stated.name)

    def labelled(self, used: list[Pool]) -> list[Pool]:
        """Those that have nodes, or are `used`, by name."""
        kept = {key: pool for key, pool in sorted(self.by_key.items()) if pool.size or any(pool is p for p in used)}
        several = len({key.cluster for key in kept}) > 1
        for key, pool in kept.items():
            pool.label = "/".join(filter(None, [key.cluster if several else "", key.partition])) or "other"
            if len(kept) == 1 and not key.partition:
                pool.label = ALL
            elif key.protected:
                pool.label += PROTECTED
            elif pool.label == ALL:
                pool.label = f"{ALL} (partition)"
        return list(kept.values())


def _is_for(partition: Partition, cluster: str) -> bool:
    return not cluster or partition.cluster in (None, cluster)


def _require_same_case(site: Site, runs: pd.DataFrame) -> None:
    """Slurm tells such names apart, but in a site file it is a slip, and the partition would count twice."""
    for kind, stated in (
        ("partition", {one.name for one in site.partitions}),
        ("cluster", {one.cluster for one in site.partitions if one.cluster}),
    ):
        logged = set(runs[kind].unique())
        by_lower_case = {name.lower(): name for name in logged - stated}
        for name in sorted(stated - logged):
            if name.lower() in by_lower_case:
                raise InputError(
                    f'{site.origin}: the {kind} "{name}" differs from the log\'s "{by_lower_case[name.lower()]}" only '
                    "in letter case. Write it as the log does."
                )


def named_pools(
    runs: pd.DataFrame, held: Holdings, seconds: Floats, nodes: Nodes, site: Site, may_shrink: bool, notes: Notes
) -> list[Pool]:
    """A node is in the first of the site's partitions that lists it, or else in the one where it ran longest.

    If the cluster `may_shrink`, the site can have fewer nodes than the log names.
    """
    pools = _Pools(site, runs)
    partition, names = pd.factorize(runs.partition, sort=True)
    use = pd.Series(seconds[held.row]).groupby([held.node, partition[held.row]]).sum()
    longest = {node: names[k] for node, k in use.groupby(level=0).idxmax()}
    listed_in = _listed_in(site, pools.clusters, nodes)
    _require_same_spelling(site, nodes, listed_in, longest)
    counted_only = [one for one in site.partitions if not one.hosts]
    kept_on = {one.name: one for one in counted_only if one.never_off}
    ran_kept_on = {node: kept_on[names[k]] for node, k in use.index if names[k] in kept_on}
    for name, number in nodes.numbers.items():
        homes = listed_in.get(number, [])
        if number in ran_kept_on and _is_for(ran_kept_on[number], name.cluster):
            homes = [*homes, ran_kept_on[number]]
        if homes:
            pool = pools.get(name.cluster, homes[0].name, protected=any(one.never_off for one in homes))
        else:
            # A log that names no partitions is all in the site's only one.
            pool = pools.get(name.cluster, longest[number] or (counted_only[0].name if len(counted_only) == 1 else ""))
        pool.nodes.append(number)
    pools.add_unused()
    for pool in pools.by_key.values():
        stated = pools.stated(pool.cluster, pool.partition)
        pool.size = len(pool.nodes)
        if stated and not stated.hosts:
            place = f'{site.origin}: partition "{pool.partition}"'
            pool.size = stated.size if may_shrink else _at_least(stated.size, pool.size, place)
            if not pool.nodes:
                notes.warnings.append(
                    f'No node of the log is in the site\'s partition "{pool.partition}", so all of it counts as idle.'
                )
    if site.size and not may_shrink:
        named = len(nodes.numbers)
        pools.get(pools.clusters[0], "").size += _at_least(site.size, named, "the count of nodes") - named
    labelled = pools.labelled([])
    if not (site.size and may_shrink):
        overlapping = int((use.groupby(level=0).size() > 1).sum())
        _note_the_nodes(labelled, len(longest), bool(listed_in), overlapping, notes)
    return labelled


def _listed_in(site: Site, clusters: list[str], nodes: Nodes) -> dict[int, list[Partition]]:
    """For each node that the site file lists, by its number, the partitions that do."""
    found: dict[int, list[Partition]] = {}
    for stated in site.partitions:
        ran_in = [c for c in clusters if any(NodeName(c, host) in nodes.numbers for host in stated.hosts)]
        for cluster in [c for c in ran_in if _is_for(stated, c)] or [stated.cluster or clusters[0]]:
            for host in stated.hosts:
                found.setdefault(nodes.number(NodeName(cluster, host)), []).append(stated)
    return found


def _require_same_spelling(
    site: Site, nodes: Nodes, listed_in: Mapping[int, list[Partition]], ran_in: Mapping[int, str]
) -> None:
    """A misspelt host list would add nodes that do not exist, and count them as idle."""
    hosts = {number: name.host for name, number in nodes.numbers.items()}
    unlisted = [number for number in ran_in if number not in listed_in]
    if listed_in and len(unlisted) == len(ran_in):
        examples = some([hosts[number] for number in unlisted])
        raise InputError(f"{site.origin}: lists none of the log's nodes, such as {examples}. Check their spelling.")
    unused = {_plain(hosts[number]): hosts[number] for number in listed_in if number not in ran_in}
    for host in (hosts[number] for number in unlisted):
        if _plain(host) in unused:
            raise InputError(
                f'{site.origin}: lists the node "{unused[_plain(host)]}", which the log spells "{host}". Write it as '
                "the log does."
            )
    used = {one.name for number in ran_in for one in listed_in.get(number, [])}
    for stated in site.partitions:
        strangers = [hosts[number] for number in unlisted if ran_in[number] == stated.name]
        if stated.hosts and strangers and stated.name not in used:
            raise InputError(
                f'{site.origin}: partition "{stated.name}" lists none of the nodes on which its jobs ran, such as '
                f"{some(strangers)}. Check their spelling."
            )


def _plain(host: str) -> str:
    """Without its letter case and its numbers' leading zeros."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", host.lower())


def _at_least(stated: int, named: int, place: str) -> int:
    if stated < named:
        raise InputError(f"{place}: {stated:,} nodes are too few, as the log names {named:,}. Raise it, or list them.")
    return stated


def _note_the_nodes(pools: list[Pool], ran: int, has_lists: bool, overlapping: int, notes: Notes) -> None:
    unused = sum(pool.size for pool in pools) - ran
    text = f"The cluster is the {counted(ran, 'node')} that the log names"
    if unused > 0:
        notes.assumptions.append(f"{text}, and {unused:,} more that ran nothing and count as idle.")
    elif unused == 0:
        notes.assumptions.append(f"{text}. Nodes that ran nothing are not counted, unless the site file has them.")
    if overlapping:
        rule = "the first in the site file that lists it, or else " if has_lists else ""
        notes.assumptions.append(
            f"Partitions overlap on {counted(overlapping, 'node')}. Each counts once, in {rule}the one where it ran "
            "longest."
        )


def counted_pools(
    runs: pd.DataFrame, held: Holdings, nodes: Nodes, site: Site, logged_size: int | None, may_roam: bool, notes: Notes
) -> tuple[list[Pool], Ints]:
    """For a log that only counts nodes: the pools, and the pool of each holding.

    If jobs `may_roam`, only the site file divides the cluster, and a job in none of its partitions has `ANY_POOL`.
    """
    pools = _Pools(site, runs)
    names = runs.partition.iloc[held.row]
    clusters = runs.cluster.iloc[held.row]
    stated_names = [one.name for one in site.partitions]
    is_only = len(stated_names) == 1 and (may_roam or not names.isin(stated_names).any())
    if site.size or is_only or (may_roam and not stated_names):
        names = pd.Series(stated_names[0] if stated_names else "", names.index)
    if may_roam and not any(one.cluster for one in site.partitions):
        clusters = pd.Series("", names.index)
        pools.clusters = [""]
    if stated_names and not may_roam and not names.isin(stated_names).any():
        have = f"has the partitions {some(sorted(set(names)))}" if set(names) != {""} else "names no partitions"
        raise InputError(
            f"{site.origin}: the log {have}, so its jobs fit none of these. Use its names, or only one partition."
        )
    codes, distinct = pd.MultiIndex.from_arrays([clusters, names]).factorize()
    homes = [None if may_roam and stated_names and not pools.stated(*key) else pools.get(*key) for key in distinct]
    if not stated_names and len(homes) <= 1:
        pools.get(*next(iter(distinct), ("", ""))).size = site.size or logged_size or 0
        if logged_size and not site.size:
            notes.assumptions.append(f"The cluster has {counted(logged_size, 'node')}, by the log's header.")
    pools.add_unused()
    _size_as_stated(pools, nodes)
    labelled = pools.labelled([pool for pool in homes if pool])
    if len(labelled) > 1 and not may_roam:
        notes.assumptions.append("The log names no nodes, so no node is taken to be in two partitions.")
    place = {id(pool): index for index, pool in enumerate(labelled)}
    return labelled, np.array([place.get(id(pool), ANY_POOL) for pool in homes], np.int64)[codes]


def _size_as_stated(pools: _Pools, nodes: Nodes) -> None:
    """A node that two partitions list is in the first, unless that would leave the second with none."""
    first_home: dict[NodeName, Partition] = {}
    for stated in pools.site.partitions:
        for pool in pools.by_key.values():
            if pools.stated(pool.cluster, pool.partition) is not stated:
                continue
            listed = [NodeName(pool.cluster, host) for host in stated.hosts]
            taken = [name for name in listed if first_home.setdefault(name, stated) is not stated]
            if stated.never_off and (unprotected := [name.host for name in taken if not first_home[name].never_off]):
                raise InputError(
                    f'{pools.site.origin}: partition "{stated.name}" is never_off, but an earlier one has '
                    f"{some(unprotected)} too, and the log names no nodes. List those only once."
                )
            pool.nodes = [nodes.number(name) for name in listed if first_home[name] is stated]
            pool.size = stated.size - len(taken)
