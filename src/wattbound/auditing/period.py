"""The runs in a log, and the period in which they show the whole cluster."""

from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError
from wattbound.core.schema import Floats, Ints
from wattbound.instances.cluster.notes import TELLING_SHARE, Notes, counted
from wattbound.instances.readers.accounting import ADVICE
from wattbound.instances.readers.dates import as_date, moment
from wattbound.instances.readers.job_log import JobLog
from wattbound.instances.readers.jobs import reasons

MAX_PERIOD_S = 10**10
# A log that is cut by submission fills up as jobs with this share of the node-time pass through it.
_WARM_UP_SHARE = 0.75
# A log that goes on for less than this share of that warm-up after its last submission was cut by the jobs' ends.
_TAIL_SHARE = 0.25
_DAY_S = 86_400
# Jobs with at most this share of the run time may lack a start.
_NEGLIGIBLE_SHARE = 0.001
_RUNNING = ("RUNNING", "SUSPENDED", "COMPLETING", "R")


@dataclass(frozen=True)
class Period:
    """Seconds on the log's clock, which reads 0 at Unix time `epoch` if that is known."""

    start: int
    end: int
    epoch: float | None
    zone: ZoneInfo

    @property
    def seconds(self) -> int:
        return self.end - self.start

    def within(self, times: Floats | Ints) -> Ints:
        """Times on the log's clock as seconds into the period, and cut off at its limits."""
        return (times.clip(self.start, self.end) - self.start).astype(np.int64)

    def iso(self, second: float) -> str:
        return as_date(second + (self.epoch or 0), self.zone).replace(" ", "T")

    def shown(self, second: float) -> str:
        return f"second {second:,.0f}" if self.epoch is None else as_date(second + self.epoch, self.zone)


def runs_of(log: JobLog, started_at_submit: bool, notes: Notes) -> pd.DataFrame:
    """The jobs that started, in order of submission, with whole seconds. One that is still running ends at infinity."""
    jobs = log.jobs
    unplaced = jobs.start.isna() & (jobs.run_time > 0)
    start = jobs.start.fillna((jobs.end - jobs.run_time).fillna(jobs.submit).where(unplaced))
    if start.isna().all():
        raise InputError(f"{log.origin}: holds no job with a start time. {ADVICE}")
    guessed = unplaced & jobs.end.isna()
    if jobs.run_time[guessed].sum() > _NEGLIGIBLE_SHARE * jobs.run_time.sum() and not started_at_submit:
        raise InputError(
            f"{log.origin}: gives no start, wait or end for {counted(int(guessed.sum()), 'job')}, and the saving "
            "depends on when they ran. Export that too, or name its column as in --columns THEIR_NAME=start. If the "
            "submit times are really the starts, give --started-at-submit."
        )
    if count := int(guessed.sum()):
        notes.assumptions.append(
            f"For {counted(count, 'job')}, the log gives no start, so the submission stands for it."
        )
    # Only a log that records ends can show by a missing one that a job is still running.
    records_ends = log.kind != "SWF" and jobs.end.notna().any()
    may_run = jobs.state.str.upper().isin([*_RUNNING, ""] if records_ends else _RUNNING)
    running = start.notna() & jobs.end.isna() & may_run
    end = jobs.end.fillna(start + jobs.run_time).mask(running, np.inf)
    runs = jobs.assign(start=start.round(), end=end.round(), submit=np.fmin(jobs.submit, start).round())
    left_out = {
        "that never started": int(start.isna().sum()),
        "with no end": int((start.notna() & end.isna()).sum()),
        "that end before they start": int((end < start).sum()),
    }
    dropped = {reason: count for reason, count in (dict(log.dropped) | left_out).items() if count}
    runs = runs[end >= start]
    read = f"The log, {Path(log.origin).name}, has {counted(len(runs), 'run')} of jobs"
    notes.assumptions.append(f"{read}; left out: {reasons(dropped)}." if dropped else f"{read}.")
    if running.any():
        notes.assumptions.append(
            f"Jobs that were still running ({running.sum():,}) hold their nodes to the period's end."
        )
    if runs.empty:
        raise InputError(
            f"{log.origin}: holds no job with an end or a run time. If that column has a name of its own, give "
            f"--columns THEIR_NAME=end or THEIR_NAME=runtime. {ADVICE}"
        )
    return runs.sort_values(["submit", "start", "end", "id"], kind="stable", ignore_index=True)


