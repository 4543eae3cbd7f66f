"""Working on the pieces of a long instance side by side: on threads, or on a Dask cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from wattbound.core.errors import InputError
from wattbound.core.extras import require_extra
from wattbound.core.ledger import Clock, Ledger, within
from wattbound.core.schema import InstanceT, SolutionT

PieceT = TypeVar("PieceT")
ResultT = TypeVar("ResultT")


def on_pieces(
    ledger: Ledger[InstanceT, SolutionT],
    work: Callable[[PieceT, float, Clock], ResultT],
    pieces: Sequence[PieceT],
    seconds: float,
) -> list[ResultT]:
    """`work(piece, its seconds, its clock)` for each piece. The time that a piece leaves goes to those after it."""
    end, results, outer = time.monotonic() + seconds, list[ResultT](), ledger.clock(seconds)
    with _workers(ledger) as (pool, count, remote):

        def timed(index: int) -> ResultT:
            own = max(end - time.monotonic(), 0) / -(-(len(pieces) - index) // count)
            if remote is None:
                return work(pieces[index], own, within(own, outer))
            return remote.submit(_remotely, work, pieces[index], own).result()

        results += pool.map(timed, range(len(pieces)))
    return results


def _remotely(work: Callable[[PieceT, float, Clock], ResultT], piece: PieceT, seconds: float) -> ResultT:
    return work(piece, seconds, within(seconds))


@contextmanager
def _workers(ledger: Ledger[InstanceT, SolutionT]) -> Iterator[tuple[Executor, int, Executor | None]]:
    """Threads, their number, and the cluster to which they hand their work, if there is one."""
    if (address := ledger.settings.scheduler) is None:
        with ThreadPoolExecutor(ledger.threads, "oracle") as pool:
            yield pool, ledger.threads, None
        return
    require_extra("cluster")
    from distributed import Client

    try:
        client = Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: cannot reach {address} ({error}). Is it running?") from None
    with client:
        if not (count := sum(client.nthreads().values())):
            raise InputError(f"--scheduler: {address} has no workers. Start some.")
        client.run(_get_ready, ledger.problem.oracle.rehearsals.load())
        with ThreadPoolExecutor(count, "oracle") as pool:
            yield pool, count, client.get_executor(pure=False)


def _get_ready(rehearsals: Sequence[Callable[[], None]]) -> None:
    for rehearsal in rehearsals:
        rehearsal()
