"""Schedules that another simulator made: a CSV of runs, and the power spells that it leaves out."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wattbound.core.errors import LOG, InputError
from wattbound.core.files import FilePath
from wattbound.core.schema import column, in_order, mismatches
from wattbound.instances.readers.layouts import find_layout
from wattbound.instances.readers.rows import read_table
from wattbound.instances.readers.sheets import read_trace
from wattbound.problems import dvfs
from wattbound.problems.dvfs.power import cheapest_spells

_COLUMNS = {"id": ["task", "id", "task id"], "server": ["server"], "start": ["start"], "level": ["level"]}


def read_runs(instance: dvfs.Instance, path: FilePath) -> dict[str, Any]:
    sheet = read_trace(path)
    if (layout := find_layout(sheet.text, _COLUMNS)) is None:
        raise InputError(f"{path}: has no header with the columns task, server, start and level. Add one.")
    table = read_table(sheet, str(path), layout, _COLUMNS)
    numbers = {name: table.numbers(name) for name in ("server", "start", "level")}
    for name, values in numbers.items():
        table.refuse(name, values.isna(), "is empty. Fill it in.")
    return {"format": 1, "problem": "dvfs", "tasks": table.cells.assign(**numbers).to_dict("records")}


def with_power(instance: dvfs.Instance, data: Mapping[str, Any], origin: str) -> Mapping[str, Any]:
    """Give a solution with no `power` the cheapest spells for its runs."""
    runs = dvfs.Solution.parse({**data, "power": []}, origin).tasks
    named_once = not mismatches("task", (task.id for task in instance.tasks), (run.id for run in runs))
    if not named_once or any(run.level >= len(instance.levels) or run.start > 2**61 for run in runs):
        return {**data, "power": []}
    server, start, level = (column(in_order(instance.tasks, runs), name) for name in ("server", "start", "level"))
    end = start + dvfs.task_arrays(instance).ticks[np.arange(len(start)), level]
    LOG.warning("%s gives no power spells, so it gets the cheapest ones for its runs.", origin)
    return {
        **data,
        "power": dvfs.assemble(instance, server, start, level, cheapest_spells(instance, server, start, end)).power,
    }
