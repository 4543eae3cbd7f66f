import pytest
from support import dvfs_instance

import wattbound
from wattbound.bench.suites import plain_loop


def runs(instance, method):
    return [(run.server, run.start, run.level) for run in wattbound.run(instance, method).solution.tasks]


def test_allocators_choose_as_the_paper_says():
    # a holds server 0 until 18. b (12 ticks at the top level, 18 at the optimal) can follow it only at the top level.
    instance = dvfs_instance((0, 12, 18), (0, 12, 30), initially_on=2)
    assert runs(instance, "eta+reactive") == [(0, 0, 0), (1, 0, 0)]
    assert runs(instance, "bfd+reactive") == runs(instance, "ff+reactive") == [(0, 0, 0), (0, 18, 1)]


def test_only_first_fit_ignores_urgency():
    instance = dvfs_instance((1, 12, 90), (2, 12, 30), initially_on=1, servers=1)
    assert runs(instance, "ff+always-on") == [(0, 10, 0), (0, 28, 1)]
    assert runs(instance, "eta+always-on") == runs(instance, "bfd+always-on") == [(0, 28, 0), (0, 10, 0)]


def test_eta_boots_a_server_rather_than_be_late():
    # Waiting until 90 would save the 2,200 J boot, but miss the deadline.
    assert runs(dvfs_instance((0, 60, 90), (10, 2, 40), initially_on=1), "eta+reactive")[1] == (1, 30, 0)


def test_eta_speeds_up_when_that_costs_less_than_a_boot():
    # Behind a, at the top level: 12 × 174.1 = 2,089 J. On a new server: 18 × 88.9 + 2,200 = 3,800 J.
    assert runs(dvfs_instance((0, 22, 33), (0, 12, 48), initially_on=1), "eta+reactive")[1] == (0, 33, 1)


@pytest.mark.parametrize(
    ("policy", "shutdown"),
    # The task ends at 18. Soft-reactive waits 20 × 174.1 / 53 = 65.7 ticks, and probability 3,100 / 53 = 58.5.
    [("reactive", 20), ("soft-reactive", 90), ("probability", 80), ("always-on", 200)],
)
def test_policies_shut_down_at_the_first_period_after_their_time_out(policy, shutdown):
    instance = dvfs_instance((0, 12, 60), servers=1, initially_on=1, horizon=200)
    assert [spell.shutdown for spell in wattbound.run(instance, f"eta+{policy}").solution.power] == [shutdown]


def test_probability_learns_that_gaps_are_long():
    instance = dvfs_instance((0, 12, 60), (500, 12, 600), servers=1, initially_on=1, horizon=900)
    assert [spell.shutdown for spell in wattbound.run(instance, "eta+probability").solution.power] == [80, 540]


def test_quiet_periods_cost_no_steps():
    instance = dvfs_instance((0, 12, 60), (10**11 - 100, 12, 10**11), horizon=10**11, period=1)
    assert wattbound.run(instance, "eta+soft-reactive").service == 0


def test_planner_lets_a_hopeless_task_wait_only_if_lateness_is_free():
    instance = dvfs_instance((0, 2, 5), (500, 100, 700), horizon=900)
    free, priced = (wattbound.run(instance, f"planner{o}").solution for o in ("@late_price=0,lateness_price=0", ""))
    assert len(free.power) == 1 and free.tasks[0].start > 500
    assert priced.tasks[0].start == 20


def test_planner_crosses_quiet_periods_at_once():
    instance = dvfs_instance((30, 12, 10**9), (10**10, 12, 10**11), horizon=10**11, period=1, idle_watts=0)
    assert wattbound.run(instance, "planner").service == 0


@pytest.mark.parametrize("seed", range(5))
def test_the_compiled_simulator_matches_a_plain_loop(seed):
    instance = wattbound.generate("dvfs", tasks=300, servers=3 + 4 * seed, arrivals="bursty", seed=seed)
    expected = plain_loop.simulate(instance)
    assert runs(instance, "eta+soft-reactive") == [expected[task.id] for task in instance.tasks]
