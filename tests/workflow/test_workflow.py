import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from properties import generators, optimum, tiny_cases

import wattbound
from wattbound.formulations.workflow.bounds import host_time
from wattbound.formulations.workflow.bounds.cases import cases_of, decompose
from wattbound.formulations.workflow.bounds.network import least_network, wave_bound
from wattbound.formulations.workflow.bounds.subgradient import find_prices
from wattbound.formulations.workflow.search.annealing import Search
from wattbound.formulations.workflow.search.rebuilding import Rebuilding
from wattbound.heuristics.workflow.methods import earliest_finish
from wattbound.problems.workflow.graph import Plan, assemble
from wattbound.problems.workflow.windows import windows


def instance(tasks, edges=(), deadline=4, hosts=2, cores=2):
    """Tasks are {id: (ticks, instances, cores, chatty)}, and edges (parent, child, bytes)."""
    flow = {"id": "w", "release": 0, "deadline": deadline}
    flow["tasks"] = [
        dict(zip(("id", "ticks", "instances", "cores", "chatty"), (k, *v), strict=True)) for k, v in tasks.items()
    ]
    flow["edges"] = [{"parent": parent, "child": child, "bytes": size} for parent, child, size in edges]
    network = {"k": 4, "hosts": hosts, "bytes_per_tick": 100, "switch_watts": 66.7, "port_watts": 1}
    host = {"cores": cores, "idle_watts": 120, "peak_watts": 274}
    return wattbound.load({"problem": "workflow", "tick_s": 1, "network": network, "host": host, "workflows": [flow]})


def solution(**runs):
    return {
        "tasks": [{"workflow": "w", "id": k, "start": start, "hosts": hosts} for k, (start, *hosts) in runs.items()]
    }


def fork(deadline=4):
    tasks = {"A": (1, 1, 1, False), "B": (2, 1, 2, False), "C": (2, 1, 1, False)}
    return instance(tasks, [("A", "B", 100), ("A", "C", 100)], deadline)


def test_breakdown():
    # 7 core-ticks at 77 W; 3 + 2 host-ticks at 120 W; one tick of one switch and two ports.
    score = wattbound.check(fork(), solution(A=(0, 0), B=(1, 0), C=(2, 1)))
    assert score.breakdown == pytest.approx({"work": 539, "hosts_awake": 600, "switches": 66.7, "ports": 2})


@pytest.mark.parametrize(("deadline", "energy"), [(3, None), (4, 1207.7), (5, 1139), (10**9, 1139)])
def test_optimum_by_deadline(deadline, energy):
    assert wattbound.bound(fork(deadline)).objective == pytest.approx(energy)


@pytest.mark.parametrize(("other", "switches", "ports"), [(1, 1, 2), (2, 3, 6), (4, 5, 10)])
def test_a_route_has_one_three_or_five_switches(other, switches, ports):
    ticks = 10**10
    score = wattbound.check(instance({"A": (ticks, 2, 1, True)}, hosts=16), solution(A=(0, 0, other)))
    assert (score.details["switch_seconds"], score.breakdown["ports"]) == (switches * ticks, ports * ticks)
    assert score.service == ticks - 4


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (solution(A=(0, 0), B=(1, 0), C=(1, 1)), 'must wait for "A" until 2'),
        (solution(A=(0, 0), B=(1, 0), C=(2, 0)), "host 0 needs at least 3 cores at tick 2"),
        (solution(A=(0, 0, 0), B=(1, 0), C=(2, 1)), "lists 2 hosts"),
        (solution(A=(0, 0), B=(1, 0), C=(2, 2)), "the last host is 1"),
        (solution(A=(0, 0), B=(1, 0)), "leaves out task"),
    ],
)
def test_broken_schedules(broken, message):
    assert message in wattbound.check(fork(), broken).violations[0]


def test_a_cycle_is_named():
    with pytest.raises(wattbound.InputError, match="cycle: A -> B -> A"):
        instance({"A": (1, 1, 1, False), "B": (1, 1, 1, False)}, [("A", "B", 0), ("B", "A", 0)])


@pytest.mark.parametrize(("method", "host"), [("j-opt", 2), ("heros-dag@ties=first", 4), ("enreal@ties=first", 4)])
def test_only_j_opt_stays_in_the_senders_rack(method, host):
    # L fills hosts 0 and 1, P hosts 2 and 3, and M takes one core of host 4. When P ends, its child looks for a host.
    tasks = {"L": (50, 2, 2, False), "P": (10, 2, 2, False), "M": (12, 1, 1, False), "child": (5, 1, 1, False)}
    runs = wattbound.run(instance(tasks, [("P", "child", 100)], hosts=16), method).solution.tasks
    assert {run.id: (run.start, *run.hosts) for run in runs} == {
        "L": (0, 0, 1),
        "P": (0, 2, 3),
        "M": (0, 4),
        "child": (11, host),
    }


@pytest.mark.parametrize(("alpha", "host"), [(0.1, 0), (0.9, 1)])
def test_alpha_trades_closeness_for_load(alpha, host):
    tasks = {"P": (10, 1, 2, False), "M": (12, 1, 1, False), "child": (5, 1, 1, False)}
    runs = wattbound.run(instance(tasks, [("P", "child", 100)]), f"j-opt@alpha={alpha}").solution.tasks
    assert runs[-1].hosts == (host,)


def host_ticks(case, spans, steps, **changes):
    cases = cases_of(case, spans, decompose(case, spans)._replace(**changes))
    return max(value for value, _ in find_prices(case, cases, steps, lambda: 0))


