"""Running a study: send what is not stored yet to the cluster, and store each result as it comes back."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wattbound.bench.study import code, jobs
from wattbound.bench.study.cluster import Cluster, connect
from wattbound.bench.study.plan import Plan, cases, read_plan
from wattbound.bench.study.results import TABLES, Results
from wattbound.bench.study.store import Store
from wattbound.bench.study.stored_bounds import StoredBounds
from wattbound.bench.study.training import Lack, Models
from wattbound.bench.study.work import Cell, Work
from wattbound.core.errors import LOG, BoundError, InputError
from wattbound.core.outputs import planned
from wattbound.core.progress import progress
from wattbound.core.schema import Fields
from wattbound.running.proofs import require_room_for_proofs, write_proofs

if TYPE_CHECKING:
    from distributed import Client, Future

# What a job is for: a cell, a model, an instance's bounds, or its bound with a price on lateness.
_Purpose = Cell | Lack | list[jobs.Wanted] | None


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
                for done, _ in enumerate(_Queue(client, Models(folder, plan.episodes)).complete(works), start=1):
                    update(done, "")
        (results := Results(plan.name, [work.comparison() for work in works])).write(folder, path)
        if proofs:
            write_proofs(results.comparisons, proofs)
    return results


class _Queue:
    """The jobs on the cluster. An instance's bounds wait for its cells, and a cell for any model that it lacks."""

    def __init__(self, client: "Client", models: Models) -> None:
        from distributed import as_completed

        self._client = client
        self._models = models
        self._running = as_completed(loop=client.loop)
        self._purpose: dict[str, tuple[Work, _Purpose]] = {}
        self._trained: dict[tuple[Work, str], dict[Path, bytes]] = defaultdict(dict)

    def complete(self, works: list[Work]) -> Iterator[None]:
        """Pauses after each cell and each instance's bounds."""
        for work in works:
            for cell in work.missing_cells():
                self._submit_cell(work, cell)
            self._submit_bounds(work)
            if work.lacks_total_bound():
                self._submit(work, None, jobs.run_total_bound, work.case.instance, work.terms)
        for future in self._running:
            work, about = self._purpose.pop(future.key)
            result, failure = self._outcome(future)
            if isinstance(about, Lack):
                self._end_the_wait(about, result, failure)
                continue
            if isinstance(about, tuple):
                if not failure and "lacks" in result and self._wait_for_a_model(work, about, result):
                    continue
                self._keep_cell(work, about, {"error": failure} if failure else result)
            elif failure:
                work.bounding_error = failure
            elif about is None:
                work.keep_total_bound(result)
            else:
                work.keep_bounds(about, result)
            yield

    def _outcome(self, future: "Future") -> tuple[Any, str | None]:
        """The result, or else why there is none."""
        try:
            return future.result(), None
        except BoundError:
            raise
        except Exception as error:
            if future.cancelled() or self._client.status != "running":
                raise InputError("The scheduler went away. Finished cells are stored: run the study again.") from None
            return None, f"The worker failed: {type(error).__name__}: {error}"
        finally:
            future.release()

    def _submit(self, work: Work, about: _Purpose, job: Callable[..., object], *arguments: object) -> None:
        self._running.add(future := self._client.submit(job, code.this_build(), *arguments, pure=False))
        self._purpose[future.key] = work, about

    def _submit_cell(self, work: Work, cell: Cell) -> None:
        trained = list(self._trained[work, _name(cell)].values())
        self._submit(work, cell, jobs.run_cell, work.case.instance, *cell, work.plan.method_time_limit, trained)

    def _submit_bounds(self, work: Work) -> None:
        if wanted := work.missing_bounds():
            self._submit(work, wanted, jobs.run_bounds, wanted, work.terms.settings)

    def _keep_cell(self, work: Work, cell: Cell, record: Fields) -> None:
        work.keep_cell(*cell, record)
        self._submit_bounds(work)

    def _wait_for_a_model(self, work: Work, cell: Cell, record: Fields) -> bool:
        """Returns False if the cell has had that model already, so that its error stands."""
        lack = self._models.lack_of(work.case.problem.name, record)
        if lack.path in self._trained[work, _name(cell)]:
            return False
        lack.waiting.append((work, cell))
        if len(lack.waiting) > 1:
            return True
        if content := self._models.stored(lack):
            self._run_again(lack, content)
        else:
            LOG.warning("Training %s for %s, as %s.", lack.learner, work.case.labels["instance"], lack.path)
            self._submit(work, lack, jobs.run_training, work.case.instance, lack.learner, work.plan.episodes)
        return True

    def _end_the_wait(self, lack: Lack, content: bytes, failure: str | None) -> None:
        if not failure:
            self._models.keep(lack, content)
            self._run_again(lack, content)
        while lack.waiting:
            self._keep_cell(*lack.waiting.pop(), {"error": f"No {lack.learner} model could be trained. {failure}"})

    def _run_again(self, lack: Lack, content: bytes) -> None:
        while lack.waiting:
            work, cell = lack.waiting.pop()
            self._trained[work, _name(cell)][lack.path] = content
            self._submit_cell(work, cell)


def _name(cell: Cell) -> str:
    method, seed = cell
    return f"{method.spec} {seed}"
