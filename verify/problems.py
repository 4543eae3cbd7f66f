"""The problems by name, and how to score a solution or value a certificate of any of them. See docs/checking.md.

`score` and `bound` take plain JSON values. Like everything here, they raise `Rejected` for input that is not valid.
"""

from fractions import Fraction
from typing import Any, Callable, NamedTuple, Optional, TypeVar

from . import (
    batch,
    batch_bound,
    batch_score,
    dispatch,
    dispatch_bound,
    dvfs,
    dvfs_bound,
    placement,
    placement_bound,
    priority,
    priority_bound,
    provisioning,
    workflow,
    workflow_bound,
    workflow_score,
)
from .documents import Document, Proof, Score
from .guards import Budget, Rejected, require, within
from .schema import read

__all__ = ["PROBLEMS", "Rejected", "bound", "score"]

D = TypeVar("D", bound=Document)


class Problem(NamedTuple):
    """A problem's three kinds of file, and its functions. Only some problems have matched instances."""

    instance: type[Document]
    solution: type[Document]
    certificate: type[Proof]
    score: Callable[[Any, Any], Score]
    bound: Callable[[Any, Any, Budget], Optional[Fraction]]
    matched: Optional[Callable[[Any, Any], Document]] = None


PROBLEMS = {
    "batch": Problem(
        batch.Instance, batch.Solution, batch.Certificate, batch_score.score, batch_bound.bound, batch_score.matched
    ),
    "dvfs": Problem(dvfs.Instance, dvfs.Solution, dvfs.Certificate, dvfs.score, dvfs_bound.bound, dvfs.matched),
    "provisioning": Problem(
        provisioning.Instance, provisioning.Solution, provisioning.Certificate, provisioning.score, provisioning.bound
    ),
    "dispatch": Problem(
        dispatch.Instance, dispatch.Solution, dispatch.Certificate, dispatch.score, dispatch_bound.bound
    ),
    "placement": Problem(
        placement.Instance,
        placement.Solution,
        placement.Certificate,
        placement.score,
        placement_bound.bound,
        placement.matched,
    ),
    "two-stage": Problem(
        dispatch.TwoStageInstance,
        dispatch.TwoStageSolution,
        dispatch.Certificate,
        dispatch.score_two_stage,
        dispatch_bound.bound,
    ),
    "workflow": Problem(
        workflow.Instance,
        workflow.Solution,
        workflow.Certificate,
        workflow_score.score,
        workflow_bound.bound,
        workflow_score.matched,
    ),
    "priority": Problem(
        priority.Instance, priority.Solution, priority.Certificate, priority.score, priority_bound.bound
    ),
}


class Scored(NamedTuple):
    """A solution that keeps the rules, and its score."""

    solution: Document
    score: Score


def score(instance: object, solution: object) -> Score:
    """The exact objective and the service of a solution."""
    return read_solution(read_instance(instance), solution).score


def bound(instance: object, certificate: object) -> Optional[Fraction]:
    """What a certificate's duals prove at its own limit, or None if they prove that no solution exists.

    The instance is matched to the certificate's `matched_to`, if it has one. Its fingerprint and claim are ignored.
    """
    given = read_instance(instance)
    return value_alone(given, read_certificate(given, certificate))


def read_instance(content: object) -> Document:
    """An instance of whichever problem it names."""
    name = content.get("problem") if isinstance(content, dict) else None
    if not isinstance(name, str) or name not in PROBLEMS:
        raise Rejected(f"it must be an object whose problem is one of {', '.join(PROBLEMS)}")
    return read(PROBLEMS[name].instance, content)


def read_solution(instance: Document, content: object) -> Scored:
    """A solution, checked against the instance and scored."""
    problem = PROBLEMS[instance.problem]
    solution = _read_for(instance, problem.solution, content)
    return Scored(solution, problem.score(instance, solution))


def read_certificate(instance: Document, content: object) -> Proof:
    """A certificate of the instance's problem."""
    return _read_for(instance, PROBLEMS[instance.problem].certificate, content)


def value(instance: Document, certificate: Proof, match: Optional[Scored] = None) -> Optional[Fraction]:
    """The certificate's bound on the instance, or on that matched to a solution. None stands for infinity."""
    problem = PROBLEMS[instance.problem]
    if match is not None and problem.matched is not None:
        instance = problem.matched(instance, match.solution)
    elif match is not None:
        require_covered(certificate, match.score.service)
    proved = problem.bound(instance, certificate, Budget())
    # No solution of any problem costs less than nothing.
    return None if proved is None else max(proved, Fraction(0))


def value_alone(instance: Document, certificate: Proof) -> Optional[Fraction]:
    """The bound of a certificate that is not part of a claim, and so names any solution that it is matched to."""
    if certificate.matched_to is None:
        return value(instance, certificate)
    with within("matched_to"):
        match = read_solution(instance, certificate.matched_to)
    return value(instance, certificate, match)


def require_covered(certificate: Proof, service: int) -> None:
    """Reject a certificate whose bound says nothing of solutions with this service."""
    require(certificate.allows(service), f"its service_limit is below the solution's service of {service}")


def _read_for(instance: Document, kind: type[D], content: object) -> D:
    same_problem = isinstance(content, dict) and content.get("problem") == instance.problem
    require(same_problem, f"it must be an object whose problem is {instance.problem}, like the instance")
    return read(kind, content)
