"""Job logs as tables: the output of Slurm's `sacct`, and plain CSV."""

import re
from collections import Counter
from itertools import product

import pandas as pd

from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_MACHINES
from wattbound.instances.table import Spill, Table, find_layout, headless_layout, read_table

ADVICE = (
    "A log that can be read comes from `sacct --allusers --parsable2 --starttime DATE "
    "--format JobID,Submit,Start,End,Elapsed,Timelimit,NodeList`."
)
_COLUMNS = {
    "id": ["jobid", "jobidraw", "id", "job", "task"],
    "submit": ["submit", "submit time", "submitted", "arrival", "arrival time"],
    "start": ["start", "start time"],
    "end": ["end", "end time"],
    "run_time": ["elapsed", "elapsedraw", "runtime", "duration", "work"],
    "requested": ["timelimit", "requested", "requested time"],
    "deadline": ["deadline"],
    "nodes": ["nodelist"],
}
_MOMENT, _DURATION = r"\d[\d\-T:/. +]{8,}|Unknown|None|", r"(\d+-)?[\d:.]+|UNLIMITED|INVALID|Partition_Limit|"
# sacct does not escape its separator, so these may contain it. The other columns' shapes show by how much.
_SPILL = Spill(
    ["jobname", "constraints", "submitline", "comment", "admincomment", "systemcomment", "workdir", "extra"],
    dict.fromkeys(["submit", "eligible", "start", "end"], _MOMENT)
    | dict.fromkeys(["elapsed", "timelimit", "suspended", "systemcpu", "totalcpu", "cputime"], _DURATION)
    | dict.fromkeys(
        ["uid", "gid", "ncpus", "nnodes", "timelimitraw", "elapsedraw"], r"[\d.]*K?|UNLIMITED|Partition_Limit"
    )
    | {"jobid": r"\d\S*", "state": r"[A-Z_]+( by \d+)?\+?"},
)


def read_accounting(text: str, origin: str, columns: str | None, *, as_run: bool) -> tuple[pd.DataFrame, Counter[str]]:
    """The jobs, and the count of rows that are none. `columns` names the fields of a file with no header."""
    if columns:
        layout = headless_layout(text, [name.partition("%")[0] for name in columns.split(",")])
    else:
        layout = find_layout(text, {"any": [*_COLUMNS["id"][:2], *_COLUMNS["submit"], *_COLUMNS["run_time"]]})
    if layout is None:
        cause = "no line has as many fields as --columns names" if columns else "holds no job in SWF, and has no header"
        raise InputError(f"{origin}: {cause}. Give --columns, as for `sacct --format`. {ADVICE}")
    has = {name for name, aliases in _COLUMNS.items() if layout.position(aliases) is not None}
    has |= {"run_time"} if {"start", "end"} <= has else set()
    for name in ("start", "run_time", "nodes") if as_run else ("submit", "run_time"):
        if name not in has:
            raise InputError(f"{origin}: has no {_COLUMNS[name][0]} column. {ADVICE}")

    table = read_table(text, origin, layout, _COLUMNS, _SPILL)
    submit, start, end, deadline = map(table.seconds, ("submit", "start", "end", "deadline"))
    ids = table.cells.id.where(table.cells.id != "", table.cells.index.astype(str))
    run_time = _durations(table, "run_time").fillna(end - start)
    dated = table.has_dates("submit")
    relative = (deadline < submit) | (deadline.notna() & (dated != table.has_dates("deadline")))
    table.refuse(
        "deadline", relative, "is before the submit time. Deadlines are moments on the log's clock, not durations."
    )
    jobs = pd.DataFrame(
        {
            "id": ids,
            "submit": start if as_run else submit,
            "run_time": run_time,
            "requested": _durations(table, "requested"),
        }
    ).assign(slack=deadline - submit, nodes=table.cells.nodes)
    steps = ids.str.fullmatch(r"\d[\d_+]*\.\w+") & (layout.position(["jobid", "jobidraw"]) is not None)
    repeats = table.cells.assign(id=ids).duplicated() & ~steps
    return jobs[~steps & ~repeats], table.dropped + Counter(
        {"job step": int(steps.sum()), "repeated row": int(repeats.sum())}
    )


def _durations(table: Table, column: str) -> pd.Series:
    """Seconds, from plain seconds, MM:SS or [D-]HH:MM:SS."""
    text = table.cells[column]
    clock = text.str.extract(r"^(?:(\d{1,6})-)?(?:(\d{1,9}):)?(\d\d?):(\d\d(?:\.\d+)?)$").astype(float)
    plain = text.mask(clock[3].notna() | text.str.upper().isin(["UNLIMITED", "INVALID", "PARTITION_LIMIT"]), "")
    seconds = Table(plain.to_frame(column), table.origin, table.separator).numbers(column)
    return seconds.fillna((clock.fillna(0) @ [86_400, 3600, 60, 1]).where(clock[3].notna()))


def node_names(listing: str) -> list[str]:
    """The nodes of a Slurm host list, such as `a[01-03,7],b2`."""
    names: list[str] = []
    for item in re.findall(r"(?:[^,\[\]\s]|\[[^\[\]]*\])+", listing):
        choices, count = [], 1
        for index, part in enumerate(re.split(r"[\[\]]", item)):
            ranges = [re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", one) for one in part.split(",")] if index % 2 else []
            spans = [(len(m[1]), range(int(m[1]), int(m[2] or m[1]) + 1)) for m in ranges if m]
            count *= sum(len(numbers) for _, numbers in spans) if index % 2 else 1
            if not all(ranges) or not 0 < count <= MAX_MACHINES - len(names):
                raise InputError(f'"{listing:.60}" is not a list of up to {MAX_MACHINES:,} nodes. {ADVICE}')
            choices.append([f"{n:0{width}}" for width, numbers in spans for n in numbers] or [part])
        names += map("".join, product(*choices))
    return names
