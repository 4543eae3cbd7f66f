"""Like is compared with like: the instance and the service limit that a solution is measured against."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Generic, Literal

from wattbound.core.errors import InputError, unknown
from wattbound.core.ledger import Ledger
from wattbound.core.oracle_run import OracleRun
from wattbound.core.problem import Problem
from wattbound.core.schema import MAX_TICK, InstanceT, SolutionT, fingerprint
from wattbound.core.settings import Settings
from wattbound.core.warm_starts import WarmStarts
from wattbound.running.compiling import prepare
from wattbound.running.limits import service_limit_of
from wattbound.running.methods import Outcome, find_method, run_method

Match = Literal["items", "total"]
MATCHES: tuple[Match, ...] = ("items", "total")


@dataclass(frozen=True)
class Target(Generic[InstanceT, SolutionT]):
    """The solutions of `instance` within `limit`.

    They may stand for those that serve no worse than a `reference`. If that took a new instance, it `is_matched`.
    `label` names the reference, where a user needs to be told what it was, and `outcome` is then that method's run.
    """

    instance: InstanceT
    limit: float
    reference: SolutionT | None = None
    is_matched: bool = False
    label: str | None = None
    outcome: Outcome[SolutionT] | None = None


def parse_match(name: str) -> Match:
    for match in MATCHES:
        if name.lower() == match:
            return match
    raise unknown("--match", name, MATCHES)


def effective_match(problem: Problem[InstanceT, SolutionT], match: Match) -> Match:
    """A problem with no items to tell apart is matched by its total."""
    return match if problem.rules.match else "total"


def target_of(
    problem: Problem[InstanceT, SolutionT], instance: InstanceT, outcome: Outcome[SolutionT], match: Match
) -> Target[InstanceT, SolutionT]:
    """The solutions that serve no worse than this valid one."""
    assert outcome.solution is not None and outcome.service is not None
    if match == "total" or problem.rules.match is None or outcome.service == 0:
        return Target(instance, outcome.service, outcome.solution)
    try:
        return Target(problem.rules.match(instance, outcome.solution), 0, outcome.solution, is_matched=True)
    except InputError:
        raise InputError(
            f"it ends past the last tick that an instance can hold, {MAX_TICK:,}. Use --match total."
        ) from None


def common_target(
    problem: Problem[InstanceT, SolutionT], instance: InstanceT, service_limit: float | None
) -> Target[InstanceT, SolutionT]:
    """The solutions within the limit that was given or, if none was, within the problem's own."""
    if service_limit is not None or (name := problem.measures.default_match) is None:
        return Target(instance, service_limit_of(problem, service_limit))
    # The method's seconds must not include any compiling.
    prepare([(problem, instance)])
    outcome = run_method(problem, instance, find_method(problem, name), seed=0)
    return replace(target_of(problem, instance, outcome, "items"), label=name, outcome=outcome)


class Ledgers(Generic[InstanceT, SolutionT]):
    """One ledger for each distinct instance among some targets, each with its oracle. Those share warm starts."""

    def __init__(
        self,
        problem: Problem[InstanceT, SolutionT],
        targets: Iterable[Target[InstanceT, SolutionT]],
        settings: Settings,
    ) -> None:
        alike = defaultdict(list)
        warm_starts = WarmStarts()
        for target in targets:
            alike[fingerprint(target.instance)].append(target)
        self._oracles = {
            name: OracleRun(Ledger(problem, group[0].instance, [one.limit for one in group]), settings, warm_starts)
            for name, group in alike.items()
        }

    def __getitem__(self, target: Target[InstanceT, SolutionT]) -> Ledger[InstanceT, SolutionT]:
        return self.oracle(target).ledger

    def oracle(self, target: Target[InstanceT, SolutionT]) -> OracleRun[InstanceT, SolutionT]:
        return self._oracles[fingerprint(target.instance)]

    def oracles(self) -> list[OracleRun[InstanceT, SolutionT]]:
        return list(self._oracles.values())
