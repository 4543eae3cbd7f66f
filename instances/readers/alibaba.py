"""Batch tasks of the Alibaba cluster trace of 2018. A task named R4_2_3 is number 4, and follows numbers 2 and 3."""

import math
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from wattbound.core.errors import InputError
from wattbound.instances.readers.dag import Dag, Step
from wattbound.instances.readers.layouts import find_layout, headless_layout
from wattbound.instances.readers.rows import read_table
from wattbound.instances.readers.table import Sheet

_PUBLISHED = "task_name instance_num job_name task_type status start_time end_time plan_cpu plan_mem".split()  # noqa: SIM905
_COLUMNS = {name: [name] for name in _PUBLISHED if name not in ("task_type", "plan_mem")}
_CUT_AT = 50


class _Span(NamedTuple):
    registered: float
    ended: float


def read_alibaba(sheet: Sheet, origin: str, oddities: Counter[str]) -> list[Dag]:
    layout = find_layout(sheet.text, _COLUMNS) or headless_layout(sheet.text, _PUBLISHED)
    if layout is None:
        raise InputError(f"{origin}: is not DAX, WfFormat, or a table with the columns {', '.join(_COLUMNS)}.")
    table = read_table(sheet, origin, layout, _COLUMNS)
    begin, end, count, cpu = map(table.numbers, ("start_time", "end_time", "instance_num", "plan_cpu"))
    timed = (begin > 0) & (end > 0)
    oddities["no start or end time, taken as run time 0"] += int((~timed).sum())
    oddities["no instance count, taken as 1"] += int((~(count >= 1)).sum())
    oddities["no planned CPU, taken as 1 core"] += int((~(cpu > 0)).sum())
    oddities["task that did not terminate, kept"] += int((table.cells.status.str.lower() != "terminated").sum())
    rows = table.cells.assign(
        begin=begin.where(timed), end=end.where(timed), instances=count.fillna(1), cpu=cpu.fillna(0)
    ).sort_values(["job_name", "task_name"])
    submit = begin.where(begin > 0).groupby(rows.job_name).min()
    submit = (submit - submit.min()).fillna(0)
    dags = {str(name): Dag(str(name), submit_s=seconds) for name, seconds in submit.items()}
    spans: dict[str, dict[str, _Span]] = defaultdict(dict)
    for job, name, registered, ended, instances, planned in rows[
        ["job_name", "task_name", "begin", "end", "instances", "cpu"]
    ].to_numpy():
        dags[job].add(name, Step(0, max(round(instances), 1), max(math.ceil(planned / 100), 1)), origin)
        if not math.isnan(registered):
            spans[job][name] = _Span(registered, ended)
    return [_timed(_linked(dag, oddities), spans[name], oddities).checked(origin) for name, dag in dags.items()]


def _linked(dag: Dag, oddities: Counter[str]) -> Dag:
    """Only the parts of a name that are numbers name tasks: `_Stg2` names none."""
    matches = {name: re.fullmatch(r"[A-Za-z]+(\d+(?:_\w*)?)", name) for name in dag.steps}
    numbers = {
        name: [part for part in found[1].split("_") if part.isdigit()] for name, found in matches.items() if found
    }
    numbered = defaultdict(list)
    for name, (number, *_) in numbers.items():
        numbered[number].append(name)
    for name, (_, *parents) in numbers.items():
        if len(name) == _CUT_AT and name.rpartition("_")[2].isdigit() and parents:
            oddities["name cut at 50 characters, last parent dropped"] += 1
            parents.pop()
        oddities["parent that is not in the job, dropped"] += sum(parent not in numbered for parent in parents)
        dag.edges |= {(other, name): None for parent in parents for other in numbered.get(parent, ())}
    return dag


def _timed(dag: Dag, spans: dict[str, _Span], oddities: Counter[str]) -> Dag:
    """A task's `start_time` is when it was registered. It runs from then, or from its last parent's end if later."""
    ready = {name: span.registered for name, span in spans.items()}
    for parent, child in dag.edges:
        if parent in spans and child in spans:
            ready[child] = max(ready[child], spans[parent].ended)
    for name, span in spans.items():
        oddities["task registered before its parents ended, timed from their end"] += ready[name] > span.registered
        dag.steps[name] = dag.steps[name]._replace(seconds=span.ended - ready[name])
    return dag
