"""The exchange bound and the family bound."""

import math

import numpy as np
import pytest
from properties import optimum

import wattbound
from wattbound import catalogue
from wattbound.core.ledger import Ledger
from wattbound.core.timing import counting_work, never, within
from wattbound.formulations.workflow.bounds.exchanges import exchange_bound
from wattbound.formulations.workflow.bounds.families import family_bounds
from wattbound.formulations.workflow.search.strategy import _try_one_host
from wattbound.instances import public
from wattbound.problems.workflow.windows import windows


def network_alone(ticks, edges, deadline, *, hosts, cores):
    """Hosts draw nothing, so the optimum is the least that the network takes. An edge is (parent, child, ticks)."""
    flow = {
        "id": "w",
        "release": 0,
        "deadline": deadline,
        "tasks": [
            {"id": f"t{u}", "ticks": d, "instances": 1, "cores": 1, "chatty": False} for u, d in enumerate(ticks)
        ],
        "edges": [{"parent": f"t{a}", "child": f"t{b}", "bytes": q} for a, b, q in edges],
    }
    fields = {
        "format": 1,
        "problem": "workflow",
        "tick_s": 1,
        "network": {"k": 4, "hosts": hosts, "bytes_per_tick": 1, "switch_watts": 100, "port_watts": 1},
        "host": {"cores": cores, "idle_watts": 0, "peak_watts": 0},
        "workflows": [flow],
    }
    return wattbound.load(fields)


def test_a_join_of_many_tasks_holds_their_subtree():
    # 62 tasks at once take 8 hosts: 4 edge, 2 aggregation and 1 core switch, with 8 + 2 × 4 + 2 × 2 ports, for 2 ticks.
    instance = network_alone([10] * 62 + [1], [(u, 62, 2) for u in range(62)], 13, hosts=16, cores=8)
    assert exchange_bound(instance, windows(instance, 0)) == pytest.approx(2 * (700 + 20))


def test_a_fork_and_a_later_join_add_up():
    # Both middle tasks run at once, so one is fed from afar, and sends back: twice a switch and two ports.
    instance = network_alone([1, 6, 6, 1], [(0, 1, 1), (0, 2, 1), (1, 3, 1), (2, 3, 1)], 10, hosts=2, cores=1)
    assert exchange_bound(instance, windows(instance, 0)) == pytest.approx(204) == optimum(instance, 0)


def test_it_stays_below_the_optimum():
    positive = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        ticks = rng.integers(1, 5, 4).tolist()
        pairs = [(0, 1), (0, 2), (1, 3), (2, 3)]
        edges = [(a, b, int(rng.choice([0, 1, 1, 2]))) for a, b in pairs if rng.random() < 0.7]
        deadline = ticks[0] + max(ticks[1:3]) + ticks[3] + int(rng.integers(3))
        instance = network_alone(ticks, edges, deadline, hosts=3, cores=1)
        bound = exchange_bound(instance, windows(instance, 0))
        best = optimum(instance, 0)
        assert bound <= best
        positive += bound > 0 and best < math.inf
    assert positive >= 5


def with_idle_power(instance):
    return instance.replace(host=dict(instance.host) | {"idle_watts": 10, "peak_watts": 10})


def family_bound(instance):
    return max(family_bounds(instance, windows(instance, 0), 0, 0, never), default=0)


@pytest.mark.parametrize(("transfer", "joules"), [(1, 102), (2, 160)])
def test_families_that_cannot_share_a_host_pay_for_two_or_for_a_transfer(transfer, joules):
    # Two parents of 4 ticks have two children of 4 each. Apart, they keep two hosts awake for 8 ticks, at 10 W.
    edges = [(parent, 2 + 2 * parent + k, transfer) for parent in (0, 1) for k in (0, 1)]
    instance = with_idle_power(network_alone([4] * 6, edges, 8, hosts=2, cores=2))
    assert family_bound(instance) == pytest.approx(joules) and optimum(instance, 0) == 160


def test_the_family_bound_stays_below_the_optimum():
    tight = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        ticks = rng.integers(1, 4, 5).tolist()
        edges = [(a, b, int(rng.integers(3))) for a, b in [(0, 2), (0, 3), (1, 3), (1, 4)] if rng.random() < 0.8]
        deadline = max(ticks[:2]) + max(ticks[2:]) + int(rng.integers(2))
        instance = with_idle_power(network_alone(ticks, edges, deadline, hosts=2, cores=int(rng.integers(1, 4))))
        best = optimum(instance, 0)
        assert family_bound(instance) <= best
        tight += family_bound(instance) == pytest.approx(best)
    assert tight >= 3


def test_with_dear_switches_the_search_finds_that_one_host_will_do():
    if not public.named("cybershake-100").found():
        pytest.skip("the public trace cybershake-100 is not in $WATTBOUND_DATA")
    instance = wattbound.generate("workflow", trace="cybershake-100", cores=16, switch_watts=30_000)
    ledger = Ledger(catalogue.problem("workflow"), instance, [0])
    with counting_work():
        _try_one_host(ledger, 0, 1_000_000, np.random.default_rng(0), within(3))
    assert {host for run in ledger.best(0).solution.tasks for host in run.hosts} == {0}
