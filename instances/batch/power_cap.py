"""A table of time and watts as the changing power cap of a `batch` instance."""

from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_TICK
from wattbound.core.steps import Steps
from wattbound.instances.readers.dates import as_date
from wattbound.instances.readers.power import read_watts
from wattbound.problems.batch.hardware import PowerCaps


def read_power_caps(
    path: Path, zeros: Sequence[float], window_s: float, tick_s: float, pue: float, zone: ZoneInfo
) -> PowerCaps:
    """There is no cap before the first row, or where one is blank. A tick gets the lowest cap that falls in it.

    `zeros` are the Unix times that tick 0 may stand for. A table with dates takes the first whose window it reaches.
    """
    times, watts, is_dated = read_watts(path, zone)
    if is_dated:
        fitting = [zero for zero in zeros if times[0] < zero + window_s and zero <= times[-1]]
        if not fitting:
            reason = f"the window starts at {as_date(zeros[0], zone)}" if zeros else "the log has no dates"
            raise InputError(
                f"{path}: runs from {as_date(times[0], zone)} to {as_date(times[-1], zone)}, but {reason}. Write its "
                "times as seconds from the window's start, or give --signal-start."
            )
        times = times - fitting[0]
    changes = (times / tick_s).round(6)
    caps = Steps(np.append(-np.inf, changes), np.append(np.inf, np.nan_to_num(watts, nan=np.inf)))
    ticks = np.unique(np.concatenate([[0], np.floor(changes), np.ceil(changes)]).clip(0, MAX_TICK))
    lowest = caps.least(ticks, ticks + 1)
    is_new = np.append(True, lowest[1:] != lowest[:-1])
    listed = [None if np.isinf(cap) else pue * cap for cap in lowest[is_new].tolist()]
    return PowerCaps.parse({"ticks": ticks[is_new].astype(np.int64), "watts": listed}, str(path))
