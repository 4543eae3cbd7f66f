"""The audit: its answers on real logs, and its time and memory on a large one."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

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
        meter = api.audit(lab.file("power/surf_lisa_week.csv*"), **_lisa(lab, folder)).findings.rows[0]["meter_error"]
        yield figure("meter_error", percent(abs(meter or 0)))
        times = []
        for jobs in (40_000, 400_000):
            times.append(measured(_timed, *write_sample(folder, nodes=1000, jobs=jobs, days=30)))
            yield entry("speed", {"Jobs in a month, on 1,000 shared nodes": jobs, **times[-1]})
        yield figure("growth", times[1]["Seconds"] / times[0]["Seconds"])


def _lisa(lab: Lab, folder: Path) -> dict[str, Any]:
    """The options that fit the Lisa week's watts to its meter."""
    (site := folder / "lisa.toml").write_text(_SITE[_SITE.index("off_watts") :])
    period = {"start": "2022-10-06 22:00", "end": "2022-10-13 22:00", "started_at_submit": True}
    meter = {"meter": lab.file("power/surf_lisa_week_power*"), "meter_start": period["start"]}
    columns = "timestamp=time (ms),power_draw=watts"
    return {"hardware": site, "nodes": 277, "cores_per_node": 16, "meter_columns": columns, **period, **meter}


def _timed(log: Path, site: Path) -> Row:
    """The best of three, so that neither size pays for imports."""
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        api.audit(log, hardware=site, price=0.2, carbon=300, shed="3h")
        seconds.append(time.perf_counter() - started)
    return {"Seconds": min(seconds)}
