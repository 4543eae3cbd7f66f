"""Dividing the cluster into pools of alike nodes. Each node counts once, in one partition."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from wattbound.auditing.holdings import Holdings, NodeName, Nodes
from wattbound.auditing.notes import Notes, counted
from wattbound.core.errors import InputError, some
from wattbound.core.schema import Ints
from wattbound.core.steps import peak_overlap
from wattbound.instances.readers.site import Node, Partition, Site

ALL = "all"


@dataclass
class Pool:
    """One partition of one cluster. `size` includes nodes that have no name, and `nodes` lists those that have one."""

    cluster: str
    partition: str
    node: Node | None
    never_off: bool = False
    size: int = 0
    nodes: list[int] = field(default_factory=list)
    label: str = ""


class _Pools:
    """The pools by cluster and partition, each made when it is first asked for."""

    def __init__(self, site: Site) -> None:
        self.site, self.by_name = site, dict[tuple[str, str], Pool]()

    def stated(self, cluster: str, name: str) -> Partition | None:
        return next((p for p in self.site.partitions if p.name == name and _is_for(p, cluster)), None)

    def get(self, cluster: str, name: str) -> Pool:
        if (cluster, name) not in self.by_name:
            stated = self.stated(cluster, name)
            if stated is None and self.site.has_watts and self.site.node is None:
                raise InputError(
                    f'{self.site.origin}: has no figures for some nodes of the log, in its partition "{name}". Add '
                    "them "
                    "to a partition, or give figures at the top of the file."
                )
            own = (stated.node, stated.never_off) if stated else (self.site.node, False)
            self.by_name[cluster, name] = Pool(cluster, name, *own)
        return self.by_name[cluster, name]

    def add_unused(self, clusters: list[str]) -> None:
        """The site's partitions that ran nothing."""
        for stated in self.site.partitions:
            if not any(name == stated.name and _is_for(stated, cluster) for cluster, name in self.by_name):
                self.get(next((c for c in clusters if _is_for(stated, c)), stated.cluster or ""), stated.name)

    def labelled(self) -> list[Pool]:
        pools = sorted((pool for pool in self.by_name.values() if pool.size), key=lambda p: (p.cluster, p.partition))
        several = len({pool.cluster for pool in pools}) > 1
        for pool in pools:
            pool.label = "/".join(filter(None, [pool.cluster if several else "", pool.partition])) or "other"
            if len(pools) == 1 and not pool.partition:
                pool.label = ALL
            elif pool.label == ALL:
                pool.label = f"{ALL} (partition)"
        return pools


def _is_for(partition: Partition, cluster: str) -> bool:
    return not cluster or partition.cluster in (None, cluster)


def named_pools(
    runs: pd.DataFrame, held: Holdings, seconds: Ints, nodes: Nodes, site: Site, notes: Notes
) -> list[Pool]:
    """A node is in the first of the site's partitions that lists it, or else in the one where it ran longest."""
    pools, clusters = _Pools(site), list(dict.fromkeys(runs.cluster))
    partition, names = pd.factorize(runs.partition, sort=True)
    use = pd.Series(seconds[held.row]).groupby([held.node, partition[held.row]]).sum()
    longest = {node: names[k] for node, k in use.groupby(level=0).idxmax()}
    home: dict[int, Pool] = {}
    for stated in site.partitions:
        ran_in = [c for c in clusters if any(NodeName(c, host) in nodes.numbers for host in stated.hosts)]
        for cluster in [c for c in ran_in if _is_for(stated, c)] or [stated.cluster or clusters[0]]:
            for host in stated.hosts:
                home.setdefault(nodes.number(NodeName(cluster, host)), pools.get(cluster, stated.name))
    listed = len(home)
    if listed and not home.keys() & longest.keys():
        examples = some([name.host for name, number in nodes.numbers.items() if number in longest])
        raise InputError(f"{site.origin}: lists none of the log's nodes, such as {examples}. Check their spelling.")
    counted_only = [p for p in site.partitions if not p.hosts]
    for name, number in nodes.numbers.items():
        if number not in home:
            # A log that names no partitions is all in the site's only one.
            own = longest[number] or (counted_only[0].name if len(counted_only) == 1 else "")
            home[number] = pools.get(name.cluster, own)
        home[number].nodes.append(number)
    pools.add_unused(clusters)
    for pool in pools.by_name.values():
        own_size = pools.stated(pool.cluster, pool.partition)
        pool.size = len(pool.nodes)
        if own_size and not own_size.hosts:
            pool.size = _at_least(own_size.size, pool.size, f'{site.origin}: partition "{pool.partition}"')
            if not pool.nodes:
                notes.warnings.append(
                    f'No node of the log is in the site\'s partition "{pool.partition}", so all of it counts as idle.'
                )
    if site.size:
        pools.get(clusters[0], "").size += _at_least(site.size, len(home), "the count of nodes") - len(home)
    _note_the_nodes(pools.labelled(), len(longest), listed, int((use.groupby(level=0).size() > 1).sum()), notes)
    return pools.labelled()


