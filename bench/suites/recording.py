"""A suite's results as a file, with the machine that measured them."""

import json
import os
import platform
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

from wattbound.bench.suites.lab import Row
from wattbound.core.outputs import make_folder, write_text


def recorded(rows: Iterable[Row], path: Path) -> Iterator[Row]:
    make_folder(path.parent)
    kept = []
    for row in rows:
        kept.append(json.dumps(row, allow_nan=False, ensure_ascii=False))
        yield row
    machine = {"wattbound": version("wattbound"), "python": platform.python_version(), "cores": os.cpu_count()}
    write_text(path, f'{{"measured_with": {json.dumps(machine)}, "rows": [\n' + ",\n".join(kept) + "\n]}\n")