@given(tiny_cases("workflow", having="workflows"), generators)
def test_scalable_bounds_stay_below_the_optimum(drawn, rng):
    case, limit = drawn
    spans = windows(case, limit)
    only_hosts = case.replace(
        tick_s=1,
        host=case.host.replace(idle_watts=1, peak_watts=1),
        network=case.network.replace(switch_watts=0, port_watts=0),
    )
    least = optimum(only_hosts, limit)
    assert spans.possible or least == math.inf
    if spans.possible:
        parts = decompose(case, spans)
        one_interval = {"cuts": parts.cuts[[0, -1]], "leads": [np.array(parts.paths[0])]}
        for changes in ({}, one_interval, {"leads": [leads[:0] for leads in parts.leads]}):
            assert host_ticks(case, spans, 300, **changes) <= least
        for size in (1, 1e18):
            prices = size * rng.normal(0.5, 1, len(spans.latest))
            assert host_time.value(case, cases_of(case, spans, parts), prices)[0] <= least
        only_network = case.replace(tick_s=1, host=case.host.replace(idle_watts=0, peak_watts=0))
        assert max(least_network(case, spans), wave_bound(case, spans)) <= optimum(only_network, limit) + 1e-9


def test_bounds_see_what_the_floor_misses():
    # A chain keeps a host awake for all 6 of its ticks; its wide, chatty end holds one switch and two ports for 2 + 3.
    case = instance({"A": (3, 1, 1, False), "B": (3, 2, 2, True)}, [("A", "B", 200)], deadline=20)
    spans = windows(case, 0)
    assert host_ticks(case, spans, 2000) == pytest.approx(3 + 2 * 3, rel=1e-3)
    assert least_network(case, spans) == pytest.approx(5 * 68.7)


def test_children_that_do_not_fit_beside_their_parent_hold_the_switch():
    # In ticks 1 to 5, one core runs 2 of the 3 children. The third is fed for 2 ticks, through a port of its own and a
    # switch that two cores could share.
    tasks = dict.fromkeys("abc", (2, 1, 1, False)) | {"P": (1, 1, 1, False)}
    case = instance(tasks, [("P", name, 200) for name in "abc"], deadline=5, cores=1)
    assert wave_bound(case, windows(case, 0)) == pytest.approx(2 * 1 + 2 * 66.7 / 2)


def test_the_wave_bound_stays_below_the_optimum_of_forks():
    rng, positive = np.random.default_rng(0), 0
    for _ in range(40):
        tasks = {"P": (1, 1, 1, False)} | {k: (rng.integers(1, 4), 1, rng.integers(1, 3), False) for k in "abc"}
        edges = [("P", name, rng.choice([100, 200])) for name in "abc"]
        case = instance(tasks, edges, deadline=rng.integers(4, 6), hosts=3)
        case = case.replace(host=case.host.replace(idle_watts=0, peak_watts=0))
        bound, best = wave_bound(case, windows(case, 0)), optimum(case, 0)
        assert bound <= best
        positive += bound > 0 and best < math.inf
    assert positive >= 5


@pytest.mark.parametrize("seed", range(8))
def test_each_search_keeps_schedules_valid_and_on_time(seed):
    case = wattbound.generate("workflow", tasks=15, workflows=3, hosts=6, cores=4, seed=seed)
    flows = [
        f.replace(tasks=[t.replace(instances=1 + 2 * (k % 5 == 0)) for k, t in enumerate(f.tasks)])
        for f in case.workflows
    ]
    case = case.replace(workflows=flows)
    start = earliest_finish(case)
    before = wattbound.check(case, assemble(case, start))
    search = Search(case, windows(case, before.service), np.random.default_rng(seed))
    refining, rebuilding = (Rebuilding(case, search.spans, start, search.rng) for _ in range(2))
    for improved in (partial(search.anneal, start), refining.refined, rebuilding.afresh):
        after = wattbound.check(case, assemble(case, improved(10_000, lambda: 0)))
        assert after.service <= before.service and after.objective < before.objective


def test_a_fresh_start_gathers_a_task_that_was_spread():
    # On one host, the two instances of B follow A with no transfer: 2 ticks awake, and 4 core-ticks at 77 W.
    case = instance({"A": (1, 2, 1, False), "B": (1, 2, 1, False)}, [("A", "B", 100)])
    spread = Plan(np.array([0, 2]), np.array([0, 1, 0, 1]))
    found = Rebuilding(case, windows(case, 0), spread, np.random.default_rng(0), gathering=True).afresh(500, lambda: 0)
    assert wattbound.check(case, assemble(case, found)).objective == pytest.approx(2 * 120 + 4 * 77)


@pytest.mark.parametrize("seed", range(4))
def test_ruin_and_recreate_counts_the_energy_that_the_evaluator_does(seed):
    case = wattbound.generate("workflow", tasks=30, workflows=3, cores=4, seed=seed)
    case = case.replace(network=case.network.replace(port_watts=0))
    rebuilding = Rebuilding(case, windows(case, 0), earliest_finish(case), np.random.default_rng(seed))
    rebuilding.afresh(3000, lambda: 0)
    board = rebuilding.board
    parts = wattbound.check(case, assemble(case, Plan(board.start, board.home))).breakdown
    assert case.tick_s * board.totals["energy"] == pytest.approx(parts["hosts_awake"] + parts["switches"])