def _at_least(stated: int, named: int, place: str) -> int:
    if stated < named:
        raise InputError(f"{place}: {stated:,} nodes are too few, as the log names {named:,}. Raise it, or list them.")
    return stated


def _note_the_nodes(pools: list[Pool], ran: int, listed: int, overlapping: int, notes: Notes) -> None:
    unused = sum(pool.size for pool in pools) - ran
    text = f"The cluster is the {counted(ran, 'node')} that the log names"
    notes.assumptions.append(
        f"{text}, and {unused:,} more that ran nothing and count as idle."
        if unused
        else f"{text}. Nodes that ran nothing are not counted, unless the site file has them."
    )
    if overlapping:
        rule = "the first in the site file that lists it, or else " if listed else ""
        notes.assumptions.append(
            f"Partitions overlap on {counted(overlapping, 'node')}. Each counts once, in {rule}the one where it ran "
            "longest."
        )


def counted_pools(
    runs: pd.DataFrame, held: Holdings, nodes: Nodes, site: Site, stated_size: int | None, notes: Notes
) -> tuple[list[Pool], Ints]:
    """For a log that only counts nodes: the pools, and the pool of each holding."""
    pools, rows = _Pools(site), runs.iloc[held.row]
    names = rows.partition
    if site.size or (len(site.partitions) == 1 and site.partitions[0].name not in set(names)):
        names = pd.Series(site.partitions[0].name if site.partitions else "", rows.index)
    if site.partitions and (strangers := Counter(names).keys() - {p.name for p in site.partitions}) == set(names):
        have = f"has the partitions {some(sorted(strangers))}" if strangers != {""} else "names no partitions"
        raise InputError(
            f"{site.origin}: the log {have}, so its jobs fit none of these. Use its names, or only one partition."
        )
    codes, distinct = pd.MultiIndex.from_arrays([rows.cluster, names]).factorize()
    guessed = []
    for code, (cluster, name) in enumerate(distinct):
        pool, stated = pools.get(cluster, name), pools.stated(cluster, name)
        pool.size = stated.size if stated else (site.size or stated_size or 0) if len(distinct) == 1 else 0
        if not pool.size:
            own = rows[codes == code]
            pool.size = max(peak_overlap(own.start.to_numpy(), own.end.to_numpy(), held.width[codes == code]), 1)
            guessed.append(name or cluster or "the cluster")
    pools.add_unused(list(dict.fromkeys(rows.cluster)))
    for pool in pools.by_name.values():
        if stated := pools.stated(pool.cluster, pool.partition):
            pool.size = stated.size
            pool.nodes = [nodes.number(NodeName(pool.cluster, host)) for host in stated.hosts]
    labelled = pools.labelled()
    if guessed:
        notes.warnings.append(
            f"The size of {some(guessed)} is not given, so it is taken as the most nodes that jobs held at once. "
            "Give --nodes, or the nodes in a site file."
        )
    elif not site.partitions and not site.size:
        notes.assumptions.append(f"The cluster has {counted(labelled[0].size, 'node')}, by the log's header.")
    if len(labelled) > 1:
        notes.assumptions.append("The log names no nodes, so no node is taken to be in two partitions.")
    place = {id(pool): index for index, pool in enumerate(labelled)}
    return labelled, np.array([place[id(pools.get(*key))] for key in distinct], np.int64)[codes]
