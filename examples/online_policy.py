"""Online policies. A function whose first parameter is `view` sees only the present.

wattbound gap DVFS_INSTANCE --method examples/online_policy.py:one_spare
wattbound gap PROVISIONING_INSTANCE --method examples/online_policy.py:recent_peak
"""

import math


def one_spare(view):
    """For `dvfs`: shut down every idle server but one. The result is how many to boot or, below 0, to shut down."""
    return min(1 - int(view.idle.sum()), 0)


def recent_peak(view, *, ticks: int = 24):
    """For `provisioning`: want enough servers for the highest recent load, and one more."""
    if not view.history:
        return view.on
    return math.ceil(max(view.history[-ticks:]) / view.cluster.capacity) + 1
