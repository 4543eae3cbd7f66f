"""The price bound on host time and the network bound for workflow; see docs/bounds/workflow.md.

The only rounding is of what a task that counts in part can earn. It is rounded up, which lowers the bound.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Optional

from .exact import divide_up, fine_scale, scaled
from .guards import Budget, require, require_length
from .workflow import Certificate, Instance
from .workflow_graph import Graph, Kinship, require_paths, windows

STEPS_PER_CASE = 20


def bound(instance: Instance, certificate: Certificate, budget: Budget) -> Optional[Fraction]:
    """The work, plus the price bound, plus the network bound, in joules. None means that no solution exists."""
    require_length(certificate.prices, sum(len(workflow.tasks) for workflow in instance.workflows), "prices")
    if not certificate.prices:
        return Fraction(0)
    graph = windows(instance, certificate.limit)
    if graph is None:
        return None
    host_ticks = PriceBound(instance, certificate, graph).host_ticks(budget)
    if host_ticks is None:
        return None
    network = _network_bound(instance, graph, budget)
    return instance.tick_s * (instance.work() + instance.host.idle_watts * host_ticks + network)


class PriceBound:
    """A lower bound on the ticks for which hosts are awake. A whole host is worth `scale`."""

    def __init__(self, instance: Instance, certificate: Certificate, graph: Graph) -> None:
        self.nodes = nodes = graph.nodes
        self.cores = instance.host.cores  # K
        self.hosts = instance.network.hosts  # M
        self.cuts = certificate.cuts
        self.leads = certificate.leads
        self.scale = fine_scale(certificate.prices)
        self.prices = [scaled(price, self.scale) for price in certificate.prices]
        self.widths = [node.task.width for node in nodes]
        self.profitable = [price * self.cores > width * self.scale for price, width in zip(self.prices, self.widths)]

        begin = min(node.first for node in nodes)
        end = max(node.last_end for node in nodes)
        require(bool(self.cuts) and self.cuts[0] <= begin and end <= self.cuts[-1], "the cuts do not span the windows")
        require_length(self.leads, len(self.cuts) - 1, "leads")
        self.kinship = Kinship(graph, certificate.paths)
        require(all(map(self.kinship.on_one_path, self.leads)), "an interval's leads do not lie on one of the paths")
        require_paths(graph, certificate.chains, "chains")
        self.chain = list(range(len(nodes)))  # Each chain goes by its first task.
        for chain in certificate.chains:
            for u in chain:
                require(self.widths[u] == self.widths[chain[0]], "chains: the tasks of one must be equally wide")
                self.chain[u] = chain[0]

    def host_ticks(self, budget: Budget) -> Optional[Fraction]:
        """The bound. None means that an interval has no possible case."""
        nodes, cuts = self.nodes, self.cuts
        entering: list[list[int]] = [[] for _ in self.leads]
        cases_before = list(accumulate((len(leads) + 1 for leads in self.leads), initial=0))
        budget.spend(STEPS_PER_CASE * cases_before[-1])
        for u, node in enumerate(nodes):
            first_interval = bisect_right(cuts, node.first) - 1
            after_last = bisect_left(cuts, node.last_end)
            entering[first_interval].append(u)
            budget.spend(cases_before[after_last] - cases_before[first_interval])

        dearest_first = sorted(range(len(nodes)), key=lambda u: Fraction(-self.prices[u], self.widths[u]))
        rank = {u: place for place, u in enumerate(dearest_first)}
        total = sum(price * node.task.ticks for price, node in zip(self.prices, nodes))
        may: list[int] = []
        for begin, end, leads, entrants in zip(cuts, cuts[1:], self.leads, entering):
            may = sorted([u for u in may if nodes[u].last_end > begin] + entrants, key=rank.__getitem__)
            must = {u for u in may if nodes[u].last <= begin and nodes[u].first + nodes[u].task.ticks >= end}
            values = [self._value(forced, allowed) for forced, allowed in self._cases(may, must, set(leads))]
            least = min((value for value in values if value is not None), default=None)
            if least is None:
                return None
            total += (end - begin) * least
        return Fraction(max(total, 0), self.scale)

    def _cases(self, may: Sequence[int], must: set[int], leads: set[int]) -> Iterator[tuple[set[int], list[int]]]:
        """The forced and the allowed tasks of each case. The other leads are among the relatives of a lead."""
        yield must, [u for u in may if u not in leads]
        for lead in leads.intersection(may):
            yield must | {lead}, [lead, *self.kinship.unrelated(lead, may)]

    def _value(self, forced: set[int], allowed: Sequence[int]) -> Optional[int]:
        """The value of a case, or None if it cannot occur. Tasks that are not forced come dearest per core first."""
        taken = sum(self.widths[u] for u in forced)
        fewest = max([divide_up(taken, self.cores), *(self.nodes[u].need for u in forced)])
        if fewest > self.hosts or not forced.issubset(allowed):
            return None
        dearest_of_chain: dict[int, int] = {}
        for u in allowed:
            if self.prices[u] > 0 and u not in forced:
                dearest_of_chain.setdefault(self.chain[u], u)
        others = list(dearest_of_chain.values())

        # The value is convex in the hosts. It falls while they fill with tasks that earn more than their cores cost.
        wanted = taken + sum(self.widths[u] for u in others if self.profitable[u])
        nearest = (wanted // self.cores, divide_up(wanted, self.cores))
        counts = {min(max(hosts, fewest), self.hosts) for hosts in nearest}
        least = min(hosts * self.scale - self._most_earned(others, hosts * self.cores - taken) for hosts in counts)
        return least - sum(self.prices[u] for u in forced)

    def _most_earned(self, others: Sequence[int], cores: int) -> int:
        """The fractional knapsack."""
        earned = 0
        for u in others:
            if self.widths[u] > cores:
                return earned + divide_up(self.prices[u] * cores, self.widths[u])
            earned += self.prices[u]
            cores -= self.widths[u]
        return earned


def _network_bound(instance: Instance, graph: Graph, budget: Budget) -> Fraction:
    """The watt-ticks of the heaviest paths of the heaviest set of workflows whose spans do not overlap."""
    network, nodes = instance.network, graph.nodes
    needs = {node.need for node in nodes}
    budget.spend(2 * sum(needs))
    net = {need: network.watts(network.subtree(range(need))) for need in needs}

    path_to: dict[int, Fraction] = {}
    heaviest: dict[int, Fraction] = {}
    ends: dict[int, int] = {}
    for u in graph.order:
        node = nodes[u]
        arriving = [
            path_to[parent] + ticks * max(net[nodes[parent].need], net[node.need])
            for parent, ticks in node.parents.items()
        ]
        path_to[u] = max(arriving, default=Fraction(0)) + (net[node.need] * node.task.ticks if node.task.chatty else 0)
        heaviest[node.workflow] = max(heaviest.get(node.workflow, Fraction(0)), path_to[u])
        ends[node.workflow] = max(ends.get(node.workflow, 0), node.last_end)

    rising_ends = sorted(ends.values())
    best_of_first = [Fraction(0)]
    for workflow in sorted(ends, key=ends.__getitem__):
        ended_before = bisect_right(rising_ends, instance.workflows[workflow].release)
        best_of_first.append(max(best_of_first[-1], best_of_first[ended_before] + heaviest[workflow]))
    return best_of_first[-1]
