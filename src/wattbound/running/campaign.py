"""`gap` over several instances. However it ends, what is done is handed in, and what is not has a row that says so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from wattbound.core.errors import LOG, DoesNotApply, NothingToDo
from wattbound.core.methods import USER, Method
from wattbound.core.problem import Problem
from wattbound.core.progress import progress
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.core.training import Part
from wattbound.running.compiling import prepare
from wattbound.running.gaps import NOT_RUN, Comparison, Contest, Entry, Terms, attempt, compare
from wattbound.running.matching import Target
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

    def run(self, seed: int, models: Sequence[Part], terms: Terms) -> Comparison[InstanceT, SolutionT]:
        while self.methods:
            try:
                with progress(f"Running {self.methods[0].name}"):
                    self._ran.append(self._entry(self.methods[0], seed, models))
            except DoesNotApply as reason:
                method = self.methods[0]
                if not self.by_default:
                    self._ran.append(Entry(method.name, method.online, Outcome[SolutionT](violations=[str(reason)])))
                elif not isinstance(reason, NothingToDo):
                    LOG.warning("%s: skipped %s. %s", self.name, method.name, reason)
            del self.methods[0]
        return compare(self.problem, self.instance, self.name, [*self._ran, *self.given], self.common, terms)

    def _entry(self, method: Method[SolutionT], seed: int, models: Sequence[Part]) -> Entry[SolutionT]:
        """The method that sets the common service has run already, and it draws nothing at random."""
        if self.common.outcome and method.name == self.common.label and method.source != USER:
            return Entry(method.name, method.online, self.common.outcome)
        return attempt(self.problem, self.instance, method, seed, models, self.name)

    def unfinished(self, terms: Terms) -> Comparison[InstanceT, SolutionT]:
        """The methods that did run, against their floors alone."""
        left = [Entry(method.name, method.online, Outcome[SolutionT](violations=[NOT_RUN])) for method in self.methods]
        contest = Contest(self.problem, self.instance, [*self._ran, *left, *self.given], self.common, terms)
        return contest.comparison(self.name, interrupted=True)


def run_campaign(
    assignments: Sequence[Assignment[Any, Any]], seed: int, models: Sequence[Part], terms: Terms
) -> Iterator[Comparison[Any, Any]]:
    interrupted = False
    try:
        prepare([(assignment.problem, assignment.instance) for assignment in assignments])
    except KeyboardInterrupt:
        interrupted = True
    for assignment in assignments:
        try:
            comparison = assignment.unfinished(terms) if interrupted else assignment.run(seed, models, terms)
        except KeyboardInterrupt:
            comparison = assignment.unfinished(terms)
        interrupted = comparison.oracle.interrupted
        yield comparison
