"""The network of `workflow`: a fat tree. Routes use each pod's first aggregation switch, and one core switch."""

from collections.abc import Collection, Iterator
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from wattbound.core.schema import Amount, Count, Machines, Record

HOST, RACK, POD, TREE = range(4)


class Kind(NamedTuple):
    """Each group of one `tier` has one such element. A route holds it if it touches the group, and more than one group
    of the tier `across`.
    """

    tier: int
    across: int
    switches: int
    ports: int


KINDS = (
    Kind(HOST, HOST, 0, 1),  # a host's link
    Kind(RACK, HOST, 1, 0),  # an edge switch
    Kind(RACK, RACK, 0, 2),  # its link upwards
    Kind(POD, RACK, 1, 0),  # an aggregation switch
    Kind(POD, POD, 0, 2),  # its link upwards
    Kind(TREE, POD, 1, 0),  # the core switch
)


class Network(Record):
    k: Annotated[Machines, Field(ge=2, le=1000)]
    hosts: Machines
    bytes_per_tick: Count
    switch_watts: Amount
    port_watts: Amount

    @model_validator(mode="after")
    def _is_a_fat_tree(self) -> Self:
        if self.k % 2 or self.hosts > self.k**3 // 4:
            raise ValueError(f"k must be even, with room for the {self.hosts} hosts in k³/4. Raise k.")
        return self

    def group_size(self, tier: int) -> int:
        return (1, self.k // 2, (self.k // 2) ** 2, self.hosts)[tier]

    def groups(self, tier: int) -> range:
        return range(-(-self.hosts // self.group_size(tier)))

    def watts(self, kind: Kind) -> float:
        return kind.switches * self.switch_watts + kind.ports * self.port_watts

    def subtree(self, hosts: Collection[int]) -> Iterator[tuple[Kind, int]]:
        """The elements that join these hosts, each as its kind and its group."""
        touched = [{host // size for host in hosts} for size in map(self.group_size, range(4))]
        return ((kind, group) for kind in KINDS if len(touched[kind.across]) > 1 for group in touched[kind.tier])
