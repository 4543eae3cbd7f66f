"""Running a study: send what is not stored yet to the cluster, and store each result as it comes back."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from wattbound.bench.study import code, jobs
from wattbound.bench.study.cluster import Cluster, connect
from wattbound.bench.study.plan import Plan, cases, read_plan
from wattbound.bench.study.results import TABLES, Results
from wattbound.bench.study.store import Store
from wattbound.bench.study.stored_bounds import StoredBounds
from wattbound.bench.study.work import Cell, Work
from wattbound.core.errors import LOG, BoundError, InputError
from wattbound.core.outputs import planned
from wattbound.core.progress import progress
from wattbound.core.schema import Fields
from wattbound.running.proofs import require_room_for_proofs, write_proofs

if TYPE_CHECKING:
    from distributed import Client


def run_study(path: Path, folder: Path, changes: Fields, cluster: Cluster, proofs: Path | None) -> Results:
    with planned(*(folder / name for name in TABLES if folder.is_dir())):
        plan = read_plan(path)
        plan = Plan.parse(
            {**dict(plan), **{name: value for name, value in changes.items() if value is not None}}, "study"
        )
        if proofs:
            require_room_for_proofs(proofs)
        listed = list(cases(plan, path))
        store = Store(folder)
        terms = plan.terms(certify=proofs is not None)
        bounds = StoredBounds(store, terms.settings)
        works = [Work(case, plan, store, bounds, terms) for case in listed]
        stored = sum(work.stored_cells for work in works)
        missing = sum(len(work.missing_cells()) for work in works)
        LOG.warning("%d cells are stored, and %d are to run.", stored, missing)
        if missing or any(work.missing_bounds() or work.lacks_total_bound() for work in works):
            with connect(cluster) as client, progress(plan.name, missing + len(works)) as update:
                for done, _ in enumerate(_complete(client, works), start=1):
                    update(done, "")
        (results := Results(plan.name, [work.comparison() for work in works])).write(folder, path)
        if proofs:
            write_proofs(results.comparisons, proofs)
    return results


def _complete(client: "Client", works: list[Work]) -> Iterator[None]:
    """An instance's bounds wait for its cells, whose solutions they are matched to. Pauses after each result."""
    from distributed import as_completed

    running = as_completed(loop=client.loop)
    purpose: dict[str, tuple[Work, Cell | list[jobs.Wanted] | None]] = {}

    def submit(
        work: Work, about: Cell | list[jobs.Wanted] | None, job: Callable[..., object], *arguments: object
    ) -> None:
        running.add(future := client.submit(job, code.this_build(), *arguments, pure=False))
        purpose[future.key] = work, about

    def submit_bounds(work: Work) -> None:
        if wanted := work.missing_bounds():
            submit(work, wanted, jobs.run_bounds, wanted, work.terms.settings)

    for work in works:
        for cell in work.missing_cells():
            submit(work, cell, jobs.run_cell, work.case.instance, *cell, work.plan.method_time_limit)
        submit_bounds(work)
        if work.lacks_total_bound():
            submit(work, None, jobs.run_total_bound, work.case.instance, work.terms)
    for future in running:
        work, about = purpose.pop(future.key)
        failure = None
        try:
            result = future.result()
        except BoundError:
            raise
        except Exception as error:
            if future.cancelled() or client.status != "running":
                raise InputError("The scheduler went away. Finished cells are stored: run the study again.") from None
            failure = f"The worker failed: {type(error).__name__}: {error}"
        future.release()
        if isinstance(about, tuple):
            work.keep_cell(*about, {"error": failure} if failure else result)
            submit_bounds(work)
        elif failure:
            work.bounding_error = failure
        elif about is None:
            work.keep_total_bound(result)
        else:
            work.keep_bounds(about, result)
        yield
