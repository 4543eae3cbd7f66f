"""Statistics over a gap table. The unit is the instance, or the window of a log: seeds on one are averaged first."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from wattbound.reporting.ranking import by_instance, labelled, no_worse, standings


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
    rows: list[dict[str, Any]] = []
    for labels, group in table.groupby([*_groups(table), "method"], sort=False):
        means = by_instance(
            group,
            [
                "gap_min",
                "gap_max",
                "excess",
                "objective",
                "service",
                "lateness_s",
                "mean_wait_s",
                "certified_gap",
                "total",
            ],
        )
        mean, half = mean_and_interval(means.gap_max)
        rows.append(
            dict(zip([*_groups(table), "method"], labels, strict=True))
            | {
                "label": labelled(group).iloc[0],
                "online": next(iter(group.online.dropna().map(bool)), None),
                "unit": max(group.unit, key=len) if "unit" in group else None,
                "instances": len(means),
                "failed": int(group.error.notna().sum()),
                "mean_objective": mean_and_interval(means.objective)[0],
                "mean_service": mean_and_interval(means.service)[0],
                "mean_lateness_s": mean_and_interval(means.lateness_s)[0],
                "mean_wait_s": mean_and_interval(means.mean_wait_s)[0],
            }
            | {"mean_gap_min": mean_and_interval(means.gap_min)[0], "mean_gap_max": mean, "gap_ci95": half}
            | {"worst_gap_max": None if mean is None else float(group.gap_max.astype(float).max())}
            | ({"mean_total": mean_and_interval(means.total)[0]} if "total" in group else {})
            | {"mean_certified_gap": mean_and_interval(means.certified_gap)[0]}
            | {"mean_excess": mean_and_interval(means.excess)[0]}
        )
    if "total" in table:
        settings = list(dict.fromkeys((row.get("problem"), row.get("setting")) for row in rows))
        rows.sort(
            key=lambda row: (
                settings.index((row.get("problem"), row.get("setting"))),
                row["failed"] > 0,
                row["mean_total"] or 0,
            )
        )
    return rows


def paired(table: pd.DataFrame) -> list[dict[str, Any]]:
    """For each two methods, on the instances that both solved: what the first saves, and at what service.

    A win is an instance on which the first is better in the objective, the service, the lateness or the wait, and
    worse in none. Where each is better in something, that is a trade-off. With a price of lateness, the total alone
    decides.
    """
    rows = []
    for labels, group in table.groupby(_groups(table), sort=False):
        means, timed = standings(group), "lateness_s" in group and group.lateness_s.notna().any()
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
