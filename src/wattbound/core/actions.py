"""Checks on what an online policy returns."""

import numpy as np

from wattbound.core.errors import InputError


class WrongAction(InputError):
    """A policy returned something that its simulator cannot carry out."""

    def __init__(self, expected: str, found: object) -> None:
        super().__init__(f"a wrong action: expected {expected}, but got {found!r:.120}.")


def whole_number(value: object, name: str, lowest: int, highest: int) -> int:
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, int | float) or not lowest <= value <= highest or value % 1:
        limits = (
            f" from {lowest:,} to {highest:,}" if highest < 10**10 else f" of {lowest:,} or more" if lowest >= 0 else ""
        )
        raise WrongAction(f"{name} to be a whole number{limits}", value)
    return int(value)