def choose_period(
    log: JobLog, runs: pd.DataFrame, width: Ints, given: tuple[object, object], zone: ZoneInfo, notes: Notes
) -> Period:
    """An export holds the jobs that began before it, but not those that ran beside them, so its start is left out."""
    last_submit = float(np.fmax(log.jobs.submit.max(), runs.submit.max()))
    ends = runs.end.mask(np.isinf(runs.end), runs.start.clip(lower=last_submit))
    warm_up = _weighted_quantile((ends - runs.submit).to_numpy(), (width * (ends - runs.start)).to_numpy())
    usual = max(float(ends.min()), float(runs.submit.min()) + warm_up), last_submit
    start, end = (
        round(default if option is None else moment(option, name, zone, log.epoch or 0))
        for option, name, default in zip(given, ("--from", "--to"), usual, strict=True)
    )
    period = Period(start, end, log.epoch, zone)
    if not 0 < end - start <= MAX_PERIOD_S:
        cause = (
            "the log is too short to show the whole cluster at any time"
            if given == (None, None)
            else "the period is empty"
        )
        span = f"Its jobs ran from {period.shown(runs.start.min())} to {period.shown(ends.max())}"
        raise InputError(f"{log.origin}: {cause}. {span}. Give --from and --to, within which it has every job.")
    if end <= runs.start.min() or start >= runs.end.max():
        span = f"{period.shown(runs.start.min())} to {period.shown(ends.max())}"
        raise InputError(
            f"{log.origin}: its jobs ran from {span}, which is outside the period. Change --from and --to."
        )
    telling_s = TELLING_SHARE * period.seconds
    if given[0] is None:
        notes.assumptions.append(
            f"The period starts at {period.shown(start)}, after the log's first jobs. Before then, the log may lack "
            "jobs that ran beside them, and the cluster would seem idler than it was."
        )
    elif start < usual[0]:
        (notes.warnings if usual[0] - start > telling_s else notes.assumptions).append(
            f"Before {period.shown(usual[0])}, the log may lack jobs, and the saving would be overstated. "
            "That does not apply if you exported every job that ran since the period began."
        )
    if period.seconds < _DAY_S:
        notes.warnings.append("The period is under a day long, which says little about the cluster. Export more.")
    _warn_of_a_short_tail(period, runs, last_submit, warm_up, notes)
    return period


def _warn_of_a_short_tail(period: Period, runs: pd.DataFrame, last_submit: float, warm_up: float, notes: Notes) -> None:
    last_end = float(runs.end.max())
    if period.end > last_submit:
        is_telling = period.end - last_submit > TELLING_SHARE * period.seconds
        (notes.warnings if is_telling else notes.assumptions).append(
            f"No job was submitted after {period.shown(last_submit)}. If the log simply stops there, the saving is "
            "overstated."
        )
    if last_end - last_submit < _TAIL_SHARE * warm_up and period.end > last_end - warm_up:
        when = f" after {period.shown(last_end - warm_up)}" if last_end - warm_up > period.start else ""
        notes.warnings.append(
            f"The log seems to lack the jobs that were still running at its end. If so, the cluster seems idler{when} "
            "than it was, and the saving is overstated. "
            "Export running jobs too, or give an earlier --to."
        )


def _weighted_quantile(values: Floats, weights: Floats) -> float:
    if not weights.sum() > 0:
        return 0.0
    return float(np.quantile(values, _WARM_UP_SHARE, weights=weights, method="inverted_cdf"))
