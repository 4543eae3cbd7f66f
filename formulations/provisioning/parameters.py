"""What can be tuned in the default oracle of `provisioning`. No value can make a bound wrong."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    """A share is of the time that is left when its step begins.

    Attributes:
        exact_ticks: Where drops are allowed, HiGHS gets the exact model up to so many ticks.
        prices_share: For the prices at all limits.
        bisection_share: Of one limit's time for prices, for the bisection on the price of a drop.
    """

    exact_ticks: int = 3000
    prices_share: float = 0.9
    bisection_share: float = 0.5


DEFAULTS = Parameters()
