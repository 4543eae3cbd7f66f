"""Job logs as tables: the output of Slurm's `sacct`, and plain CSV."""

from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError
from wattbound.instances.readers.dates import UNIX_TIMES, Moments, moments
from wattbound.instances.readers.job_log import JobLog, job_table
from wattbound.instances.readers.layouts import find_layout, given_layout, simplified
from wattbound.instances.readers.rows import FreeText, read_table
from wattbound.instances.readers.table import Sheet, Table

SACCT_COMMAND = (
    "TZ=UTC SLURM_TIME_FORMAT=standard sacct --allusers --allocations --duplicates --parsable2 "
    "--starttime DATE --endtime now "
    "--format JobID,Cluster,Partition,State,Submit,Start,End,Elapsed,Timelimit,NNodes,AllocTRES,"
    "ConsumedEnergyRaw,NodeList"
)
ADVICE = f"A log that can be read comes from `{SACCT_COMMAND}`."
_COLUMNS = {
    "id": ["jobid", "jobidraw", "id", "job", "task"],
    "submit": ["submit", "submit time", "submitted", "submission time", "arrival", "arrival time"],
    "start": ["start", "start time", "started", "starting time"],
    "end": ["end", "end time", "ended", "finish time"],
    "wait": ["wait", "wait time", "waiting time", "queue time", "queue wait"],
    "run_time": ["elapsed", "elapsedraw", "run time", "duration", "work"],
    "requested": ["timelimit", "timelimitraw", "requested", "requested time", "wallclock req"],
    "deadline": ["deadline"],
    "node_list": ["node list"],
    "nodes": ["nodes", "allocnodes", "nnodes", "num nodes", "node count", "width", "nodes req"],
    "processors": [
        *("processors", "alloccpus", "ncpus", "cpus", "cores", "procs"),
        *("num cpus", "cpu count", "processors req"),
    ],
    "gpus": ["gpus", "ngpus", "num gpus", "gpu count", "gpu num", "gpus req", "allocgpus"],
    "memory_gb": ["memory gb", "mem gb"],
    "resources": ["alloctres"],
    "partition": ["partition", "queue"],
    "cluster": ["cluster"],
    "state": ["state"],
    "joules": ["joules", "consumedenergyraw"],
}
_MOMENT = r"\d[\d\-T:/. +]{8,}|Unknown|None|"
_DURATION = r"(\d+-)?[\d:.]+|UNLIMITED|INVALID|Partition_Limit|"
# sacct escapes neither its separator nor a line break, so these may contain them. The other columns' shapes show where.
_FREE_TEXT = FreeText(
    ["jobname", "constraints", "submitline", "comment", "admincomment", "systemcomment", "workdir", "extra"],
    dict.fromkeys(["submit", "eligible", "start", "end"], _MOMENT)
    | dict.fromkeys(["elapsed", "timelimit", "suspended", "systemcpu", "totalcpu", "cputime"], _DURATION)
    | dict.fromkeys(
        ["uid", "gid", "ncpus", "nnodes", "timelimitraw", "elapsedraw"], r"[\d.]*K?|UNLIMITED|Partition_Limit"
    )
    | dict.fromkeys(["alloccpus", "allocnodes", "associd"], r"[\d.]+[KM]?")
    | dict.fromkeys(["priority", "consumedenergyraw"], r"\d*")
    | {"jobid": r"\d\S*", "cluster": r"\S+", "state": r"[A-Z_]+( by \d+)?\+?"},
)
# Slurm writes a count of nodes or processors from 1,024 on as, for example, 1.50K.
_MULTIPLES = {"K": 2**10, "M": 2**20}
# It writes one of the largest 64-bit numbers for an energy that it could not measure.
_NO_ENERGY = 1e18
# Slurm's memory is in megabytes, unless it has one of these letters.
_GIGABYTES = {"K": 2**-20, "M": 2**-10, "": 2**-10, "G": 1, "T": 2**10, "P": 2**20}
_HOUR_S, _DAY_S = 3600, 86_400


