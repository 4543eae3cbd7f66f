"""Solving the library's instances again. With an output folder, whatever improves on the library is written there."""

import json
import math
from collections.abc import Iterator

from wattbound import api
from wattbound.bench.suites.lab import Lab, Row, entry, percent
from wattbound.core.files import read_json
from wattbound.core.outputs import make_folder, save, write_text
from wattbound.core.schema import Document
from wattbound.instances import library

_SECONDS = 8


def run(lab: Lab) -> Iterator[Row]:
    best = read_json(library.FOLDER / "best.json")

    def keep(document: Document | None, name: str, kind: str) -> None:
        if lab.output and document:
            save(document, lab.output / library.path(name, kind).name)

    if lab.output:
        make_folder(lab.output)
    for name, (kind, options) in library.NAMES.items():
        if library.path(name).exists():
            instance = api.load(name)
        else:
            keep(instance := api.generate(kind, **options), name, "instance")
        found = api.bound(instance, time_limit=_SECONDS, gap=0, certificate=True)
        known = best.setdefault(name, {})
        assert found.objective is not None and found.lower_bound is not None
        if found.objective < known.get("objective", math.inf):
            keep(found.solution, name, "solution")
            known["objective"] = found.objective
        if found.lower_bound > known.get("lower_bound", -1):
            known["lower_bound"] = found.lower_bound
        if (found.certified_bound or 0) > known.get("certified_bound", -1):
            keep(found.certificate, name, "certificate")
            known["certified_bound"] = found.certified_bound
        if lab.output:
            write_text(lab.output / "best.json", json.dumps(best, indent=1) + "\n")
        yield entry(
            "library", {"name": name, **known, "gap (%)": percent(known["objective"] / known["lower_bound"] - 1)}
        )
