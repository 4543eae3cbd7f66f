"""How much of each bound the verifier confirms, and how long it takes."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wattbound import api, catalogue, figures
from wattbound.bench.suites.batch import readme_week
from wattbound.bench.suites.lab import Lab, Row, entry, percent
from wattbound.bench.suites.windows import named
from wattbound.running.proofs import VERIFIER, write_proofs

_LARGE_S = 10


def medium(lab: Lab) -> Iterator[Row]:
    """The default `gap --proofs`. The README's two windows also give their tables."""
    for label, instance in (("lpc", named(lab, "lpc")), ("kth", readme_week(lab))):
        [found] = api.comparisons(instance, certificate=True)
        yield from (entry(label, _method(row)) for row in found.rows if row["method"] != "eta+always-on")
        yield _verified(f"The {label.upper()} window of the docs", found)
        if lab.output:
            draw = figures.power if label == "kth" else figures.frontier
            figures.save(draw(found), lab.output / f"{label}.png")
    for name in catalogue.NAMES:
        yield _verified(f"`{name}-medium`", next(api.comparisons(f"{name}-medium", certificate=True)))


def large(lab: Lab) -> Iterator[Row]:
    for name in catalogue.NAMES:
        yield _verified(
            f"`{name}-large`", next(api.comparisons(f"{name}-large", certificate=True, time_limit=_LARGE_S))
        )


def _method(row: Any) -> Row:
    amount = {"Energy (MJ)": row["objective"] / 1e6} if row["problem"] == "dvfs" else {"kg CO2": row["objective"] / 1e3}
    gaps = {
        "Gap (%)": [percent(row["gap_min"]), percent(row["gap_max"])],
        "Certified (%)": percent(row["certified_gap"]),
    }
    return {"Method": f"`{row['method']}`", **amount, "Lateness (h)": row["lateness_s"] / 3600, **gaps}


def _verified(label: str, found: Any) -> Row:
    with TemporaryDirectory() as folder:
        write_proofs([found], Path(folder))
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-I", "-S", Path(folder, VERIFIER), folder], check=True, stdout=subprocess.DEVNULL
        )
        seconds = time.perf_counter() - started
    shortfall = max(1 - (row["certified_bound"] or 0) / row["lower_bound"] for row in found.rows)
    cells = {"Rows": len(found.rows), "Seconds to verify": seconds, "Bound not certified (%)": percent(shortfall)}
    return entry("proofs", {"Instance": label, **cells})
