"""When a search stops before its time is up."""

import pytest

import wattbound
from wattbound.core.ledger import Improvement
from wattbound.core.stopping import StoppingRule


@pytest.mark.parametrize(
    ("gaps", "has_goal", "has_stalled"),
    [
        # Each case is at 10 s. A narrow gap must have gained 0.1 points since 5 s.
        ({1: 0.80, 9: 0.72}, False, True),
        ({1: 0.80, 9: 0.68}, False, False),
        ({1: 1.90, 4: 0.80}, False, True),
        # A wide gap, or one with a goal, must have shrunk by a hundredth since 3 s.
        ({1: 5.00, 9: 4.92}, False, False),
        ({1: 5.00, 9: 4.97}, False, True),
        ({1: 9.00, 4: 5.00}, False, False),
        ({1: 0.80, 9: 0.72}, True, False),
        # The first solution is a gain, however good.
        ({6: 0.20}, False, False),
    ],
)
def test_a_search_has_stalled_once_it_gains_too_little(gaps, has_goal, has_stalled):
    history = [Improvement(0, 100, None), *(Improvement(seconds, 100, 100 + gap) for seconds, gap in gaps.items())]
    assert StoppingRule().has_stalled(history, 0, 10, has_goal=has_goal) == has_stalled


def test_a_search_that_was_just_resumed_has_not_stalled():
    assert not StoppingRule().has_stalled([Improvement(0, 100, 100.5)], 8, 10, has_goal=False)


def test_a_search_leaves_most_of_its_effort_once_little_more_is_coming():
    instance = wattbound.generate("dvfs", tasks=150, arrivals="bursty")
    result = wattbound.bound(instance, effort=1000)
    assert result.status == "feasible" and 0.001 < result.gap < 0.02
    assert result.history[-1].seconds < 10
