"""Running a study: send what is not stored yet to the cluster, and store each result as it comes back."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from wattbound.bench.gap import Comparison, Entry, comparison_from
from wattbound.bench.methods import Outcome
from wattbound.bench.study import jobs
from wattbound.bench.study.plan import Case, Plan, Portable
from wattbound.bench.study.store import Store, key
from wattbound.core.errors import LOG, BoundError, InputError
from wattbound.core.extras import require_extra
from wattbound.core.ledger import Ledger
from wattbound.core.problem import Bound
from wattbound.core.progress import progress
from wattbound.core.schema import fingerprint

_PROVENANCE = ("version", "libraries", "hardware")


@dataclass(frozen=True)
class Cluster:
    """An existing `scheduler`, or else a local cluster, by default with one worker for every two cores."""

    scheduler: str | None = None
    workers: int | None = None
    dashboard: bool = False


@dataclass
class _Work:
    """One instance's cells and bounds, as far as they are known."""

    case: Case
    plan: Plan
    store: Store
    cells: dict[tuple[str, int], dict[str, Any]] = field(default_factory=dict)
    bounding_error: str | None = None

    def __post_init__(self) -> None:
        self.name = fingerprint(self.case.instance)[:32]
        self.limit = (
            self.case.problem.default_service_limit if self.plan.service_limit is None else self.plan.service_limit
        )
        self.wanted = {(m.spec, seed): m for seed in self.case.seeds for m in self.case.methods}
        for (spec, seed), method in self.wanted.items():
            # A failure may have been the machine's, so it is tried again.
            if (record := self.store.get("cells", self.name, key(method.identity, seed))) and "error" not in record:
                self.cells[spec, seed] = record

    def missing_cells(self) -> list[tuple[Portable, int]]:
        return [(method, seed) for (spec, seed), method in self.wanted.items() if (spec, seed) not in self.cells]

    def keep_cell(self, method: Portable, seed: int, record: dict[str, Any]) -> None:
        self.store.put("cells", self.name, key(method.identity, seed), record)
        self.cells[method.spec, seed] = record

    def limits(self) -> set[float]:
        return {self.limit, *(cell["service"] for cell in self.cells.values() if "error" not in cell)}

    def missing_limits(self) -> list[float]:
        """A limit is done once it has been bounded for at least the plan's time, or its optimum is proved."""
        if self.missing_cells() or self.bounding_error:
            return []
        records = [r for r in self.store.all("bounds", self.name) if r["time_limit"] >= self.plan.time_limit]
        missing = self.limits() - {_infinite(limit) for record in records for limit, _ in record["bounds"]}
        ledger = self.ledger() if missing else None
        return sorted(limit for limit in missing if ledger and not ledger.settled(limit))

    def ledger(self) -> Ledger[Any, Any]:
        """Stored solutions are evaluated again, and audited against the stored bounds."""
        problem, records = self.case.problem, self.store.all("bounds", self.name)
        ledger = Ledger(problem, self.case.instance, self.limits(), 0)
        for solution in [*self.solutions(), *(s for record in records for s in record["solutions"])]:
            ledger.offer(problem.solution.model_validate(solution))
        for limit, value in (bound for record in records for bound in record["bounds"]):
            ledger.prove(Bound(_infinite(value), _infinite(limit)))
        return ledger

    def solutions(self) -> list[dict[str, Any]]:
        return [cell["solution"] for cell in self.cells.values() if "error" not in cell]

    def comparison(self) -> Comparison:
        case = self.case
        cells = {
            at: self.cells[at] for at in self.wanted if not (case.by_default and self.cells[at].get("does_not_apply"))
        }
        entries = [Entry(spec, cell.get("online"), self._outcome(cell)) for (spec, _), cell in cells.items()]
        found = comparison_from(self.ledger(), case.labels["instance"], entries, self.limit, 0)
        for row, ((_, seed), cell) in zip(found.rows, cells.items(), strict=True):
            row |= (
                case.labels
                | {"seed": seed, "instance_sha256": self.name}
                | {name: cell.get(name) for name in _PROVENANCE}
            )
            row["error"] = row["error"] or self.bounding_error
        return found

    def _outcome(self, cell: dict[str, Any]) -> Outcome:
        if "error" in cell:
            return Outcome(violations=[cell["error"]])
        solution = self.case.problem.solution.model_validate(cell["solution"])
        return Outcome(
            cell["objective"], cell["service"], cell["breakdown"], (), cell["details"], solution, cell["seconds"]
        )


def _infinite(value: float | None) -> float:
    return math.inf if value is None else value


def run_study(plan: Plan, cases: Sequence[Case], store: Store, cluster: Cluster) -> list[Comparison]:
    works = [_Work(case, plan, store) for case in cases]
    stored, missing = sum(len(work.cells) for work in works), sum(len(work.missing_cells()) for work in works)
    LOG.warning("%d cells are stored, and %d are to run.", stored, missing)
    if missing or any(work.missing_limits() for work in works):
        with _client(cluster) as client, progress(plan.name, missing + len(works)) as update:
            for done, _ in enumerate(_complete(client, works), start=1):
                update(done, "")
    return [work.comparison() for work in works]


def _complete(client: Any, works: list[_Work]) -> Iterator[None]:
    """An instance's bounds wait for its cells, whose service they need. Pauses after each result is stored."""
    from distributed import as_completed

    running, purpose = as_completed(loop=client.loop), {}

    def submit(work: _Work, about: Any, job: Any, *arguments: Any) -> None:
        running.add(future := client.submit(job, work.case.problem, work.case.instance, *arguments, pure=False))
        purpose[future.key] = work, about

    def submit_bounds(work: _Work) -> None:
        if limits := work.missing_limits():
            submit(work, limits, jobs.run_bounds, limits, work.plan.time_limit, work.solutions())

    for work in works:
        for cell in work.missing_cells():
            submit(work, cell, jobs.run_cell, *cell)
        submit_bounds(work)
    for future in running:
        work, about = purpose.pop(future.key)
        try:
            record = future.result()
        except BoundError:
            raise
        except Exception as error:
            if future.cancelled() or client.status != "running":
                raise InputError("The scheduler went away. Finished cells are stored: run the study again.") from None
            record = {"error": f"The worker failed: {type(error).__name__}: {error}"}
        future.release()
        if isinstance(about, tuple):
            work.keep_cell(about[0], about[1], record)
            submit_bounds(work)
        elif "error" in record:
            work.bounding_error = record["error"]
        else:
            work.store.put("bounds", work.name, key(record["bounds"], record["time_limit"]), record)
        yield


@contextmanager
def _client(cluster: Cluster) -> Iterator[Any]:
    require_extra("cluster")
    from distributed import Client

    with ExitStack() as stack:
        try:
            client = Client(
                cluster.scheduler or stack.enter_context(local_cluster(cluster)), timeout=20, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler: cannot reach {cluster.scheduler} ({error}). Is it running?") from None
        yield stack.enter_context(client)


def local_cluster(cluster: Cluster) -> Any:
    """Anyone who can reach a Dask port can run code through it, so all of them are on loopback."""
    from distributed import LocalCluster

    local = LocalCluster(
        n_workers=cluster.workers or max((os.cpu_count() or 2) // 2, 1),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": cluster.dashboard},
        silence_logs=logging.CRITICAL,
    )
    if cluster.dashboard:
        LOG.warning("The dashboard is at %s", local.dashboard_link)
    return local
