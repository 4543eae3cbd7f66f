"""Statistics over a gap table. The unit is the instance, or the window of a log: seeds on one are averaged first."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from wattbound.reporting.ranking import by_instance, labelled, no_worse, standings
from wattbound.reporting.wording import sentences

_AVERAGED = (
    "objective",
    "service",
    "lateness_s",
    "mean_wait_s",
    "gap_min",
    "gap_max",
    "certified_gap",
    "excess",
    "width",
)
_AVERAGED_IF_PRESENT = ("total", "saving")


def _groups(table: pd.DataFrame) -> list[str]:
    return [name for name in ("problem", "setting") if name in table]


def mean_and_interval(values: pd.Series) -> tuple[float | None, float | None]:
    """The mean, and half the width of its 95% confidence interval by Student's t."""
    known = values.dropna().to_numpy(float)
    half = (
        float(stats.t.ppf(0.975, len(known) - 1) * known.std(ddof=1) / np.sqrt(len(known))) if len(known) > 1 else None
    )
    return float(known.mean()) if len(known) else None, half


def summarise(table: pd.DataFrame) -> list[dict[str, Any]]:
    """One row for each problem, setting and method."""
    keys = [*_groups(table), "method"]
    groups: Iterable[Any] = table.groupby(keys, sort=False)
    rows: list[dict[str, Any]] = [dict(zip(keys, labels, strict=True)) | _means(group) for labels, group in groups]
    if "total" in table:
        settings = list(dict.fromkeys(map(_setting_of, rows)))
        rows.sort(key=lambda row: (settings.index(_setting_of(row)), row["failed"] > 0, row["mean_total"] or 0))
    return rows


def _setting_of(row: dict[str, Any]) -> tuple[object, object]:
    return row.get("problem"), row.get("setting")


def _means(rows: pd.DataFrame) -> dict[str, Any]:
    """Of one method in one setting."""
    averaged = [*_AVERAGED, *(name for name in _AVERAGED_IF_PRESENT if name in rows)]
    means = by_instance(rows, averaged)
    gap, half = mean_and_interval(means.gap_max)
    return {
        "label": labelled(rows).iloc[0],
        "online": next(iter(rows.online.dropna().map(bool)), None),
        "unit": max(rows.unit, key=len) if "unit" in rows else None,
        "instances": len(means),
        "failed": int(rows.error.notna().sum()),
        **{f"mean_{name.removeprefix('mean_')}": mean_and_interval(means[name])[0] for name in averaged},
        "gap_ci95": half,
        **({"saving_ci95": mean_and_interval(means.saving)[1]} if "saving" in means else {}),
        "worst_gap_max": None if gap is None else float(rows.gap_max.astype(float).max()),
        "most_past_horizon": float(rows.share_past_horizon.fillna(0).max()) if "share_past_horizon" in rows else None,
        "conditions": " ".join(sentences(rows.conditions)) if "conditions" in rows else "",
    }


def paired(table: pd.DataFrame) -> list[dict[str, Any]]:
    """For each two methods, on the instances that both solved: what the first saves, and at what service.

    A win is an instance on which the first is better in the objective, the service, the lateness or the wait, and
    worse in none. Where each is better in something, that is a trade-off. With a price of lateness, the total alone
    decides.
    """
    rows = []
    for labels, group in table.groupby(_groups(table), sort=False):
        means = standings(group)
        timed = "lateness_s" in group and group.lateness_s.notna().any()
        waits = "mean_wait_s" in group and group.mean_wait_s.notna().any()
        for first, second in combinations(means.index.unique(level=0), 2):
            a, b = means.loc[first].align(means.loc[second], join="inner")
            saving, half = mean_and_interval(1 - a.objective / b.objective.where(b.objective > 0))
            ahead, behind = no_worse(a, b), no_worse(b, a)
            rows.append(
                dict(zip(_groups(table), labels, strict=True))
                | {"method": first, "against": second, "instances": len(a), "mean_saving": saving, "saving_ci95": half}
                | {"wins": int((ahead & ~behind).sum()), "losses": int((behind & ~ahead).sum())}
                | {"ties": int((ahead & behind).sum()), "trade_offs": int((~ahead & ~behind).sum())}
                | {"mean_service_difference": mean_and_interval(a.service - b.service)[0]}
                | {"mean_lateness_difference_s": mean_and_interval(a.lateness_s - b.lateness_s)[0] if timed else None}
                | {"mean_wait_difference_s": mean_and_interval(a.mean_wait_s - b.mean_wait_s)[0] if waits else None}
            )
    return rows
