"""The searches that a study has stored. Many cases may share an instance, so each file is read and scored once."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wattbound.bench.study.store import DAMAGE, Store, folder_of, read_record
from wattbound.core.ledger import Found, Ledger, scored
from wattbound.core.results import CERTIFICATE, Bound
from wattbound.core.schema import Answer, Document, Fields
from wattbound.core.settings import Settings
from wattbound.core.stopping import StoppingRule

Books = Ledger[Document, Answer]


class _Search(NamedTuple):
    """It is `thorough` if it went on for as long as a new one would."""

    solutions: list[Found[Answer]]
    bounds: list[Bound]
    thorough: bool


class StoredBounds:
    def __init__(self, store: Store, wanted: Settings) -> None:
        self._store, self._wanted = store, wanted
        self._searches: dict[tuple[Path, int], _Search | None] = {}

    def restore(self, ledger: Books, name: str) -> set[float]:
        """Book what is stored under this name, and return the limits that had time enough."""
        done = set[float]()
        for path in self._store.paths("bounds", folder_of(ledger.instance), name):
            if (version := (path, path.stat().st_mtime_ns)) not in self._searches:
                self._searches[version] = self._read(path, ledger)
            if search := self._searches[version]:
                for found in search.solutions:
                    ledger.admit(found)
                for bound in search.bounds:
                    ledger.book(bound)
                done.update(bound.service_limit for bound in search.bounds if search.thorough)
        return done

    def _read(self, path: Path, ledger: Books) -> _Search | None:
        if (record := read_record(path)) is None:
            return None
        try:
            solutions = [ledger.problem.formats.solution.parse(one, "stored") for one in record["solutions"]]
            bounds = [bound for stored in record["bounds"] for bound in _bounds(ledger, stored)]
            thorough = self._is_thorough(record)
        except DAMAGE:
            return None
        return _Search([scored(ledger.problem, ledger.instance, one) for one in solutions], bounds, thorough)

    def _is_thorough(self, record: Fields) -> bool:
        wanted, gap = self._wanted, record["gap"]
        as_tight = gap == wanted.gap or gap == 0 or (wanted.gap is not None and (gap or StoppingRule.gap) <= wanted.gap)
        return bool(record["time_limit"] >= wanted.seconds and as_tight and record["certify"] >= wanted.certify)


def _bounds(ledger: Books, stored: Fields) -> Iterator[Bound]:
    limit = _infinite(stored["service_limit"])
    yield Bound(_infinite(stored["lower_bound"]), limit, proved_by=stored["proved_by"])
    if stored["certificate"]:
        certificate = ledger.problem.oracle.certificates.kind.parse(stored["certificate"], "stored")
        yield Bound(certificate.lower_bound, limit, lambda: certificate, CERTIFICATE)


def _infinite(value: float | None) -> float:
    return math.inf if value is None else value
