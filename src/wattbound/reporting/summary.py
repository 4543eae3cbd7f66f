"""Statistics over a gap table. The unit is the instance: a method's seeds on one instance are averaged first."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from wattbound.reporting.ranking import by_instance, no_worse, standings
from wattbound.reporting.wording import figure, percent

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " ", "\r": " "}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}


def _groups(table: pd.DataFrame) -> list[str]:
    return [name for name in ("problem", "setting") if name in table]


def _mean(values: pd.Series) -> tuple[float | None, float | None]:
    """The mean, and half the width of its 95% confidence interval by Student's t."""
    known = values.dropna().to_numpy(float)
    half = (
        float(stats.t.ppf(0.975, len(known) - 1) * known.std(ddof=1) / np.sqrt(len(known))) if len(known) > 1 else None
    )
    return float(known.mean()) if len(known) else None, half


def summarise(table: pd.DataFrame) -> list[dict[str, Any]]:
    """One row for each problem, setting and method."""
    rows = []
    for labels, group in table.groupby([*_groups(table), "method"], sort=False):
        means = by_instance(group, ["gap_min", "gap_max", "excess", "objective", "service", "lateness_s"])
        mean, half = _mean(means.gap_max)
        rows.append(
            dict(zip([*_groups(table), "method"], labels, strict=True))
            | {
                "instances": len(means),
                "failed": int(group.error.notna().sum()),
                "mean_objective": _mean(means.objective)[0],
                "mean_service": _mean(means.service)[0],
                "mean_lateness_s": _mean(means.lateness_s)[0],
            }
            | {"mean_gap_min": _mean(means.gap_min)[0], "mean_gap_max": mean, "gap_ci95": half}
            | {"worst_gap_max": None if mean is None else float(group.gap_max.astype(float).max())}
            | {"mean_excess": _mean(means.excess)[0]}
        )
    return rows


def paired(table: pd.DataFrame) -> list[dict[str, Any]]:
    """For each two methods, on the instances that both solved: what the first saves, and at what service.

    A win is an instance on which the first is better in the objective, the service or the lateness, and worse in none.
    Where each is better in something, that is a trade-off.
    """
    rows = []
    for labels, group in table.groupby(_groups(table), sort=False):
        means, timed = standings(group), "lateness_s" in group and group.lateness_s.notna().any()
        for first, second in combinations(means.index.unique(level=0), 2):
            a, b = means.loc[first].align(means.loc[second], join="inner")
            saving, half = _mean(1 - a.objective / b.objective.where(b.objective > 0))
            ahead, behind = no_worse(a, b), no_worse(b, a)
            rows.append(
                dict(zip(_groups(table), labels, strict=True))
                | {"method": first, "against": second, "instances": len(a), "mean_saving": saving, "saving_ci95": half}
                | {"wins": int((ahead & ~behind).sum()), "losses": int((behind & ~ahead).sum())}
                | {"ties": int((ahead & behind).sum()), "trade_offs": int((~ahead & ~behind).sum())}
                | {"mean_service_difference": _mean(a.service - b.service)[0]}
                | {"mean_lateness_difference_s": _mean(a.lateness_s - b.lateness_s)[0] if timed else None}
            )
    return rows


def latex(summary: list[dict[str, Any]]) -> str:
    """A `tabular` that needs only the booktabs package."""
    lines = [r"\begin{tabular}{lllrrrrr}", r"\toprule"]
    lines += [
        r"Problem & Setting & Method & $n$ & Service & Gap, at least & Gap, at most (95\% CI) & Worst \\",
        r"\midrule",
    ]
    for row in summary:
        cells = [
            row.get("problem", ""),
            row.get("setting", ""),
            row["method"],
            row["instances"],
            figure(row["mean_service"]),
        ]
        cells += [percent(row[name]) for name in ("mean_gap_min", "mean_gap_max", "worst_gap_max")]
        escaped = [str(cell).translate(str.maketrans(_LATEX)) for cell in cells]
        if row["gap_ci95"] is not None:
            escaped[-2] += r" $\pm$ " + percent(row["gap_ci95"]).replace("%", r"\%")
        lines.append(" & ".join(escaped) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
