"""The Dask cluster that a study runs on."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wattbound.core.errors import LOG, InputError
from wattbound.core.extras import require_extra
from wattbound.core.settings import cores

if TYPE_CHECKING:
    from distributed import Client, LocalCluster


@dataclass(frozen=True)
class Cluster:
    """An existing `scheduler`, or else a local cluster, by default with one worker for every two cores."""

    scheduler: str | None = None
    workers: int | None = None
    dashboard: bool = False


@contextmanager
def connect(cluster: Cluster) -> Iterator["Client"]:
    require_extra("cluster")
    from distributed import Client

    with ExitStack() as stack:
        try:
            client = Client(
                cluster.scheduler or stack.enter_context(local_cluster(cluster)), timeout=20, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler: cannot reach {cluster.scheduler} ({error}). Is it running?") from None
        yield stack.enter_context(client)


def local_cluster(cluster: Cluster) -> "LocalCluster":
    """Anyone who can reach a Dask port can run code through it, so all of them are on loopback."""
    from dask.system import CPU_COUNT
    from distributed import LocalCluster

    local = LocalCluster(
        n_workers=cluster.workers or max(min(cores(), CPU_COUNT) // 2, 1),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": cluster.dashboard},
        silence_logs=logging.CRITICAL,
    )
    if cluster.dashboard:
        LOG.warning("The dashboard is at %s", local.dashboard_link)
    return local
