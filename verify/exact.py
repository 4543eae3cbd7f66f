"""Whole numbers in place of fractions, for speed, and rounding in a stated direction. See docs/checking.md.

A number x at a **scale** is the whole number x × scale, rounded down if need be.
"""

import math
import sys
from collections.abc import Iterable
from fractions import Fraction

# A rounding may be multiplied by 2^62 ticks, and must still be far below the 2^-53 of floating point.
GUARD_BITS = 128
LARGEST_DOUBLE = Fraction(sys.float_info.max)


def exact_scale(values: Iterable[Fraction]) -> int:
    """The least scale at which all the values are whole."""
    return math.lcm(*{value.denominator for value in values})


def fine_scale(values: Iterable[Fraction]) -> int:
    """A power of two at which each value keeps at least `GUARD_BITS` bits. Doubles and their products are whole."""
    return 1 << (GUARD_BITS + max((value.denominator.bit_length() for value in values), default=0))


def scaled(value: Fraction, scale: int) -> int:
    """The value at the scale, rounded down."""
    return value.numerator * scale // value.denominator


def divide_up(dividend: int, divisor: int) -> int:
    """The quotient, rounded up."""
    return -(-dividend // divisor)


def double_below(value: Fraction) -> float:
    """A double just under the value or equal to it. Its shortest decimal, which JSON shows, is not above it either."""
    double = float(min(value, LARGEST_DOUBLE))
    while Fraction(double) > value or Fraction(repr(double)) > value:
        double = math.nextafter(double, -math.inf)
    return double


def double_above(value: Fraction) -> float:
    """As `double_below`, but on the other side."""
    return -double_below(-value) if value else 0.0
