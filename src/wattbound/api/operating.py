"""An operator's own log."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wattbound.core.errors import InputError
from wattbound.core.files import FilePath

if TYPE_CHECKING:
    from wattbound.auditing.result import Audit


def audit(
    log: FilePath,
    *,
    hardware: FilePath | None = None,
    start: object = None,
    end: object = None,
    timezone: str | None = None,
    columns: str | None = None,
    nodes: int | None = None,
    cores_per_node: int | None = None,
    gpus_per_node: int | None = None,
    whole_nodes: bool = False,
    started_at_submit: bool = False,
    down: FilePath | None = None,
    timeout: float | Sequence[float] = (),
    price: FilePath | float | None = None,
    price_unit: str | None = None,
    price_column: str | None = None,
    carbon: FilePath | float | None = None,
    carbon_unit: str | None = None,
    carbon_column: str | None = None,
    signal_start: object = None,
    time_column: str | None = None,
    fill_gaps: str | None = None,
    surcharge: float = 0,
    shift: str | float | Sequence[str | float] = (),
    shed: str | float | None = None,
    notice: str | float | Sequence[str | float] = (),
    meter: FilePath | None = None,
    meter_columns: str | None = None,
    meter_start: object = None,
    meter_base: float | None = None,
    time_limit: float = 60,
    effort: float | None = None,
    threads: int | None = None,
) -> "Audit":
    """What switching nodes off, packing, slowing or moving jobs would have saved, and what users would pay.

    Args:
        log: The output of `sacct`, a PBS accounting log, a table of jobs, or SWF.
        hardware: A site file. With none, no watts are assumed.
        start: The period's start (`--from`): a date, or seconds on the log's clock.
        end: The period's end (`--to`).
        timezone: The zone of times that name none, such as "Europe/Berlin". By default, UTC.
        columns: The fields of a log with no header, or pairs THEIR_NAME=OUR_NAME.
        nodes: The size of a cluster that has no partitions in a site file.
        cores_per_node: The cores of a node, where the site file does not say.
        gpus_per_node: The same for its GPUs.
        whole_nodes: Whether every job counts as filling its nodes.
        started_at_submit: Whether a job with no start, wait or end began at its submit time.
        down: The output of `sacctmgr show event`.
        timeout: The time-outs to try, in minutes. By default, 0, 5, 15, 30, 60 and 240.
        price: A table of time and price, or one price per kWh.
        price_unit: Such as "EUR/MWh", where the table's header does not say.
        price_column: The table's column of prices, where it has several.
        carbon: A table of time and carbon intensity, or one figure in gCO2 per kWh.
        carbon_unit: Such as "kg/kWh", where it is not grams and the header does not say.
        carbon_column: The table's column of intensities, where it has several.
        signal_start: The date in those tables that stands for the period's start. Of several, each table takes the
            first that it covers.
        time_column: Those tables' column of times, where it is not clear.
        fill_gaps: What stands in where they have gaps: the "previous" value, or the "mean" of the others.
        surcharge: Fees per kWh, which are added to the price.
        shift: Lengths of time, in seconds or like "6h". For each, what putting jobs off by so long could save is
            bounded.
        shed: The length of an event in which load is to be shed, like "3h".
        notice: The lengths of notice to try for it. By default, none, 2 hours and 6 hours.
        meter: A table of time and the cluster's watts, which the audit is checked against or fitted to.
        meter_columns: Its columns and their units, as in "t=time (ms),power=kW".
        meter_start: The date at which its times begin, if they are plain numbers.
        meter_base: The watts on that meter that are not the nodes'.
        time_limit: Wall seconds for all the bounds of `shift`.
        effort: Limits their work instead, to about so many seconds of one core. The result is then repeatable.
        threads: How many cores they use. By default, all.
    """
    from wattbound.auditing.meter import MeterOptions
    from wattbound.auditing.request import TIMEOUT_MINUTES, Request, run_audit
    from wattbound.auditing.timeline import Scope
    from wattbound.instances.public import located
    from wattbound.instances.readers.dates import zone_of
    from wattbound.instances.readers.signals import fill_of, sources, starts_of
    from wattbound.running.limits import settings_of

    if meter is None and (meter_columns, meter_start, meter_base) != (None, None, None):
        raise InputError("--meter-columns, --meter-start and --meter-base describe --meter. Give it too.")
    if meter_base is not None and not 0 <= meter_base < 1e12:
        raise InputError(f"--meter-base must be watts, 0 or more, not {meter_base}.")
    failures = None if down is None else Path(down)
    return run_audit(
        Request(
            log=Path(located(log)),
            hardware=None if hardware is None else Path(hardware),
            scope=Scope((start, end), zone_of(timezone), failures, started_at_submit, whole_nodes),
            columns=columns,
            nodes=nodes,
            cores_per_node=cores_per_node,
            gpus_per_node=gpus_per_node,
            timeouts=(timeout if isinstance(timeout, Sequence) else [timeout]) or TIMEOUT_MINUTES,
            signals=sources(
                (located(price), price_unit, price_column), (located(carbon), carbon_unit, carbon_column), time_column
            ),
            fill_gaps=fill_of(fill_gaps),
            surcharge=surcharge,
            signal_starts=starts_of(signal_start),
            shifts=[shift] if isinstance(shift, str | int | float) else shift,
            shed=shed,
            notices=[notice] if isinstance(notice, str | int | float) else notice,
            meter=None if meter is None else MeterOptions(Path(meter), meter_columns, meter_start, meter_base),
            settings=settings_of(time_limit, None, threads, effort=effort),
        )
    )
