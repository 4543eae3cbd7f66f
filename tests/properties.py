"""Hypothesis strategies for the tiny instances that exhaustive search can solve."""

import numpy as np
from hypothesis import strategies as st

from wattbound import catalogue
from wattbound.bench.agreement import tiny


class _Choices:
    """Stands in for NumPy's generator, so that Hypothesis makes each choice, and can shrink a failing instance."""

    def __init__(self, draw):
        self._draw = draw

    def _drawn(self, strategy, size):
        if size is None:
            return self._draw(strategy)
        return np.array([self._draw(strategy) for _ in range(size)], type(self._draw(strategy)))

    def integers(self, low, high=None, size=None):
        return self._drawn(st.sampled_from(range(low) if high is None else range(low, high)), size)

    def choice(self, options, size=None):
        return self._drawn(st.sampled_from(np.array(options).tolist()), size)

    def random(self, size=None):
        return self._drawn(st.sampled_from([0.05, 0.25, 0.45, 0.55, 0.75, 0.95]), size)

    def permutation(self, options):
        return np.array(self._draw(st.permutations(list(options))))


@st.composite
def tiny_cases(draw, problem, having=None):
    """An instance and a service limit. `having` names a field of the instance that must not be empty."""
    search = tiny(catalogue.problem(problem))
    cases = st.composite(lambda draw: search.draw(_Choices(draw)))()
    return draw(cases.filter(lambda case: having is None or getattr(case[0], having)))


def optimum(instance, limit):
    return tiny(catalogue.problem(instance.problem)).optimum(instance, limit)


generators = st.integers(0, 2**32).map(np.random.default_rng)
