"""The rows of the levers other than time-outs; see docs/operators.md."""

from dataclasses import dataclass, field
from typing import TypedDict

from wattbound.auditing.findings import AuditRow
from wattbound.auditing.policies import Policy


class _LeverRow(TypedDict):
    partition: str
    placement: str
    policy: str
    timeout_minutes: None


class ShiftRow(_LeverRow):
    """The least `objective` if jobs may end up to `shift_s` later."""

    shift_s: int
    objective: str
    unit: str
    baseline: float
    best: float
    lower_bound: float
    saving_min: float
    saving_max: float
    online_saving: float | None
    online_mean_wait_s: float | None
    includes_packing: bool
    includes_levels: bool
    unfinished: bool
    negative_prices_as_zero: bool


class LevelRow(_LeverRow):
    """Every job at one `level`, against the top one. The savings are with the recommended time-outs."""

    level: str
    kwh: float
    saving: float
    kwh_saved: float
    money_saved: float | None
    kg_co2_saved: float | None
    run_time_added: float
    mean_wait_added_s: float


class ShedRow(_LeverRow):
    """The shares of the load, and the kW, that can be shed for `shed_s`, at so much notice."""

    shed_s: int
    notice_s: int
    events: int
    shed_median: float
    shed_p10: float
    shed_median_kw: float
    shed_p10_kw: float
    shed_median_with_timeouts: float
    shed_p10_with_timeouts: float
    shed_median_with_timeouts_kw: float
    shed_p10_with_timeouts_kw: float
    jobs_held: float


@dataclass
class Levers:
    """Each list is empty if its lever does not apply, or was not asked for."""

    packed: list[AuditRow] = field(default_factory=list)
    packed_policies: list[Policy] = field(default_factory=list)
    levels: list[LevelRow] = field(default_factory=list)
    shed: list[ShedRow] = field(default_factory=list)
    shifts: list[ShiftRow] = field(default_factory=list)
