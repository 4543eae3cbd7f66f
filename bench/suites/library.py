"""Solving the library's instances again, and keeping whatever improves on what is stored."""

import json
from collections.abc import Iterator
from typing import Any

from wattbound import api, catalogue
from wattbound.bench.suites.lab import Lab, Row
from wattbound.core.files import read_json
from wattbound.core.outputs import save, write_text
from wattbound.instances import library


def run(lab: Lab) -> Iterator[Row]:
    index = library.FOLDER / "best.json"
    best = read_json(index) if index.exists() else {}
    for name, (kind, options) in library.NAMES.items():
        problem = catalogue.problem(kind)
        if not library.path(name).exists():
            save(lab.make(kind, **options), library.path(name))
        instance, known = api.load(name), best.setdefault(name, {})
        found: Any = lab.bound(instance, 15, problem.measures.default_service_limit, bool(problem.oracle.certificates))
        if found.objective < known.get("objective", float("inf")):
            save(found.solution, library.path(name, "solution"))
            known["objective"] = found.objective
        if found.lower_bound > known.get("lower_bound", -1):
            known["lower_bound"] = found.lower_bound
            if found.certificate:
                save(found.certificate, library.path(name, "certificate"))
        write_text(index, json.dumps(best, indent=1) + "\n")
        yield {"name": name, **known, "gap": known["objective"] / known["lower_bound"] - 1}
