"""The partitions of a `batch` instance, from a site file, a SimGrid platform or the default server."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.schema import Fields
from wattbound.instances.cluster.cluster import Cluster
from wattbound.instances.cluster.pools import ANY_POOL, Pool
from wattbound.instances.cluster.sharing import power_shares
from wattbound.instances.readers.simgrid import is_platform, read_platform
from wattbound.instances.readers.site import GPUS, Node, Site, Switching, read_site
from wattbound.problems.batch.hardware import Level

DEFAULT_NODE = Node((Level(mhz=2200, watts=548),), 101, 10, boot=Switching(180, 250), shutdown=Switching(30, 150))
_DEFAULT_NOTE = (
    "A node is an HPE ProLiant DL385 Gen10 Plus with two EPYC 7773X: 548 W busy and 101 W idle (SPECpower_ssj2008, "
    "March 2022). Its 10 W off, 180 s boot at 250 W and 30 s shutdown at 150 W are assumed. For your own, give "
    "--hardware."
)
_GPU_BUSY_WATTS, _GPU_IDLE_WATTS = 172, 40
_GPU_NOTE = (
    f"Each of a node's GPUs is a V100, which draws {_GPU_BUSY_WATTS} W busy (the mean of six training workloads in "
    f"Zeus, NSDI 2023). Its {_GPU_IDLE_WATTS} W while the node is idle, booting or shutting down are assumed."
)
# The partition of the nodes that the site file puts in none.
_OTHERS = "cluster"


def read_hardware(path: Path | None, nodes: int | None, notes: list[str]) -> Site:
    """It may leave its size to the log, and its watts to `with_default_nodes`."""
    site = Site() if path is None else read_platform(path) if is_platform(path) else read_site(path)
    if any(node and not node.levels for node in [p.node for p in site.partitions] or [site.node]):
        raise InputError(f"{path}: gives no busy watts. Add busy_watts or levels.")
    if site.pue and site.pue != 1:
        notes.append(f"All watts, the cap's too, are multiplied by the PUE of {site.pue:g}.")
    if nodes and len(site.partitions) > 1:
        raise InputError(f"{path}: gives the nodes of each partition, so --nodes does not apply. Leave it out.")
    if nodes and site.partitions:
        return replace(site, partitions=(replace(site.partitions[0], size=nodes, hosts=()),))
    return replace(site, size=nodes or site.size)


def with_default_nodes(pools: list[Pool], notes: list[str]) -> list[Pool]:
    bare = [pool for pool in pools if pool.node is None]
    notes += [_DEFAULT_NOTE] if bare else []
    notes += [_GPU_NOTE] if any(_gpus_of(pool) for pool in bare) else []
    return [replace(pool, node=pool.node or _default_node(_gpus_of(pool))) for pool in pools]


def _gpus_of(pool: Pool) -> int:
    return (pool.counts | pool.resources).get(GPUS, 0)


def _default_node(gpus: int) -> Node:
    server = DEFAULT_NODE
    idle_watts = gpus * _GPU_IDLE_WATTS
    return replace(
        server,
        levels=(server.levels[0].replace(watts=server.levels[0].watts + gpus * _GPU_BUSY_WATTS),),
        idle_watts=server.idle_watts + idle_watts,
        boot=server.boot._replace(watts=server.boot.watts + idle_watts),
        shutdown=server.shutdown._replace(watts=server.shutdown.watts + idle_watts),
        gpu_watts=_GPU_BUSY_WATTS - _GPU_IDLE_WATTS,
    )


def as_partitions(cluster: Cluster, site: Site) -> Cluster:
    """The site's partitions in its order, and then the other pools, of which the alike become one.

    Their labels are the partitions' names. The site's size, if it has one, is made up in the largest.
    """
    order = [partition.name for partition in site.partitions]
    groups: dict[object, list[int]] = {}
    for index, pool in enumerate(cluster.pools):
        groups.setdefault(index if pool.is_stated else tuple(pool.resources.items()), []).append(index)

    def rank(members: list[int]) -> int:
        first = cluster.pools[members[0]]
        return order.index(first.partition) if first.is_stated else len(order)

    pools: list[Pool] = []
    # The last entry keeps ANY_POOL as it is.
    new_index = np.full(len(cluster.pools) + 1, ANY_POOL)
    place = cluster.place.copy()
    for members in sorted(groups.values(), key=rank):
        alike = [cluster.pools[index] for index in members]
        nodes = [node for pool in alike for node in pool.nodes]
        new_index[members] = len(pools)
        place[nodes] = np.arange(len(nodes))
        pools.append(replace(alike[0], size=sum(pool.size for pool in alike), nodes=nodes))
    _name(pools)
    _resize(pools, site.size)
    return replace(cluster, pools=pools, pool_of=new_index[cluster.pool_of], home=new_index[cluster.home], place=place)


def _name(pools: list[Pool]) -> None:
    others = sum(not pool.is_stated for pool in pools)
    names = [pool.partition if pool.is_stated or others > 1 else _OTHERS for pool in pools]
    for pool, name in zip(pools, names, strict=True):
        pool.label = name if name and names.count(name) == 1 else pool.label


def _resize(pools: list[Pool], size: int | None) -> None:
    total = sum(pool.size for pool in pools)
    if size and size < total and len(pools) > 1:
        raise InputError(
            f"The log has {total:,} nodes of several kinds, so it is not clear which {size:,} to keep. Give the nodes "
            "of each partition in a site file."
        )
    max(pools, key=lambda pool: pool.size).size += (size or total) - total


def partition_fields(name: str, pool: Pool, tick_s: float, pue: float) -> Fields:
    """All nodes start on. Those that may never be off get no gain from it."""
    node = pool.node
    assert node is not None
    off = node.idle_watts if pool.never_off else node.off_watts

    def in_ticks(change: Switching) -> Fields:
        """Rounded up to whole ticks, at watts that keep its energy."""
        ticks = 0 if pool.never_off else math.ceil(round(change.ticks / tick_s, 6))
        share = round(change.ticks / (ticks * tick_s), 12) if ticks else 1
        return {"ticks": ticks, "watts": pue * (change.watts if share == 1 else off + share * (change.watts - off))}

    shares = power_shares(pool)
    levels = []
    for index, level in enumerate(node.levels):
        here = power_shares(pool, index)
        levels.append(level.replace(watts=pue * level.watts, shares=None if here == shares else tuple(here.values())))
    return {
        "name": name,
        "nodes": pool.size,
        "initially_on": pool.size,
        "levels": levels,
        "idle_watts": pue * node.idle_watts,
        "off_watts": pue * off,
        "boot": in_ticks(node.boot),
        "shutdown": in_ticks(node.shutdown),
        "resources": [{"name": one, "count": count, "share": shares[one]} for one, count in pool.resources.items()],
    }
