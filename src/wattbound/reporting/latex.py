"""A summary as a LaTeX table that fits one column of a paper. It needs only the booktabs package."""

import math
import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from wattbound.core.schema import Fields
from wattbound.reporting.wording import MEAN_OF_RATIOS, past_the_horizon, sentences, setting_in_words

_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " ", "\r": " "}
_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_ESCAPES |= {character: f"\\{character}" for character in "&%$#_{}"}
# A long name may break after one of these, or else after so many characters.
_BREAKS = re.compile(r"[^+\-@,/_:=. ]{1,14}[+\-@,/_:=. ]*|[+\-@,/_:=. ]+")
_PREFIXES = ("", "k", "M", "G", "T", "P")
_MASSES = ("g", "kg", "t", "kt", "Mt", "Gt")
# The significant figures of a cell, and the most that the objective may have.
_FIGURES, _MOST_FIGURES = 3, 5
# The methods' names take this share of the width beside so many columns, and this much less for each further one.
_NAMES_SHARE = 0.33
_USUAL_COLUMNS = 4
_COLUMN_SHARE = 0.045
_GAP_NOTE = (
    r"The gap is how far a method is above the best possible solution that serves no worse, and its mean over these "
    r"instances lies in the range. $\pm$ is half the 95\% confidence interval of the figure to its left."
)


class _Column(NamedTuple):
    """The two lines of its header, and a cell for each row."""

    title: str
    unit: str
    cells: list[str]


def latex(summary: Sequence[Fields]) -> str:
    groups = [list(group) for _, group in groupby(summary, key=lambda row: (row.get("problem"), row.get("unit")))]
    blocks = [(rows, _columns(rows)) for rows in groups]
    count = max((len(columns) for _, columns in blocks), default=0)
    names_share = _NAMES_SHARE - _COLUMN_SHARE * max(count - _USUAL_COLUMNS, 0)
    size = r"\footnotesize" if count <= _USUAL_COLUMNS else r"\scriptsize"
    lines = [
        "{" + size + r"\setlength{\tabcolsep}{2.5pt}%",
        rf"\begin{{tabular}}{{@{{}}p{{{names_share:.2f}\columnwidth}}{'r' * count}@{{}}}}",
        r"\toprule",
    ]
    for index, (rows, columns) in enumerate(blocks):
        lines += [r"\midrule"] if index else []
        lines += _block(rows, columns, count)
    lines.append(r"\bottomrule")
    said = sentences(row.get("conditions", "") for row in summary)
    said += past_the_horizon(row.get("most_past_horizon") for row in summary)
    if any(row.get("mean_saving") and row["instances"] > 1 for row in summary):
        said.append(MEAN_OF_RATIOS)
    notes = [_GAP_NOTE, *map(_text, said)]
    if any(row["online"] is False for row in summary):
        notes.insert(0, r"$^\dagger$ Offline: it knows the future.")
    lines.append(_across(" ".join(notes), count))
    return "\n".join([*lines, r"\end{tabular}}", ""])


def _across(text: str, count: int) -> str:
    return rf"\multicolumn{{{count + 1}}}{{@{{}}p{{0.95\columnwidth}}@{{}}}}{{\raggedright {text}}} \\"


def _block(rows: list[Fields], columns: list[_Column], count: int) -> list[str]:
    """The rows of one problem, under headers of their own. Columns that it lacks stay empty."""
    columns = [_Column("", "", [""] * len(rows))] * (count - len(columns)) + columns
    lines = [
        " & ".join(["Method", *(column.title for column in columns)]) + r" \\",
        " & ".join(["", *(column.unit for column in columns)]) + r" \\",
    ]
    for setting, group in groupby(enumerate(rows), key=lambda pair: pair[1].get("setting")):
        numbered = list(group)
        title = _text(setting_in_words(setting) if setting else rows[0].get("problem", ""))
        instances = max(row["instances"] for _, row in numbered)
        lines += [r"\midrule", _across(rf"\emph{{{title}}} ($n = {instances}$)", count)]
        for place, row in numbered:
            name = r"\raggedright " + _text(row["label"]) + (r"$^\dagger$" if row["online"] is False else "")
            lines.append(" & ".join([name, *(column.cells[place] for column in columns)]) + r" \\")
    return lines


def _columns(rows: list[Fields]) -> list[_Column]:
    def values(field: str) -> list[float | None]:
        return [row.get(field) for row in rows]

    def percentages(field: str) -> list[str]:
        return [_number(value, 0.01) for value in values(field)]

    columns = [_scaled(rows[0].get("unit") or "objective", values("mean_objective"), _MOST_FIGURES)]
    if any(values("mean_saving")):
        columns.append(_Column("Saving", r"(\%)", percentages("mean_saving")))
        columns.append(_Column(r"$\pm$", "", percentages("saving_ci95")))
    if any(values("mean_wait_s")):
        columns.append(_scaled("wait (s)", values("mean_wait_s")))
    if any(value is not None for value in values("mean_lateness_s")):
        columns.append(_scaled("lateness (s)", values("mean_lateness_s")))
    elif any(values("mean_service")):
        columns.append(_scaled("service", values("mean_service")))
    ends = zip(percentages("mean_gap_min"), percentages("mean_gap_max"), strict=True)
    columns.append(_Column("Gap", r"(\%)", [low if low == high else f"{low}--{high}" for low, high in ends]))
    return [*columns, _Column(r"$\pm$", "", percentages("gap_ci95"))]


def _scaled(name: str, values: list[float | None], most_figures: int = _FIGURES) -> _Column:
    """In a unit that keeps the figures short. They have as many digits as tell them apart, up to `most_figures`."""
    known = sorted(value for value in values if value)
    power = min(max(int(math.log10(known[len(known) // 2]) // 3), 0), len(_PREFIXES) - 1) if known else 0
    scale = 1000.0**power
    what, _, unit = name.rstrip(")").partition(" (")
    if unit == "s" and power:
        scale, unit = 3600, "h"
    elif unit == "gCO2":
        what, unit = "CO2", _MASSES[power]
    elif unit in ("J", "s"):
        unit = _PREFIXES[power] + unit
    else:
        unit = " ".join(filter(None, [f"$10^{{{3 * power}}}$" if power else "", _text(unit[:8])]))
    figures = _FIGURES
    while figures < most_figures and len({_number(value, scale, figures) for value in known}) < len(set(known)):
        figures += 1
    noun = what.split(" with ")[0].split(" ")[-1]
    title = r"CO\textsubscript{2}" if what == "CO2" else _text(noun.capitalize())
    return _Column(title, f"({unit})" if unit else "", [_number(value, scale, figures) for value in values])


def _number(value: float | None, scale: float, figures: int = _FIGURES) -> str:
    """With so many significant figures, and fewer decimals than that."""
    if value is None:
        return "--"
    if (size := abs(value / scale)) >= 1e5:
        return f"{value / scale:.0e}".replace("e+0", "e").replace("e+", "e")
    if size == 0:
        return "0"
    decimals = min(max(figures - 1 - math.floor(math.log10(size)), 0), figures - 1)
    return f"{value / scale:.{decimals}f}".replace("-", "$-$")


def _text(text: object) -> str:
    return r"\allowbreak{}".join(part.translate(str.maketrans(_ESCAPES)) for part in _BREAKS.findall(str(text)))
