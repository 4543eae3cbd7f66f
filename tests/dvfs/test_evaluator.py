import math

import pytest
from support import dvfs_instance

import wattbound
from wattbound.problems.dvfs import floor

TWO = dvfs_instance((20, 12, 60), (30, 2, 40))


def solution(runs=((0, 20, 0), (0, 38, 1)), spells=((0, 0, 40),)):
    return {
        "tasks": [{"id": "ab"[k % 2], "server": s, "start": t, "level": level} for k, (s, t, level) in enumerate(runs)],
        "power": [{"server": s, "boot": boot, "shutdown": shutdown} for s, boot, shutdown in spells],
    }


def test_breakdown():
    instance = TWO.replace(tick_s=2, off_watts=3, horizon=60, initially_on=1)
    score = wattbound.check(instance, solution([(0, 20, 0), (1, 39, 1)], [(0, None, 38), (1, 19, 55)]))
    # Server 0 idles for 20 ticks and is off during [48, 60); server 1 idles for 14 and is off during [0, 19).
    expected = {"work": 18 * 88.9 + 2 * 174.1, "idle": 34 * 53, "boot": 2200, "shutdown": 1800, "off": 31 * 3}
    assert score.breakdown == pytest.approx({part: 2 * value for part, value in expected.items()})
    assert score.service == 1


def test_ending_on_the_deadline_is_on_time():
    assert wattbound.check(TWO, solution()).service == 0


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (solution(runs=[(0, 20, 0)]), 'leaves out task "b"'),
        (solution(runs=[(0, 20, 0), (0, 38, 1), (0, 20, 0)]), 'lists task "a" more than once'),
        (solution(runs=[(0, 22, 0), (0, 20, 1)]), 'task "b" starts at 20, before its arrival'),
        (solution(runs=[(0, 20, 0), (0, 37, 1)]), 'tasks "a" and "b" overlap on server 0'),
        (solution(runs=[(0, 20, 0), (1, 38, 1)]), "server 1 is not on"),
        (solution(runs=[(0, 20, 0), (2, 38, 1)]), "the last server is 1"),
        (solution(runs=[(0, 20, 2), (0, 38, 1)]), "the last level is 1"),
        (solution(spells=[(0, 1, 40)]), 'task "a" runs during [20, 38)'),
        (solution(spells=[(0, 0, 39)]), 'task "b" runs during [38, 40)'),
        (solution(spells=[(0, 0, 40), (0, 49, 80)]), "server 0 boots at 49, but is not off until 50"),
        (solution(spells=[(0, 0, 40), (1, 0, 19)]), "server 1 shuts down at 19, before its boot ends"),
        (solution(spells=[(0, None, 40)]), "server 0 is off at tick 0"),
        (solution(spells=[(0, 0, 40), (2, 0, 40)]), "server 2 has a spell"),
    ],
)
def test_each_kind_of_broken_schedule_is_rejected(broken, message):
    score = wattbound.check(TWO, broken)
    assert score.objective is None and message in "\n".join(score.violations)


def test_a_server_that_starts_on_must_shut_down():
    score = wattbound.check(TWO.replace(initially_on=2), solution(spells=[(0, None, 40)]))
    assert score.violations[0].startswith("server 1 is on at tick 0")


def test_floor_excuses_the_tasks_that_save_most():
    # On time, a takes 12 × 174.1 and b 2 × 174.1; late, 18 × 88.9 and 3 × 88.9. c cannot be on time.
    instance = dvfs_instance((0, 12, 12), (0, 2, 2), (0, 2, 1))
    expected = [math.inf, 2089.2 + 348.2 + 266.7, 1600.2 + 348.2 + 266.7, 1600.2 + 266.7 + 266.7]
    assert [floor(instance, limit) for limit in range(4)] == pytest.approx(expected)
