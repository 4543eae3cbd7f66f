"""Batch tasks of the Alibaba cluster trace of 2018. A task named R4_2_3 is number 4, and follows numbers 2 and 3."""

import math
import re
from collections import Counter, defaultdict

from wattbound.core.errors import InputError
from wattbound.instances.table import find_layout, headless_layout, read_table
from wattbound.instances.workflow.dag import Dag, Step

_PUBLISHED = "task_name instance_num job_name task_type status start_time end_time plan_cpu plan_mem".split()  # noqa: SIM905
_COLUMNS = {name: [name] for name in _PUBLISHED if name not in ("task_type", "plan_mem")}
_CUT_AT = 50


def read_alibaba(text: str, origin: str, oddities: Counter[str]) -> list[Dag]:
    layout = find_layout(text, _COLUMNS) or headless_layout(text, _PUBLISHED)
    if layout is None:
        raise InputError(f"{origin}: is not DAX, WfFormat, or a table with the columns {', '.join(_COLUMNS)}.")
    table = read_table(text, origin, layout, _COLUMNS)
    begin, end, count, cpu = map(table.numbers, ("start_time", "end_time", "instance_num", "plan_cpu"))
    timed = (begin > 0) & (end > 0)
    oddities["no start or end time, taken as run time 0"] += int((~timed).sum())
    oddities["no instance count, taken as 1"] += int((~(count >= 1)).sum())
    oddities["no planned CPU, taken as 1 core"] += int((~(cpu > 0)).sum())
    oddities["task that did not terminate, kept"] += int((table.cells.status.str.lower() != "terminated").sum())
    rows = table.cells.assign(
        seconds=(end - begin).where(timed, 0),
        begin=begin.where(begin > 0),
        instances=count.fillna(1),
        cpu=cpu.fillna(0),
    ).sort_values(["job_name", "task_name"])
    submit = rows.groupby("job_name").begin.min()
    submit = (submit - submit.min()).fillna(0)
    dags = {str(name): Dag(str(name), submit_s=seconds) for name, seconds in submit.items()}
    for job, name, seconds, instances, planned in rows[
        ["job_name", "task_name", "seconds", "instances", "cpu"]
    ].to_numpy():
        dags[job].add(name, Step(seconds, max(round(instances), 1), max(math.ceil(planned / 100), 1)), origin)
    return [_linked(dag, oddities).checked(origin) for dag in dags.values()]


def _linked(dag: Dag, oddities: Counter[str]) -> Dag:
    numbers = {name: re.findall(r"\d+", name) for name in dag.steps if re.fullmatch(r"[A-Za-z]+\d+(_\w*)?", name)}
    numbered = defaultdict(list)
    for name, (own, *_) in numbers.items():
        numbered[own].append(name)
    for name, (_, *parents) in numbers.items():
        if len(name) == _CUT_AT and not name.endswith("_") and parents:
            oddities["name cut at 50 characters, last parent dropped"] += 1
            parents.pop()
        oddities["parent that is not in the job, dropped"] += sum(parent not in numbered for parent in parents)
        dag.edges |= {(other, name): None for parent in parents for other in numbered.get(parent, ())}
    return dag
