"""One instance of a study: its cells and its bounds, as far as they are known."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from wattbound.bench.study import code
from wattbound.bench.study.jobs import Wanted
from wattbound.bench.study.plan import Case, Plan, Portable
from wattbound.bench.study.store import Store, key
from wattbound.core.errors import InputError
from wattbound.core.ledger import Ledger
from wattbound.core.results import CERTIFICATE, Bound
from wattbound.core.schema import Answer, Document, Fields, fingerprint
from wattbound.core.settings import DEFAULT_GAP
from wattbound.running.gaps import Comparison, Contest, Entry, GapRow, Terms
from wattbound.running.matching import common_target
from wattbound.running.methods import Outcome

_PROVENANCE = ("version", "code", "libraries", "hardware")
# What a stored file that was changed by hand, or by a failing disk, may raise when it is used.
_DAMAGE = (InputError, LookupError, TypeError, ValueError)

Cell = tuple[Portable, int]


class Work:
    def __init__(self, case: Case, plan: Plan, store: Store, terms: Terms) -> None:
        self.case, self.plan, self._store, self.terms = case, plan, store, terms
        self.name = _folder_of(case.instance)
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
        for ledger in self._contest().ledgers.all():
            done = self._restore(ledger)
            if limits := [
                limit
                for limit in ledger.limits
                if limit not in done and ledger.needs_proof(limit) and not self._is_proved(ledger, limit)
            ]:
                starts = {id(found): found.solution for limit in limits if (found := ledger.closest(limit))}
                wanted.append(Wanted(ledger.instance, limits, list(starts.values())))
        return wanted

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
        return key(code.own_code(), self.terms.lateness_price, self.plan.time_limit)

    def keep_bounds(self, wanted: list[Wanted], records: list[Fields]) -> None:
        for one, record in zip(wanted, records, strict=True):
            suffix = key(one.limits, record["time_limit"], record["gap"], record["certify"])[:16]
            self._store.put("bounds", _folder_of(one.instance), code.own_code(), suffix, record)

    def comparison(self) -> Comparison[Document, Answer]:
        contest = self._contest()
        for ledger in contest.ledgers.all():
            self._restore(ledger)
        contest.total_bound = self.stored_total_bound()
        found = contest.comparison(str(self.case.labels["instance"]))
        for index, entry in enumerate(found.entries):
            row, record = found.rows[index], self._cells[entry.name, entry.seed][0]
            labels = {
                **self.case.labels,
                "label": self.plan.label_of(entry.name),
                "seed": entry.seed,
                "instance_sha256": self.name,
            }
            provenance = {name: record.get(name) for name in _PROVENANCE}
            error = {"error": row["error"] or self.bounding_error}
            found.rows[index] = cast(GapRow, {**row, **labels, **provenance, **error})
        return found

    def _shown(self) -> list[tuple[str, int]]:
        return [at for at in self._wanted if not (self.case.by_default and self._cells[at][0].get("does_not_apply"))]

    def _contest(self) -> Contest[Document, Answer]:
        cells = [(spec, seed, *self._cells[spec, seed]) for spec, seed in self._shown()]
        entries = [Entry(spec, record.get("online"), outcome, seed) for spec, seed, record, outcome in cells]
        return Contest(self.case.problem, self.case.instance, entries, self._common, self.terms)

    def _restore(self, ledger: Ledger[Document, Answer]) -> set[float]:
        """Book what this code has stored, and return the limits that had time enough. Solutions are scored again."""
        done = set[float]()
        for record in self._store.versions("bounds", _folder_of(ledger.instance), code.own_code()):
            try:
                solutions = [self.case.problem.formats.solution.parse(s, "stored") for s in record["solutions"]]
                bounds = [bound for stored in record["bounds"] for bound in self._bounds(stored)]
                long_enough = self._is_thorough(record)
            except _DAMAGE:
                continue
            for solution in solutions:
                ledger.offer(solution)
            for bound in bounds:
                ledger.book(bound)
            done.update(bound.service_limit for bound in bounds if long_enough)
        return done

    def _bounds(self, stored: Fields) -> Iterator[Bound]:
        limit = _infinite(stored["service_limit"])
        yield Bound(_infinite(stored["lower_bound"]), limit, proved_by=stored["proved_by"])
        if stored["certificate"]:
            certificate = self.case.problem.oracle.certificates.kind.parse(stored["certificate"], "stored")
            yield Bound(certificate.lower_bound, limit, lambda: certificate, CERTIFICATE)

    def _is_thorough(self, record: Fields) -> bool:
        """Whether a stored search went on for as long as this one would."""
        wanted, gap = self.terms.settings, record["gap"]
        as_tight = gap == wanted.gap or gap == 0 or (wanted.gap is not None and (gap or DEFAULT_GAP) <= wanted.gap)
        return bool(record["time_limit"] >= wanted.seconds and as_tight and record["certify"] >= wanted.certify)

    def _outcome(self, record: Fields) -> Outcome[Answer]:
        if "error" in record:
            return Outcome(violations=[record["error"]])
        try:
            solution = self.case.problem.formats.solution.parse(record["solution"], "stored")
            score = self.case.problem.rules.evaluate(self.case.instance, solution)
            outcome = Outcome(**vars(score), solution=solution, seconds=float(record["seconds"]))
            return replace(outcome, details={**record["details"], **score.details})
        except _DAMAGE:
            return Outcome(violations=["The stored cell is damaged."])


def _folder_of(instance: Document) -> str:
    return fingerprint(instance)[:32]


def _is_current(record: Fields) -> bool:
    """Whether every file of the user's that the cell read is still as it was."""
    reads = record.get("reads")
    return isinstance(reads, dict) and all(code.file_hash(path) == known for path, known in reads.items())


def _infinite(value: float | None) -> float:
    return math.inf if value is None else value
