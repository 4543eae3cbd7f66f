"""The priority-based scheduler against sequential assignment, on 25 to 150 tasks."""

from collections.abc import Iterator

from wattbound.bench.suites.lab import Lab, Row, entry, percent, with_range
from wattbound.bench.suites.papers.studies import of_methods, studied


def run(lab: Lab) -> Iterator[Row]:
    """The ranges are over the numbers of tasks."""
    table = studied(lab, "priority").fillna({"sweep_cores": 1})
    for (price, load, cores), rows in table.groupby(["sweep_fast_price", "sweep_load", "sweep_cores"], sort=False):
        ours, usual = (
            runs.groupby("sweep_tasks")[["objective", "completion_ticks"]].sum()
            for runs in of_methods(rows, ("double-priority", "sequential"))
        )
        [gaps] = of_methods(rows, ["double-priority"])
        cells = {
            "Cost saved (%)": with_range(1 - ours.objective / usual.objective),
            "Completion time saved (%)": with_range(1 - ours.completion_ticks / usual.completion_ticks),
            "Gap (%)": [percent(gaps.gap_min.mean()), percent(gaps.gap_max.mean())],
        }
        yield entry("priority", {"Fast price": price, "Load": f"{load:g}", "Cores": f"{cores:g}", **cells})
