"""The audit: its answer on a real log, and its time and memory on a large one."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from wattbound import api
from wattbound.auditing.sample import write_sample
from wattbound.bench.suites.lab import Lab, Row, entry, figure, measured, percent

_SITE = """busy_watts = 410
idle_watts = 140
off_watts = 9
boot = { ticks = 240, watts = 260 }
shutdown = { ticks = 30, watts = 150 }
"""


def run(lab: Lab) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "site.toml").write_text(_SITE)
        found = api.audit(lab.file("slurm/xdmod_phillips*"), hardware=folder / "site.toml")
        for row in found.findings.rows:
            if (row["partition"], row["placement"]) == ("all", "recorded"):
                minutes = "" if row["timeout_minutes"] is None else f", {row['timeout_minutes']:g} min"
                cells = {"kWh": row["kwh"], "Saving (%)": percent(row["saving"]), "Boots": row["boots"]}
                yield entry(
                    "phillips", {"Policy": row["policy"] + minutes, **cells, "Jobs delayed": row["jobs_delayed"]}
                )
        times = []
        for jobs in (40_000, 400_000):
            times.append(measured(_timed, *write_sample(folder, nodes=1000, jobs=jobs, days=30)))
            yield entry("speed", {"Jobs in a month, on 1,000 nodes": jobs, **times[-1]})
        yield figure("growth", times[1]["Seconds"] / times[0]["Seconds"])


def _timed(log: Path, site: Path) -> Row:
    """The best of three, so that neither size pays for imports."""
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        api.audit(log, hardware=site, price=0.2, carbon=300)
        seconds.append(time.perf_counter() - started)
    return {"Seconds": min(seconds)}
