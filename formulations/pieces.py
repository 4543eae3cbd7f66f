"""Working on the pieces of a long instance side by side: on threads, or on a Dask cluster."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from wattbound.core.errors import InputError
from wattbound.core.extras import require_extra
from wattbound.core.oracle_run import OracleRun
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.core.threads import THREAD_NAME
from wattbound.core.timing import Clock, now, within

PieceT = TypeVar("PieceT")
ResultT = TypeVar("ResultT")


def on_pieces(
    oracle: OracleRun[InstanceT, SolutionT],
    work: Callable[[PieceT, float, Clock], ResultT],
    pieces: Sequence[PieceT],
    seconds: float,
) -> list[ResultT]:
    """`work(piece, its seconds, its clock)` for each piece. The time that a piece leaves goes to those after it."""
    if (address := oracle.settings.scheduler) is None:
        return on_threads(oracle, work, pieces, seconds)
    end = now() + seconds
    with _cluster(oracle, address) as (cluster, workers), ThreadPoolExecutor(workers, THREAD_NAME) as pool:

        def on_the_cluster(index: int) -> ResultT:
            allowed = _seconds_for_one(end, len(pieces) - index, workers)
            return cluster.submit(_remotely, work, pieces[index], allowed).result()

        return list(pool.map(on_the_cluster, range(len(pieces))))


def on_threads(
    oracle: OracleRun[InstanceT, SolutionT],
    work: Callable[[PieceT, float, Clock], ResultT],
    pieces: Sequence[PieceT],
    seconds: float,
) -> list[ResultT]:
    """As `on_pieces`, for work that must stay in this process."""
    end = now() + seconds
    outer = oracle.clock(seconds)
    waiting = iter(range(len(pieces)))
    results: dict[int, ResultT] = {}

    def take_pieces() -> None:
        for index in waiting:
            allowed = _seconds_for_one(end, len(pieces) - index, oracle.threads)
            results[index] = work(pieces[index], allowed, within(allowed, outer))

    oracle.together(*[take_pieces] * min(oracle.threads, len(pieces)))
    return [results[index] for index in range(len(pieces))]


def _seconds_for_one(end: float, pieces_left: int, workers: int) -> float:
    return max(end - now(), 0) / math.ceil(pieces_left / workers)


def _remotely(work: Callable[[PieceT, float, Clock], ResultT], piece: PieceT, seconds: float) -> ResultT:
    return work(piece, seconds, within(seconds))


@contextmanager
def _cluster(oracle: OracleRun[InstanceT, SolutionT], address: str) -> Iterator[tuple[Executor, int]]:
    """A cluster whose workers have compiled the oracle, and the number of their threads."""
    require_extra("cluster")
    from distributed import Client

    try:
        client = Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: cannot reach {address} ({error}). Is it running?") from None
    with client:
        if not (workers := sum(client.nthreads().values())):
            raise InputError(f"--scheduler: {address} has no workers. Start some.")
        client.run(_get_ready, oracle.problem.oracle.rehearsals(oracle.instance))
        yield client.get_executor(pure=False), workers


def _get_ready(rehearsals: Sequence[Callable[[], None]]) -> None:
    for rehearsal in rehearsals:
        rehearsal()
