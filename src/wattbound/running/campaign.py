"""`gap` over several instances. However it ends, what is done is handed in, and what is not has a row that says so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from wattbound.core.errors import LOG, DoesNotApply
from wattbound.core.methods import Method
from wattbound.core.problem import Problem
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.core.training import Part
from wattbound.running.gaps import NOT_RUN, Comparison, Contest, Entry, attempt, compare
from wattbound.running.matching import Match, Target
from wattbound.running.methods import Outcome


@dataclass
class Assignment(Generic[InstanceT, SolutionT]):
    """One instance, the methods to run on it, and the solutions given. Methods chosen `by_default` may be skipped."""

    problem: Problem[InstanceT, SolutionT]
    instance: InstanceT
    name: str
    methods: list[Method[SolutionT]]
    given: list[Entry[SolutionT]]
    common: Target[InstanceT, SolutionT]
    by_default: bool
    _ran: list[Entry[SolutionT]] = field(default_factory=list)

    def run(self, seed: int, models: Sequence[Part], match: Match, seconds: float) -> Comparison[InstanceT, SolutionT]:
        while self.methods:
            try:
                self._ran.append(attempt(self.problem, self.instance, self.methods[0], seed, models, self.name))
            except DoesNotApply as reason:
                if not self.by_default:
                    raise
                LOG.warning("%s: skipped %s. %s", self.name, self.methods[0].name, reason)
            del self.methods[0]
        return compare(self.problem, self.instance, self.name, [*self._ran, *self.given], self.common, match, seconds)

    def unfinished(self, match: Match) -> Comparison[InstanceT, SolutionT]:
        """The methods that did run, against their floors alone."""
        left = [Entry(method.name, method.online, Outcome[SolutionT](violations=[NOT_RUN])) for method in self.methods]
        contest = Contest(self.problem, self.instance, [*self._ran, *left, *self.given], self.common, match)
        return contest.comparison(self.name, interrupted=True)


def run_campaign(
    assignments: Sequence[Assignment[Any, Any]], seed: int, models: Sequence[Part], match: Match, seconds: float
) -> Iterator[Comparison[Any, Any]]:
    interrupted = False
    for assignment in assignments:
        try:
            comparison = assignment.unfinished(match) if interrupted else assignment.run(seed, models, match, seconds)
        except KeyboardInterrupt:
            comparison = assignment.unfinished(match)
        interrupted = comparison.oracle.interrupted
        yield comparison
