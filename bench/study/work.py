"""One instance of a study: its cells and its bounds, as far as they are known."""

from dataclasses import replace
from statistics import fmean
from typing import cast

from wattbound.bench.study import code
from wattbound.bench.study.jobs import Wanted
from wattbound.bench.study.plan import Case, Plan, Portable
from wattbound.bench.study.store import DAMAGE, Store, folder_of, key
from wattbound.bench.study.stored_bounds import StoredBounds
from wattbound.core.ledger import Ledger
from wattbound.core.schema import Answer, Document, Fields
from wattbound.running.gaps import Comparison, Contest, Entry, GapRow, Terms
from wattbound.running.matching import common_target
from wattbound.running.methods import Outcome

_PROVENANCE = ("version", "code", "libraries", "hardware")

Cell = tuple[Portable, int]


class Work:
    def __init__(self, case: Case, plan: Plan, store: Store, stored: StoredBounds, terms: Terms) -> None:
        self.case = case
        self.plan = plan
        self._store = store
        self._stored = stored
        self.terms = terms
        self.name = folder_of(case.instance)
        self.bounding_error: str | None = None
        self._common = common_target(case.problem, case.instance, plan.service_limit)
        self._wanted = {(method.spec, seed): method for seed in case.seeds for method in case.methods}
        self._cells: dict[tuple[str, int], tuple[Fields, Outcome[Answer]]] = {}
        for (spec, seed), method in self._wanted.items():
            for record in store.versions("cells", self.name, key(method.identity, seed)):
                # A failure may have been the machine's, so it is tried again.
                if _is_current(record) and (outcome := self._outcome(record)).feasible:
                    self._cells[spec, seed] = record, outcome

    @property
    def stored_cells(self) -> int:
        return len(self._cells)

    def missing_cells(self) -> list[Cell]:
        return [(method, seed) for (spec, seed), method in self._wanted.items() if (spec, seed) not in self._cells]

    def keep_cell(self, method: Portable, seed: int, record: Fields) -> None:
        self._store.put("cells", self.name, key(method.identity, seed), key(record.get("reads"))[:8], record)
        self._cells[method.spec, seed] = record, self._outcome(record)

    def missing_bounds(self) -> list[Wanted]:
        """A limit is done once it has been bounded at least as hard as the plan asks, or its answer is known."""
        if self.missing_cells() or self.bounding_error:
            return []
        wanted = []
        contest = self._contest()
        name = self._search_name(contest)
        for oracle in contest.ledgers.oracles():
            ledger = oracle.ledger
            done = self._stored.restore(ledger, name)
            if limits := [
                limit
                for limit in ledger.limits
                if limit not in done and oracle.needs_proof(limit) and not self._is_proved(ledger, limit)
            ]:
                starts = {id(found): found.solution for limit in limits if (found := ledger.closest(limit))}
                wanted.append(Wanted(ledger.instance, limits, list(starts.values())))
        return wanted

    def _search_name(self, contest: Contest[Document, Answer]) -> str:
        """Timed searches are shared. One under an effort serves only the same task, so that a result is repeatable."""
        settings = self.terms.settings
        if not settings.by_effort:
            return code.this_build()
        solutions = [entry.outcome.solution for entry in contest.entries]
        starts = [solution and solution.model_dump_json(exclude={"meta"}) for solution in solutions]
        terms = [settings.effort, settings.gap, settings.certify, contest.match, self.plan.service_limit]
        return key(code.this_build(), self.name, terms, starts)

    def _is_proved(self, ledger: Ledger[Document, Answer], limit: float) -> bool:
        return ledger.settled(limit) and ledger.certified(limit) is not None and not self.terms.settings.certify

    def stored_total_bound(self) -> float | None:
        records = self._store.versions("bounds", self.name, self._total_key())
        return next((bound for record in records if isinstance(bound := record.get("total_bound"), float)), None)

    def lacks_total_bound(self) -> bool:
        return self.terms.lateness_price is not None and self.stored_total_bound() is None

    def keep_total_bound(self, record: Fields) -> None:
        self._store.put("bounds", self.name, self._total_key(), "total", record)

    def _total_key(self) -> str:
        settings = self.terms.settings
        return key(code.this_build(), self.terms.lateness_price, settings.seconds, settings.by_effort)

    def keep_bounds(self, wanted: list[Wanted], records: list[Fields]) -> None:
        name = self._search_name(self._contest())
        for one, record in zip(wanted, records, strict=True):
            suffix = key(one.limits, record["time_limit"], record["gap"], record["certify"])[:16]
            self._store.put("bounds", folder_of(one.instance), name, suffix, record)

    def comparison(self) -> Comparison[Document, Answer]:
        contest = self._contest()
        name = self._search_name(contest)
        for oracle in contest.ledgers.oracles():
            self._stored.restore(oracle.ledger, name)
        contest.total_bound = self.stored_total_bound()
        found = contest.comparison(str(self.case.labels["instance"]))
        for index, entry in enumerate(found.entries):
            row = found.rows[index]
            record = self._cells[entry.name, entry.seed][0]
            labels = {
                **self.case.labels,
                "label": self.plan.label_of(entry.name),
                "seed": entry.seed,
                "instance_sha256": self.name,
            }
            provenance = {name: record.get(name) for name in _PROVENANCE}
            error = {"error": row["error"] or self.bounding_error}
            found.rows[index] = cast(GapRow, {**row, **labels, **provenance, **error})
        if self.plan.baseline is not None:
            self._add_savings(found.rows)
        return found

    def _add_savings(self, rows: list[GapRow]) -> None:
        """Over the baseline's mean objective on this instance."""
        costs = [row["objective"] for row in rows if row["method"] == self.plan.baseline and row["objective"]]
        for row in rows:
            row["saving"] = 1 - row["objective"] / fmean(costs) if costs and row["objective"] is not None else None

    def _shown(self) -> list[tuple[str, int]]:
        return [at for at in self._wanted if not (self.case.by_default and self._cells[at][0].get("does_not_apply"))]

    def _contest(self) -> Contest[Document, Answer]:
        cells = [(spec, seed, *self._cells[spec, seed]) for spec, seed in self._shown()]
        entries = [Entry(spec, record.get("online"), outcome, seed) for spec, seed, record, outcome in cells]
        return Contest(self.case.problem, self.case.instance, entries, self._common, self.terms)

    def _outcome(self, record: Fields) -> Outcome[Answer]:
        if "error" in record:
            return Outcome(violations=[record["error"]])
        try:
            solution = self.case.problem.formats.solution.parse(record["solution"], "stored")
            score = self.case.problem.rules.evaluate(self.case.instance, solution)
            outcome = Outcome(**vars(score), solution=solution, seconds=float(record["seconds"]))
            return replace(outcome, details={**record["details"], **score.details})
        except DAMAGE:
            return Outcome(violations=["The stored cell is damaged."])


def _is_current(record: Fields) -> bool:
    """Whether every file of the user's that the cell read is still as it was."""
    reads = record.get("reads")
    return isinstance(reads, dict) and all(code.file_hash(path) == known for path, known in reads.items())
