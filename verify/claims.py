"""Checks the claims of a folder of proofs, or a single file; see "What the verifier does" in docs/checking.md."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Optional

from . import files, problems
from .documents import NO_LIMIT, Document, Proof, fingerprint
from .exact import double_below
from .guards import Rejected, quote, require, within
from .schema import Default, Length, read

TOLERANCE = Fraction(1, 10**9)
# JSON has no infinity, so a gap beyond this is null.
LARGEST_RATIO = 10**308
# Claims that share an instance stand together, so a few instances are enough to keep.
CACHED_INSTANCES = 4


@dataclass(frozen=True)
class Reference:
    file: str
    sha256: str


@dataclass(frozen=True)
class References:
    instance: Reference
    solution: Reference
    certificate: Annotated[Optional[Reference], Default(None)]


@dataclass(frozen=True)
class Claim:
    instance: str
    method: str
    seed: Annotated[Optional[int], Default(None)]
    match: Literal["items", "total"]
    objective: Fraction
    service: int
    certified_bound: Optional[Fraction]
    gap_max: Optional[Fraction]
    files: References


@dataclass(frozen=True)
class Claims:
    format: Literal[1]
    claims: Annotated[Sequence[Claim], Length(1)]


class Row(NamedTuple):
    """What has been confirmed, all worked out afresh. A figure that does not apply is None.

    A bound covers the solutions within `service_limit`, where None is no limit, on the instance as it was given or as
    it was `matched_to` a solution. It is `infeasible` if there are none.
    """

    instance: str
    method: Optional[str] = None
    objective: Optional[Fraction] = None
    service: Optional[int] = None
    certified_bound: Optional[Fraction] = None
    gap_max: Optional[Fraction] = None
    match: Optional[str] = None
    instance_sha256: str = ""
    service_limit: Optional[int] = None
    matched_to: Optional[str] = None
    infeasible: bool = False


class Given(NamedTuple):
    """An instance as it was given, and its fingerprint."""

    instance: Document
    sha256: str


class Folder:
    """A folder of proofs."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._given = lru_cache(maxsize=CACHED_INSTANCES)(self._read_instance)
        self._bounds: dict[tuple[Optional[Reference], ...], Optional[Fraction]] = {}
        with within("claims.json"):
            content = files.read_bytes(files.inside(path, "claims.json"))
            self.claims = read(Claims, files.parse(content, "claims.json")).claims

    def check(self, claim: Claim) -> Row:
        """The row of a claim that holds."""
        with within(f"instance {quote(claim.files.instance.file)}"):
            given = self._given(claim.files.instance)
        with within(f"solution {quote(claim.files.solution.file)}"):
            scored = problems.read_solution(given.instance, self._content(claim.files.solution))
        objective, service = scored.score
        require(claim.service == service, f"the solution's service is {service}, not {claim.service}")
        close = abs(claim.objective - objective) <= TOLERANCE * objective
        require(close, f"the solution's objective is {float(objective)}, not {float(claim.objective)}")
        if claim.files.certificate is None:
            require(claim.certified_bound is None and claim.gap_max is None, "a bound or a gap needs a certificate")
            return Row(claim.instance, claim.method, objective, service, instance_sha256=given.sha256)

        with within(f"certificate {quote(claim.files.certificate.file)}"):
            certificate = _read_certificate(given, self._content(claim.files.certificate))
            matched = claim.match == "items" and problems.PROBLEMS[given.instance.problem].matched is not None
            bound = self._bound(claim, certificate, given, scored, matched)
        if bound is None or bound > objective:
            raise Rejected("the solution costs less than the bound, so the verifier itself is wrong. Please report it")
        _check_gap(claim)
        row = Row(claim.instance, claim.method, objective, service, bound, _gap(objective, bound), claim.match)
        return _scoped(row, given, certificate, "this row's solution" if matched else None)

    def _bound(
        self, claim: Claim, certificate: Proof, given: Given, scored: problems.Scored, matched: bool
    ) -> Optional[Fraction]:
        require(claim.certified_bound == certificate.lower_bound, "its lower_bound is not the claim's certified_bound")
        if not matched:
            problems.require_covered(certificate, scored.score.service)
        key = (claim.files.instance, claim.files.certificate, claim.files.solution if matched else None)
        if key not in self._bounds:
            self._bounds[key] = problems.value(given.instance, certificate, scored if matched else None)
        _check_lower_bound(certificate, self._bounds[key])
        return self._bounds[key]

    def _read_instance(self, reference: Reference) -> Given:
        return _read_instance(self._content(reference))

    def _content(self, reference: Reference) -> object:
        content = files.read_bytes(files.inside(self._path, reference.file))
        require(hashlib.sha256(content).hexdigest() == reference.sha256, "its SHA-256 is not that in the claim")
        return files.parse(content, reference.file)


def check_file(instance_path: Path, path: Path) -> tuple[Row, Optional[Proof]]:
    """The row of one solution or certificate that holds, and the certificate if it is one."""
    with within(quote(str(instance_path))):
        given = _read_instance(files.parse(files.read_bytes(instance_path), instance_path.name))
    with within(quote(str(path))):
        content = files.parse(files.read_bytes(path), path.name)
        if not (isinstance(content, dict) and "instance_sha256" in content):
            objective, service = problems.read_solution(given.instance, content).score
            return Row(str(instance_path), objective=objective, service=service, instance_sha256=given.sha256), None
        certificate = _read_certificate(given, content)
        bound = problems.value_alone(given.instance, certificate)
        _check_lower_bound(certificate, bound)
    row = Row(str(instance_path), certified_bound=bound, infeasible=bound is None)
    matched_to = None if certificate.matched_to is None else "the solution in the certificate"
    return _scoped(row, given, certificate, matched_to), certificate


def _scoped(row: Row, given: Given, certificate: Proof, matched_to: Optional[str]) -> Row:
    limit = None if certificate.limit == NO_LIMIT else certificate.limit
    return row._replace(instance_sha256=given.sha256, service_limit=limit, matched_to=matched_to)


def _read_instance(content: object) -> Given:
    instance = problems.read_instance(content)
    return Given(instance, fingerprint(instance))


def _read_certificate(given: Given, content: object) -> Proof:
    certificate = problems.read_certificate(given.instance, content)
    require(certificate.instance_sha256 == given.sha256, "it is for another instance: the fingerprints differ")
    return certificate


def _check_lower_bound(certificate: Proof, bound: Optional[Fraction]) -> None:
    if bound is not None and certificate.lower_bound > bound:
        raise Rejected(f"it claims {float(certificate.lower_bound)}, but its duals prove only {double_below(bound)}")


def _check_gap(claim: Claim) -> None:
    gap = None if claim.certified_bound is None else _gap(claim.objective, claim.certified_bound)
    if gap is None or claim.gap_max is None:
        follows = gap is None and claim.gap_max is None
    else:
        follows = abs(claim.gap_max - gap) <= TOLERANCE * (1 + gap)
    require(follows, "gap_max does not follow from the objective and certified_bound")


def _gap(objective: Fraction, bound: Fraction) -> Optional[Fraction]:
    """The objective over the bound, less 1. It is None if the bound says nothing."""
    if objective == bound == 0:
        return Fraction(0)
    if bound <= 0 or objective > bound * LARGEST_RATIO:
        return None
    return objective / bound - 1
