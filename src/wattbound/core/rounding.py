"""The one lemma from which every bound derives its rounding margin; see docs/bounds/index.md.

Take an expression of +, −, × and ÷, with no subtraction in a divisor. Its `depth` counts its roundings: a sum has one
more than its deepest operand, and a product or a quotient one more than both together. Its value in floating point
differs from the exact one by at most γ(depth) × its magnitude, where the magnitude is the same expression with every
input made positive and every − turned into +, and γ(n) = nu / (1 − nu) for u = 2⁻⁵³. For a minimum, the depth and the
magnitude must cover every choice that could be the least.
(Higham, "Accuracy and Stability of Numerical Algorithms", chapter 3.)
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

UNIT_ROUNDOFF = 2.0**-53
# Evaluators add terms that are not negative with `math.fsum`, so their own relative error is a few roundings. This
# share is γ(900,000): it also covers a bound that is a plain sum of that many such terms.
EVALUATION_ERROR = 1e-10
# Computing the margin and subtracting it are roundings too.
_MARGIN_ROUNDINGS = 2

MagnitudeT = TypeVar("MagnitudeT", float, NDArray[np.float64])


def margin(depth: int, magnitude: MagnitudeT) -> MagnitudeT:
    """The most that `depth` roundings can add to an expression of this magnitude."""
    share = (depth + _MARGIN_ROUNDINGS) * UNIT_ROUNDOFF
    return share / (1 - share) * magnitude


def lowered(values: NDArray[np.float64], depth: int, cancelled: float) -> NDArray[np.float64]:
    """Each value less its margin, where its magnitude is at most its own size plus `cancelled`. Infinity stays."""
    share = margin(depth, 1.0)
    return values * np.where(values > 0, 1 - share, 1 + share) - share * cancelled
