"""Which nodes each job held, by name or by count."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wattbound.auditing.notes import Notes, counted
from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_MACHINES, Ints
from wattbound.instances.readers.host_lists import node_names
from wattbound.instances.readers.job_log import widths

MAX_HOLDINGS = 20_000_000


class NodeName(NamedTuple):
    cluster: str
    host: str


class Holdings(NamedTuple):
    """One entry for each node of each row or, where nodes have no names, one for each row with its `width`."""

    row: Ints
    node: Ints
    width: Ints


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
        uses, lists, total = np.bincount(codes).tolist(), [], 0
        try:
            for (cluster, listing), count in zip(distinct, uses, strict=True):
                lists.append([self.number(NodeName(cluster, host)) for host in dict.fromkeys(node_names(listing))])
                if (total := total + count * len(lists[-1])) > MAX_HOLDINGS:
                    raise InputError(f"its jobs hold nodes more than the limit of {MAX_HOLDINGS:,} times. Export less.")
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
        sizes = np.array([len(numbers) for numbers in lists], np.int64)
        flat = np.fromiter((number for numbers in lists for number in numbers), np.int64, sizes.sum())
        row = np.repeat(np.arange(len(codes)), sizes[codes])
        place = np.arange(len(row)) - np.repeat(np.cumsum(sizes[codes]) - sizes[codes], sizes[codes])
        return Holdings(row, flat[(np.cumsum(sizes) - sizes)[codes][row] + place], np.ones(len(row), np.int64))


def holdings_of(runs: pd.DataFrame, origin: str, nodes: Nodes, cores_per_node: int | None, notes: Notes) -> Holdings:
    held = nodes.expand(runs.cluster, runs.node_list, origin)
    if len(held.row):
        if cores_per_node:
            raise InputError(f"{origin}: names its nodes, so --cores-per-node does not apply. Leave it out.")
        notes.assumptions.append(
            "A node is busy while any job holds it, suspended or not, however few cores are in use."
        )
    else:
        width = widths(runs, origin, cores_per_node, notes.assumptions)
        row = np.flatnonzero(width > 0)
        held = Holdings(row, np.full(len(row), -1), width.to_numpy()[row].astype(np.int64))
    if unplaced := int(((runs.end > runs.start) & ~runs.index.isin(held.row)).sum()):
        notes.warnings.append(
            f"The log gives no nodes for {counted(unplaced, 'job')} that ran, so those nodes seem idle."
        )
    return held
