"""Compiling an oracle's kernels before its clock starts, on all cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from wattbound.core.errors import LOG
from wattbound.core.problem import AnyProblem
from wattbound.core.progress import progress
from wattbound.core.schema import Document
from wattbound.core.settings import cores
from wattbound.formulations.solvers.child import ChildDied, in_child

_ready: set[Callable[[], None]] = set()


@progress("Getting the oracle ready")
def prepare(searches: Iterable[tuple[AnyProblem, Document]]) -> None:
    """Compile what the searches of these instances need.

    Numba compiles on one core at a time, so child processes fill its cache, from which this one then loads.
    """
    from wattbound.core.kernel import NotCached, cached_only, can_cache

    cold = []
    needed = (one for problem, instance in searches for one in problem.oracle.rehearsals(instance))
    for rehearsal in dict.fromkeys(needed):
        try:
            if rehearsal not in _ready:
                with cached_only():
                    rehearsal()
            _ready.add(rehearsal)
        except NotCached:
            cold.append(rehearsal)
    if not cold:
        return
    again = "It is needed only once" if can_cache() else "With no folder to keep the result in, every run needs it"
    LOG.warning("Compiling the oracle. %s, and does not count against the time limit.", again)
    if can_cache() and min(cores(), len(cold)) > 1:
        stopped = False
        with ThreadPoolExecutor(cores()) as pool:
            try:
                list(pool.map(lambda rehearsal: _in_a_child(rehearsal, lambda: stopped), cold))
            finally:
                stopped = True
    for rehearsal in cold:
        rehearsal()
        _ready.add(rehearsal)


def _in_a_child(rehearsal: Callable[[], None], abandoned: Callable[[], bool]) -> None:
    with suppress(ChildDied):
        list(() if abandoned() else in_child(_rehearse, (rehearsal,), abandoned))


def _rehearse(emit: Callable[[object], None], rehearsal: Callable[[], None]) -> None:
    rehearsal()