def read_accounting(sheet: Sheet, origin: str, columns: str | None, zone: ZoneInfo) -> JobLog:
    """`columns` names the fields of a file with no header, or renames those of one with a header."""
    text = sheet.text
    telling = ["jobid", "jobidraw", *_COLUMNS["submit"], *_COLUMNS["start"], *_COLUMNS["run_time"]]
    layout = given_layout(text, origin, columns, _COLUMNS) if columns else find_layout(text, {"any": telling})
    if layout is None:
        raise InputError(
            f"{origin}: holds no job in SWF or PBS form, and has no header that is known. Give --columns: the fields, "
            f"as for `sacct --format`, or pairs THEIR_NAME=OUR_NAME. {ADVICE}"
        )
    table = read_table(sheet, origin, layout, _COLUMNS, _FREE_TEXT)
    times = _without_never({name: _times(table, name, zone) for name in ("submit", "start", "end", "deadline")})
    submit, start, end, deadline = times.values()
    relative = (deadline.seconds < submit.seconds) | (deadline.seconds.notna() & (submit.dates != deadline.dates))
    table.refuse(
        "deadline", relative, "is before the submit time. Deadlines are moments on the log's clock, not durations."
    )
    given = [one for one in (submit, start, end) if one.seconds.notna().any()]
    if len({one.dates for one in given}) > 1:
        raise InputError(f"{origin}: some of submit, start and end are dates, and some plain numbers. Write all alike.")
    in_minutes = simplified(table.headers.get("requested", "")) == "timelimitraw"
    cells = table.cells.assign(id=table.cells.id.where(table.cells.id != "", table.cells.index.astype(str)))
    # A column named "nodes" may list them as well as count them.
    stated = cells.nodes[~table.blank("nodes")]
    lists_nodes = "node_list" not in table.headers and 2 * stated.str.match("[A-Za-z]").sum() > len(stated)
    allocated = _allocated(table)
    jobs = cells.assign(
        **_run_of(table, times),
        deadline=deadline.seconds,
        requested=table.durations("requested", 60 if in_minutes else None),
        node_list=cells.nodes if lists_nodes else cells.node_list,
        nodes=float("nan") if lists_nodes else _counts(table, "nodes").fillna(allocated.nodes),
        processors=_counts(table, "processors").fillna(allocated.processors),
        gpus=_counts(table, "gpus").fillna(allocated.gpus),
        memory_gb=table.numbers("memory_gb").fillna(allocated.memory_gb),
        joules=table.numbers("joules").where(lambda joules: joules.between(0, _NO_ENERGY, "neither")),
    )
    # A step's id is its job's, a dot and more: 5.batch, 5_1.0 or 5.0+1. A spreadsheet may write a job's own as 5.0.
    stem = cells.id.str.replace(r"\..*", "", regex=True)
    steps = cells.id.str.fullmatch(r"\d[\d_+]*\.(batch|extern|interactive|TBD|\d[\d+]*|\w*\+)") & (
        stem.isin(cells.id) | ~cells.id.str.endswith(".0")
    )
    steps &= layout.position(["jobid", "jobidraw"]) is not None
    repeats = (cells.duplicated() | _superseded(jobs)) & ~steps
    if np.allclose(pd.to_numeric(cells.partition, errors="coerce"), jobs.start - jobs.submit):
        # A column named "queue" may hold the time in the queue, and not its name.
        jobs["partition"] = ""
    dropped = table.dropped + Counter({"job step": int(steps.sum()), "repeated row": int(repeats.sum())})
    dated = any(one.dates or UNIX_TIMES[0] < one.seconds.min() < UNIX_TIMES[1] for one in given)
    kind = "sacct" if layout.separator in "| " else "table"
    unzoned = any(one.unzoned for one in given)
    return JobLog(origin, kind, job_table(jobs[~steps & ~repeats]), dropped, 0 if dated else None, unzoned)


def _without_never(times: dict[str, Moments]) -> dict[str, Moments]:
    """Among real dates, a time of 0 or less stands for "never". Written as a date in some zone, it is within a day."""
    if not any(one.seconds.max() > UNIX_TIMES[0] for one in times.values()):
        return times
    return {
        name: one._replace(seconds=one.seconds.where(one.seconds > (_DAY_S if one.dates else 0)))
        for name, one in times.items()
    }


