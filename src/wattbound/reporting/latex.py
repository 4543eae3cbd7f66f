"""A summary as a LaTeX table that fits one column of a paper. It needs only the booktabs package."""

import math
import re
from collections.abc import Sequence
from itertools import groupby

from wattbound.core.schema import Fields

_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " ", "\r": " "}
_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_ESCAPES |= {character: f"\\{character}" for character in "&%$#_{}"}
# A long name may break after one of these, or else after so many characters.
_BREAKS = re.compile(r"[^+\-@,/_:=. ]{1,14}[+\-@,/_:=. ]*|[+\-@,/_:=. ]+")
_PREFIXES = ("", "k", "M", "G", "T", "P")


def latex(summary: Sequence[Fields]) -> str:
    lines = [
        r"% Gap: how far above the best possible that serves no worse. The true mean is in the interval, and $\pm$ is",
        r"% half the 95% confidence interval of its upper end.",
        r"{\footnotesize\setlength{\tabcolsep}{2.5pt}%",
        r"\begin{tabular}{@{}p{0.33\columnwidth}rrrr@{}}",
        r"\toprule",
    ]
    for index, (_, group) in enumerate(groupby(summary, key=lambda row: (row.get("problem"), row.get("unit")))):
        lines += [r"\midrule"] * (index > 0) + _block(list(group))
    lines.append(r"\bottomrule")
    if any(row["online"] is False for row in summary):
        lines.append(r"\multicolumn{5}{@{}l}{$^\dagger$ Offline: it knows the future.} \\")
    return "\n".join([*lines, r"\end{tabular}}", ""])


def _block(rows: list[Fields]) -> list[str]:
    """The rows of one problem, under headers of their own."""
    timed = any(row["mean_lateness_s"] is not None for row in rows)
    late, late_name = ("mean_lateness_s", "lateness (s)") if timed else ("mean_service", "service")
    if not timed and not any(row[late] for row in rows):
        late, late_name = "", ""
    (objective_scale, *objective), (late_scale, *lateness) = (
        _scaled(name, [row.get(field) for row in rows])
        for name, field in ((rows[0].get("unit") or "objective", "mean_objective"), (late_name, late))
    )
    headers = [("Method", ""), objective, lateness, ("Gap", r"(\%)"), (r"$\pm$", "")]
    lines = [" & ".join(line) + r" \\" for line in zip(*headers, strict=True)]
    for setting, group in groupby(rows, key=lambda row: row.get("setting")):
        own = list(group)
        title = _text(setting or own[0].get("problem", ""))
        title = rf"\raggedright\emph{{{title}}} ($n = {max(row['instances'] for row in own)}$)"
        lines += [r"\midrule", r"\multicolumn{5}{@{}p{0.95\columnwidth}@{}}{" + title + r"} \\"]
        for row in own:
            name = r"\raggedright " + _text(row["label"]) + (r"$^\dagger$" if row["online"] is False else "")
            low, high, half = (_number(row[field], 0.01) for field in ("mean_gap_min", "mean_gap_max", "gap_ci95"))
            cells = [
                name,
                _number(row["mean_objective"], objective_scale),
                _number(row.get(late), late_scale) if late else "",
            ]
            lines.append(" & ".join([*cells, low if low == high else f"{low}--{high}", half]) + r" \\")
    return lines


def _scaled(name: str, values: list[float | None]) -> tuple[float, str, str]:
    """A power of 1,000 to divide a column by, and the two lines of its header."""
    known = sorted(value for value in values if value)
    power = min(max(int(math.log10(known[len(known) // 2]) // 3), 0), len(_PREFIXES) - 1) if known else 0
    what, _, unit = name.rstrip(")").partition(" (")
    if unit in ("J", "s", "gCO2"):
        if unit == "s" and power:
            return 3600, what.capitalize(), "(h)"
        unit = _PREFIXES[power] + unit
    else:
        unit = " ".join(filter(None, [f"$10^{{{3 * power}}}$" if power else "", _text(unit[:8])]))
    return 1000.0**power, _text(what.split(" ")[-1].capitalize()), f"({unit})" if unit else ""


def _number(value: float | None, scale: float) -> str:
    """Three significant figures, and at most two decimals."""
    if value is None:
        return "--"
    if (size := abs(value / scale)) >= 1e5:
        return f"{value / scale:.0e}".replace("e+0", "e").replace("e+", "e")
    return "0" if size == 0 else f"{value / scale:.{min(max(2 - math.floor(math.log10(size)), 0), 2)}f}"


def _text(text: object) -> str:
    return r"\allowbreak{}".join(part.translate(str.maketrans(_ESCAPES)) for part in _BREAKS.findall(str(text)))
