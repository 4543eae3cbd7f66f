"""Studies and reports."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from wattbound.core.files import FilePath
from wattbound.core.progress import progress
from wattbound.core.schema import Answer, Document
from wattbound.running.gaps import Comparison
from wattbound.running.matching import parse_match

if TYPE_CHECKING:
    from wattbound.auditing.result import Audit
    from wattbound.bench.study.results import Results


@progress("Writing the report")
def report(
    found: "Iterable[Comparison[Document, Answer]] | Results | Audit", path: FilePath, *, title: str | None = None
) -> None:
    """Write a self-contained HTML report.

    Args:
        found: What `comparisons`, `study` or `audit` returned.
        path: Where to write it.
        title: Its heading. By default, a study's report takes the study's name.
    """
    from wattbound.auditing.page import write_audit
    from wattbound.auditing.result import Audit
    from wattbound.reporting.gap_report import write_report

    if isinstance(found, Audit):
        write_audit(found, path, title or "How could this cluster use less energy?")
    elif isinstance(found, Iterable):
        write_report(title or "Gap report", list(found), path)
    else:
        write_report(title or found.name, list(found.comparisons), path)


def study(
    path: FilePath,
    output: FilePath | None = None,
    *,
    match: str | None = None,
    lateness_price: float | None = None,
    effort: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    proofs: FilePath | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    dashboard: bool = False,
) -> "Results":
    """Run what a study file describes and is not stored yet, and write the tables.

    Args:
        path: The study file.
        output: The folder of results. By default, NAME-results for NAME.toml.
        match: "items" or "total", in place of the file's own.
        lateness_price: What a second of lateness costs, in place of the file's own.
        effort: The work of each instance's bounds, in place of the file's own effort or time limit.
        gap: The gap at which a search stops, in place of the file's own.
        threads: The threads of each worker's search, in place of the file's own.
        proofs: A folder to fill with all that a stranger needs to confirm the rows.
        scheduler: The address of a running Dask scheduler. By default, a local cluster starts.
        workers: The size of that local cluster. By default, one worker for every two cores.
        dashboard: Whether the local cluster serves Dask's dashboard, on loopback.
    """
    from wattbound.bench.study.cluster import Cluster
    from wattbound.bench.study.runner import run_study

    folder = Path(output or f"{Path(path).stem}-results")
    changes = {
        "match": match and parse_match(match),
        "lateness_price": lateness_price,
        "effort": effort,
        "gap": gap,
        "threads": threads,
    }
    return run_study(
        Path(path), folder, changes, Cluster(scheduler, workers, dashboard), None if proofs is None else Path(proofs)
    )
