"""When nodes were down, from `sacctmgr show event`."""

from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd

from wattbound.core.errors import InputError
from wattbound.instances.readers.dates import moments
from wattbound.instances.readers.layouts import find_layout
from wattbound.instances.readers.rows import FreeText, read_table
from wattbound.instances.readers.sheets import read_trace

EVENTS_COMMAND = "TZ=UTC SLURM_TIME_FORMAT=standard sacctmgr --parsable2 show event Event=Node Start=DATE"
_REQUIRED = {"node": ["node name", "node", "nodes"], "start": ["time start", "start"], "end": ["time end", "end"]}
_MOMENT = r"\d[\d\-T:/. +]{8,}|Unknown|None|"
_FREE_TEXT = FreeText(["reason"], dict.fromkeys(["timestart", "timeend", "start", "end"], _MOMENT))


def read_events(path: Path, zone: ZoneInfo, epoch: float) -> pd.DataFrame:
    """Rows of cluster, node list, start and end, on a clock that starts at Unix time `epoch`.

    An open event has no end. One in which a sound node was only switched off `saves_power`, and is no failure.
    """
    sheet = read_trace(path)
    if (layout := find_layout(sheet.text, _REQUIRED)) is None:
        raise InputError(
            f"{path}: has no header with NodeName, TimeStart and TimeEnd. Make it with `{EVENTS_COMMAND}`."
        )
    table = read_table(sheet, str(path), layout, _REQUIRED | {"cluster": ["cluster"], "state": ["state"]}, _FREE_TEXT)
    table.refuse("node", table.cells.node.str.endswith("+"), "is cut short. Export with --parsable2.")
    times = {name: moments(table, name, zone) for name in ("start", "end")}
    events = table.cells.assign(**{name: one.seconds - (epoch if one.dates else 0) for name, one in times.items()})
    # An event of the whole cluster, such as a change of its size, names no node.
    named = ~table.blank("node")
    table.refuse("start", named & events.start.isna(), "is not a time. Fill it in.")
    table.refuse("end", named & (events.end < events.start), "is before the event's start.")
    state = events.state.str.upper()
    saves_power = state.str.contains("[~%!#]|POWER") & ~state.str.contains(r"(?<!_)DOWN|DRAIN|DRNG|FAIL|MAINT|INVAL")
    return events.assign(saves_power=saves_power)[named]
