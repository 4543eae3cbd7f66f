"""The accounting logs of PBS Professional, OpenPBS and Torque: lines of `date;type;job;key=value ...`."""

import calendar
import io
import math
import re
from collections import Counter

import pandas as pd

from wattbound.core.errors import InputError
from wattbound.instances.readers.job_log import JobLog, job_table
from wattbound.instances.readers.rows import require_line_limits
from wattbound.instances.readers.table import Table

_RECORD = re.compile(r"^(?P<date>\d\d/\d\d/\d{4} \d\d:\d\d:\d\d);(?P<kind>\w);(?P<job>[^;\n]*);", re.MULTILINE)
# A run has a record when it starts (S), and one when it ends (E), is cut short to be run again (R), or is
# aborted (A). The last two may have no fields.
_STATES = {"S": "RUNNING", "E": "COMPLETED", "R": "REQUEUED", "A": "CANCELLED"}
# Time zones differ by whole quarters of an hour.
_ZONE_STEP_S = 900
_KEYS = {"submit": "ctime", "start": "start", "end": "end", "partition": "queue", "hosts": "exec_host"}
_KEYS |= {"requested": "Resource_List.walltime", "run_time": "resources_used.walltime"}
# A quoted value is matched whole, so that a job's name cannot pass for another field.
_FIELD = re.compile(r"""([\w.]+)=("[^"]*"|'[^']*'|\S*)""")


def is_pbs(text: str) -> bool:
    return _RECORD.search(text[: 10**5]) is not None


def read_pbs(text: str, origin: str) -> JobLog:
    """Its times are Unix time. The date that begins each line is in the server's zone, which they reveal."""
    require_line_limits(text, origin)
    rows: dict[int, dict[str, str]] = {}
    running: dict[str, dict[str, str]] = {}
    ahead_of_utc = 0
    dropped: Counter[str] = Counter()
    for number, line in enumerate(io.StringIO(text, None), start=1):
        if not line.strip():
            continue
        if (record := _RECORD.match(line)) is None:
            if rows or dropped["other record"]:
                raise InputError(
                    f"{origin}: line {number} is not a record of date;type;job;fields. Correct or remove it."
                )
            dropped["heading"] += 1
        elif record["kind"] not in _STATES or "[]" in record["job"]:
            # An array's own record, as opposed to those of its jobs, stands for no run.
            dropped["other record"] += 1
        else:
            job, state = record["job"], _STATES[record["kind"]]
            fields = dict(_FIELD.findall(line, record.end()))
            row = {"id": job, "state": state} | {name: fields.get(key, "") for name, key in _KEYS.items()}
            begun = running.pop(job, None)
            if (stamp := row["start" if state == "RUNNING" else "end"]).isdecimal():
                ahead_of_utc = round((_clock_time(record["date"]) - int(stamp)) / _ZONE_STEP_S) * _ZONE_STEP_S
            if state == "RUNNING":
                running[job] = row
            if record["kind"] in "SE" or (record["kind"] == "R" and row["start"]):
                rows[number] = row
            elif begun is not None:
                begun.update(state=state, end=str(_clock_time(record["date"]) - ahead_of_utc))
                dropped["end of another record's run"] += 1
            else:
                dropped["other record"] += 1
    table = Table(pd.DataFrame(list(rows.values()), list(rows), ["id", "state", *_KEYS], dtype=str), origin)
    cells = table.cells
    times = {name: table.numbers(name).where(lambda t: t > 0) for name in ("submit", "start", "end")}
    unfinished = (cells.state != "RUNNING") & times["start"].notna() & times["end"].isna()
    table.refuse("id", unfinished, "has a record of its end with no end= field. Is the line cut short?")
    # exec_host is written as n1/0*4+n2/0*4, or as n1/0+n1/1.
    hosts = [list(dict.fromkeys(re.findall(r"(?:^|\+)([^/+*]+)", listed))) for listed in cells.hosts]
    jobs = cells.assign(
        **times,
        run_time=table.durations("run_time").fillna(times["end"] - times["start"]),
        requested=table.durations("requested"),
        node_list=[",".join(names) for names in hosts],
        nodes=[len(names) or math.nan for names in hosts],
    )
    # Only a job's last record can be that of a run that is still going on.
    order = jobs.assign(running=jobs.state == "RUNNING").sort_values(["start", "running"], ascending=[True, False])
    superseded = (order.running & order.id.duplicated(keep="last")).reindex(jobs.index)
    # An aborted run may get a record of its end too.
    superseded |= (jobs.state == "CANCELLED") & jobs.duplicated(["id", "start"], keep="last")
    repeats = cells.duplicated() & ~superseded
    dropped += Counter({"start of a run that ended": int(superseded.sum()), "repeated row": int(repeats.sum())})
    return JobLog(origin, "PBS", job_table(jobs[~superseded & ~repeats]), +dropped, epoch=0)


def _clock_time(date: str) -> int:
    """The seconds since 1970 that a clock in the server's zone shows."""
    month, day, year, hour, minute, second = map(int, re.split("[/ :]", date))
    return calendar.timegm((max(year, 1), min(max(month, 1), 12), day, hour, minute, second))
