"""Filling the docs' figures from the benchmark results in docs/results: `python -m wattbound.bench.fill_docs`.

A page marks a place as `<!--=SUITE/NAME-->...<!--/-->`, where NAME is one of the suite's figures or tables.
"""

import re
from pathlib import Path

from wattbound.bench.suites.lab import FIGURES, Row
from wattbound.core.files import read_json, read_text
from wattbound.core.outputs import write_text
from wattbound.reporting.wording import rounded

_PLACE = re.compile(r"(<!--=([\w-]+)/([^>]+?)-->).*?(<!--/-->)", re.DOTALL)


def pages(root: Path) -> list[Path]:
    return [root / "README.md", *sorted((root / "docs").rglob("*.md"))]


def filled(page: Path, results: Path) -> str:
    def fill(place: re.Match[str]) -> str:
        opening, suite, name, closing = place.groups()
        return opening + _content(read_json(results / f"{suite}.json")["rows"], name) + closing

    return _PLACE.sub(fill, read_text(page))


def _content(rows: list[Row], name: str) -> str:
    for row in rows:
        if row["table"] == FIGURES and row["name"] == name:
            return rounded(row["value"])
    table = [{key: value for key, value in row.items() if key != "table"} for row in rows if row["table"] == name]
    if not table:
        raise LookupError(f'the results have no figure or table "{name}"')
    headers = list(dict.fromkeys(key for row in table for key in row))
    rule = ["---" if all(isinstance(row.get(key, ""), str) for row in table) else "--:" for key in headers]
    lines = [headers, rule, *([rounded(row.get(key, "")) for key in headers] for row in table)]
    return "\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"


if __name__ == "__main__":
    for path in pages(Path()):
        write_text(path, filled(path, Path("docs/results")))
