"""The prices and carbon intensities that apply to each pool."""

from zoneinfo import ZoneInfo

from wattbound.core.errors import InputError
from wattbound.instances.cluster.pools import Pool
from wattbound.instances.readers.signals import Signal, Source, read_signal
from wattbound.instances.readers.site import Site

Signals = dict[str | None, Signal]


def read_signals(source: Source, site: Site, zone: ZoneInfo) -> Signals:
    """By the column that a partition names. The one under None is for all other nodes."""
    columns = dict.fromkeys(partition.columns.get(source.kind) for partition in site.partitions) or {None: None}
    signals = {column: read_signal(source._replace(column=column or source.column), zone) for column in columns}
    if None not in signals and source.column:
        signals[None] = read_signal(source, zone)
    if len({signal.unit for signal in signals.values()}) > 1:
        raise InputError(f"{source.given}: the partitions' columns are in different units. Convert them to one.")
    return signals


def signal_for(signals: Signals, pool: Pool) -> Signal:
    kind = next(iter(signals.values())).kind
    if pool.columns.get(kind) not in signals:
        raise InputError(f'The site file names no {kind}_column for the nodes of "{pool.label}". Give --{kind}-column.')
    return signals[pool.columns.get(kind)]
