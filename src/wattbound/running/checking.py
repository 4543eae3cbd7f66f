"""Recomputing the bound that a certificate claims."""

from wattbound.core.errors import InvalidAnswer
from wattbound.core.problem import Problem
from wattbound.core.results import CERTIFICATE, Bound
from wattbound.core.schema import Fields, InstanceT, SolutionT, fingerprint
from wattbound.running.matching import target_of
from wattbound.running.methods import judge, summarise

# A claim may be above the recomputed bound by this share, as another machine's arithmetic can differ in its last
# digits. What is reported is always the recomputed bound.
_CLAIM_TOLERANCE = 1e-9


def is_certificate(data: Fields) -> bool:
    return "instance_sha256" in data or "lower_bound" in data


def check_certificate(problem: Problem[InstanceT, SolutionT], instance: InstanceT, data: Fields, origin: str) -> Bound:
    certificates = problem.oracle.certificates
    if data.get("problem") != problem.name:
        raise InvalidAnswer(f"{origin}: this certificate is not for a {problem.name} instance.")
    certificate = certificates.kind.parse(data, origin)
    if certificate.instance_sha256 != fingerprint(instance):
        raise InvalidAnswer(f"{origin}: this certificate is for another instance. Make one with `bound --certificate`.")
    if certificate.matched_to is not None:
        matched = judge(problem, instance, certificate.matched_to, f"{origin}: matched_to")
        if not matched.feasible:
            raise InvalidAnswer(f"{origin}: matched_to: invalid solution: {summarise(matched.violations)}.")
        instance = target_of(problem, instance, matched, "items").instance
    try:
        proved = certificates.value(instance, certificate)
    except InvalidAnswer as error:
        raise InvalidAnswer(f"{origin}: {error}.") from None
    if not certificate.lower_bound <= proved + _CLAIM_TOLERANCE * abs(proved):
        raise InvalidAnswer(f"{origin}: claims {certificate.lower_bound:,.6f}, but its numbers prove {proved:,.6f}.")
    return Bound(proved, certificate.service_limit, lambda: certificate, CERTIFICATE).shaved()
