"""An operator's own log."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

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
    shift: str | float | Sequence[str | float] = (),
    time_limit: float = 60,
    threads: int | None = None,
) -> "Audit":
    """What switching idle nodes off would have saved, in kWh, money and CO2, and what it costs in waiting.

    Args:
        log: The output of `sacct`, a PBS accounting log, a table of jobs, or SWF.
        hardware: A site file. With none, no watts are assumed.
        start: The period's start (`--from`): a date, or seconds on the log's clock.
        end: The period's end (`--to`).
        timezone: The zone of times that name none, such as "Europe/Berlin". By default, UTC.
        columns: The fields of a log with no header, or pairs THEIR_NAME=OUR_NAME.
        nodes: The size of a cluster that has no partitions in a site file.
        cores_per_node: Turns a log's processors into whole nodes.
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
        shift: Lengths of time, in seconds or like "6h". For each, what putting jobs off by so long could save is
            bounded.
        time_limit: Wall seconds for all those bounds.
        threads: How many cores they use. By default, all.
    """
    from wattbound.auditing.result import TIMEOUT_MINUTES, Request, run_audit
    from wattbound.instances.public import located
    from wattbound.instances.readers.signals import fill_of, sources, starts_of
    from wattbound.running.limits import settings_of

    return run_audit(
        Request(
            log=Path(located(log)),
            hardware=None if hardware is None else Path(hardware),
            bounds=(start, end),
            timezone=timezone,
            columns=columns,
            nodes=nodes,
            cores_per_node=cores_per_node,
            down=None if down is None else Path(down),
            timeouts=(timeout if isinstance(timeout, Sequence) else [timeout]) or TIMEOUT_MINUTES,
            signals=sources(
                (located(price), price_unit, price_column), (located(carbon), carbon_unit, carbon_column), time_column
            ),
            fill_gaps=fill_of(fill_gaps),
            started_at_submit=started_at_submit,
            signal_starts=starts_of(signal_start),
            shifts=[shift] if isinstance(shift, str | int | float) else shift,
            settings=settings_of(time_limit, None, threads),
        )
    )
