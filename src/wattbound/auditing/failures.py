"""When the cluster's nodes were down."""

from pathlib import Path

import numpy as np

from wattbound.auditing.occupancy import Spans
from wattbound.auditing.period import Period
from wattbound.core.errors import InputError
from wattbound.core.schema import Ints
from wattbound.instances.cluster.cluster import Cluster
from wattbound.instances.cluster.holdings import NodeName
from wattbound.instances.cluster.notes import Notes, counted
from wattbound.instances.readers.events import read_events
from wattbound.instances.readers.host_lists import node_names
from wattbound.problems.batch.gaps import NOBODY


def read_failures(path: Path | None, period: Period, cluster: Cluster, notes: Notes) -> tuple[Spans, Ints]:
    """The spans, and the pool of each."""
    rows = []
    if path:
        rows = _rows(path, period, cluster, notes)
        notes.assumptions.append(
            "A node that is down, and runs no job, draws nothing and saves nothing. It comes back on and idle."
        )
    else:
        notes.assumptions.append("No node is taken to be down. If some were, give --down, or the saving is overstated.")
    begin, end, node, pool = np.array(rows, np.int64).reshape(-1, 4).T
    return Spans(period.within(begin), period.within(end), node, np.ones_like(node), np.full(len(node), NOBODY)), pool


def _rows(path: Path, period: Period, cluster: Cluster, notes: Notes) -> list[tuple[int, int, int, int]]:
    """Start, end, place and pool. If the cluster is one pool with no names, any node that is named is one of its."""
    numbers = cluster.nodes.numbers
    clusters = {name.cluster for name in numbers}
    events = read_events(path, period.zone, period.epoch or 0).fillna({"end": period.end})
    if events.saves_power.any():
        notes.warnings.append(
            "The events show that Slurm switches idle nodes off already. Those are no failures, and the saving is "
            "still over nodes that are always on, so you have part of it already."
        )
    rows = []
    strangers: dict[NodeName, int] = {}
    is_nameless = not numbers and len(cluster.pools) == 1
    for event in events[~events.saves_power].to_dict("records"):
        if len(clusters) > 1 and not event["cluster"]:
            raise InputError(f"{path}: has no Cluster column, and the log has several clusters. Export it too.")
        names_cluster = len(clusters) > 1 or ("" not in clusters and event["cluster"])
        owner = event["cluster"] if names_cluster else next(iter(clusters), "")
        times = round(event["start"]), round(event["end"])
        for name in (NodeName(owner, host) for host in node_names(event["node"])):
            if name in numbers:
                rows.append((*times, cluster.place[numbers[name]], cluster.home[numbers[name]]))
                continue
            place = strangers.setdefault(name, len(strangers))
            rows += [(*times, place, 0)] if is_nameless else []
    if strangers and not is_nameless:
        notes.warnings.append(
            f"The file of events names {counted(len(strangers), 'node')} that neither the log nor the site file has."
        )
    return rows
