"""`--start`, as seconds on a trace's own clock or as a date."""

import pandas as pd

from wattbound.core.errors import InputError
from wattbound.instances.table import Table


def moment(start: float | str) -> float:
    """A date with no zone counts as UTC, as it does in the traces."""
    try:
        seconds = float(Table(pd.DataFrame({"start": [str(start)]}, dtype=str), "").seconds("start")[0])
    except InputError as error:
        raise InputError(f"--start: {str(error).partition('start: ')[2]}") from None
    if not seconds >= 0:
        raise InputError(f'--start: "{start}" is neither seconds, 0 or more, nor a date such as 2024-03-31.')
    return seconds


def shown(seconds: float) -> str:
    """Seconds, with the date if they look like Unix time."""
    return f"{seconds:.0f}" + (f" ({pd.Timestamp(seconds, unit='s'):%Y-%m-%d %H:%M:%S})" if 3e8 < seconds < 9e9 else "")
