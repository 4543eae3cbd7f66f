"""The report of `gap` and of a study."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby

import pandas as pd
from matplotlib.figure import Figure

from wattbound.core.files import FilePath
from wattbound.core.ledger import OPTIMAL_GAP
from wattbound.core.schema import Answer, Document
from wattbound.reporting import ranking, solution_figures, study_figures, summary, table_figures
from wattbound.reporting.history_figure import has_history, history
from wattbound.reporting.pages import embedded, write_page
from wattbound.reporting.wording import (
    caveats,
    gap_cells,
    header,
    in_words,
    interval,
    rivals,
    summary_tables,
    verdict,
    worded,
)
from wattbound.running.gaps import Comparison


def write_report(title: str, comparisons: Sequence[Comparison[Document, Answer]], path: FilePath) -> None:
    order = list(dict.fromkeys(comparison.problem.name for comparison in comparisons))
    ordered = sorted((c for c in comparisons if c.rows), key=lambda c: order.index(c.problem.name))
    sections = [_section(list(group)) for _, group in groupby(ordered, key=lambda c: c.problem.name)]
    write_page("report.html", path, title=title, sections=sections, rivals=rivals(ordered))


def _section(comparisons: list[Comparison[Document, Answer]]) -> dict[str, object]:
    first = comparisons[0]
    table = pd.DataFrame([row for comparison in comparisons for row in comparison.rows])
    table["method"] = ranking.labelled(table)
    single = len(comparisons) == 1 and table.method.is_unique
    tables = [{"caption": first.oracle.instance, "rows": gap_cells(first)}] if single else list(_summaries(table))
    failed = table[table.error.notna()]
    return {
        "problem": first.problem.name,
        "answer": _answer(comparisons, table),
        "oracle": verdict(first) if single else f"The figures of single schedules show {first.oracle.instance}.",
        "caveats": caveats([row for comparison in comparisons for row in comparison.rows]),
        "tables": tables,
        "figures": list(_figures(first, table, single)),
        "failures": [f"{row.instance}, {row.method}: {row.error}" for row in failed.itertuples()][:50],
    }


def _summaries(table: pd.DataFrame) -> Iterator[dict[str, object]]:
    for caption, cells in summary_tables(summary.summarise(table)):
        yield {"caption": caption, "rows": cells, "left": cells[0].index("method") + 1}
    if pairs := summary.paired(table):
        shown = [name for name in pairs[0] if name != "problem" and any(row[name] not in ("", None) for row in pairs)]
        cells = [[header(name) for name in shown], *([worded(name, row[name]) for name in shown] for row in pairs)]
        yield {"caption": "Methods in pairs", "rows": cells, "left": shown.index("against") + 1, "folded": True}


def _answer(comparisons: list[Comparison[Document, Answer]], table: pd.DataFrame) -> str:
    """The finding in a few sentences. It calls no method better than another that beats it in anything."""
    by_instance = ranking.by_instance(table, ["objective", "gap_min", "gap_max"])
    means = by_instance.groupby(level=0, sort=False).mean().dropna()
    if means.empty:
        return "No method has a gap to show."
    measures = comparisons[0].problem.measures
    offline = set(table.method[table.online.eq(False)])

    def listed(methods: list[str]) -> str:
        return in_words([f"{name} (offline)" if name in offline else name for name in methods])

    # Instances differ in size, so each counts by its ratio to the mean of the methods on it.
    relative = by_instance.objective / by_instance.objective.groupby(level=1).transform("mean")
    cheapest = str(relative.groupby(level=0).mean().reindex(means.index).fillna(1).idxmin())
    least, most = (float(means[end][cheapest]) for end in ("gap_min", "gap_max"))
    distance = "optimal" if most < OPTIMAL_GAP else f"{interval(least, most)} above the best possible"
    distance += " that serves no worse" if measures.service and most >= OPTIMAL_GAP else ""
    scope = f"On average over {len(comparisons):,} instances" if len(comparisons) > 1 else "Here"
    if len(means) == 1:
        return f"{scope}, {listed([cheapest])} is {distance}."
    criteria = measures.unit(comparisons[0].instance)
    finding = f"{scope}, {listed([cheapest])} has the lowest {criteria} of the {len(means)} methods, and is {distance}."
    if measures.service:
        last = "mean wait" if "mean_wait_s" in table else "lateness" if "lateness_s" in table else None
        criteria += f", {measures.service} or {last}" if last else f" or {measures.service}"
    if best := ranking.best_of_all(table):
        return f"{finding} No method does better than {listed(best)} in {criteria}."
    names = ranking.unbeaten(table)
    unbeaten = listed(names)
    rest = " Each of the others is beaten by one of these." if len(names) < len(means) else ""
    return f"{finding} None is best in every respect: each of {unbeaten} gives up something in {criteria}.{rest}"


def _figures(first: Comparison[Document, Answer], table: pd.DataFrame, single: bool) -> Iterator[dict[str, str]]:
    solved = any(entry.outcome.feasible for entry in first.entries)
    wanted: list[tuple[object, str, Callable[[], Figure]]] = [
        (table.gap_max.notna().any(), "Gap by method", lambda: table_figures.gaps(table)),
        (not single and table.gap_max.notna().any(), "Performance profile", lambda: table_figures.profile(table)),
        (not single and _has_trade_off(table), "Objective against service", lambda: study_figures.trade_off(table)),
        *(
            (True, f"Gap against {name}", partial(study_figures.sweep, table, name))
            for name in study_figures.swept(table)
        ),
        (solved and first.problem.measures.service, "The price of service", lambda: solution_figures.frontier(first)),
        (solved, "What lies above the floor", lambda: solution_figures.breakdown(first)),
        (solved, "Two schedules", lambda: solution_figures.timeline(first)),
        (has_history(first), "The course of the search", lambda: history(first)),
        *((solved, caption, partial(draw, first)) for caption, draw in first.problem.displays.figures.items()),
    ]
    for applies, caption, draw in wanted:
        if applies:
            yield {"caption": caption, "data": embedded(draw)}


def _has_trade_off(table: pd.DataFrame) -> bool:
    return bool((table.service.astype(float) > 0).any())