def _run_of(table: Table, times: dict[str, Moments]) -> dict[str, pd.Series]:
    """Each job's submit, start, end and run time, as far as the log's columns show them."""
    submit = times["submit"].seconds
    end = times["end"].seconds
    wait = table.durations("wait")
    start = times["start"].seconds.fillna(submit + wait.where(wait >= 0))
    stated = table.durations("run_time")
    # When clocks go back, an hour happens twice. A time in it is the second if the run time needs it to be.
    end = end + _HOUR_S * (times["end"].could_be_later & (start + stated - end == _HOUR_S))
    start = start + _HOUR_S * (times["start"].could_be_later & (end - start - stated == _HOUR_S))
    # A job whose end is "never", and not just unknown yet, was removed after the time that it ran for.
    was_removed = end.isna() & ~table.blank("end") & (stated > 0)
    end = end.mask(was_removed, start + stated)
    # Some logs count the wait in the duration, but no job runs for longer than from its start to its end.
    span = end - start
    run_time = stated.fillna(span).mask((span >= 0) & (span < stated), span)
    never_started = start.isna() & ~table.blank("start")
    return {"submit": submit, "start": start, "end": end, "run_time": run_time.mask(never_started)}


def _allocated(table: Table) -> pd.DataFrame:
    """The sizes in Slurm's lists of trackable resources, such as cpu=64,gres/gpu=2,gres/gpu:a40=2,mem=8G,node=2."""
    codes, distinct = pd.factorize(table.cells.resources)
    lists = pd.Series(distinct, dtype=str).str.replace(" ", "").str.upper()

    def count(name: str) -> pd.Series:
        found = lists.str.extract(rf"(?:^|,){name}=(\d+(?:\.\d+)?)([KM]?)")
        return (found[0].astype(float) * found[1].map(_MULTIPLES).astype(float).fillna(1)).round()

    memory = lists.str.extract(r"(?:^|,)MEM=(\d+(?:\.\d+)?)([KMGTP]?)")
    # Where GPUs have a type, Slurm lists them by type, and mostly their total too.
    by_type = lists.str.extractall(r"(?:^|,)GRES/GPU:[^=,]*=(\d+)")[0].astype(float).groupby(level=0).sum()
    sizes = {
        "nodes": count("NODE"),
        "processors": count("CPU"),
        "gpus": count("GRES/GPU").fillna(by_type),
        "memory_gb": memory[0].astype(float) * memory[1].map(_GIGABYTES).astype(float),
    }
    return pd.DataFrame(sizes).iloc[codes].set_axis(table.cells.index)


def _superseded(jobs: pd.DataFrame) -> pd.Series:
    """Where exports are joined, a run that had not ended in one of them comes again in a later one."""
    order = jobs[jobs.start.notna()].sort_values(["end", "run_time"], na_position="first")
    again = order.duplicated(["id", "cluster", "start"], keep="last") & order.end.isna()
    return again.reindex(jobs.index, fill_value=False)


def _times(table: Table, column: str, zone: ZoneInfo) -> Moments:
    advice = "Write times as 2024-03-31T14:05:00; for sacct, set SLURM_TIME_FORMAT=standard."
    text = table.cells[column][~table.blank(column)]
    relative = text.str.fullmatch(r"(?:[A-Za-z]+ |\d\d? [A-Za-z]+ )?\d\d?:\d\d(?::\d\d)?")
    table.refuse(column, relative, f"is not a full date. {advice}")
    found = moments(table, column, zone)
    if found.dates and column != "deadline" and column not in table.typed:
        # Among full times, a spreadsheet may write midnight as the date alone.
        untimed = ~text.str.contains(r"\d:\d\d|T\d{4}")
        doubtful = untimed if untimed.all() else untimed & text.str.contains("[A-Za-z]")
        table.refuse(column, doubtful, f"has no time of day. {advice}")
    return found


def _counts(table: Table, column: str) -> pd.Series:
    if column in table.typed or column not in table.headers:
        return table.numbers(column).round()
    text = table.cells[column]
    multiple = text.str[-1:].map(_MULTIPLES).astype(float).fillna(1)
    return (table.rewritten(column, text.str.rstrip("KM")).numbers(column) * multiple).round()
