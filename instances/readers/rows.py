"""Splitting a table's text into rows of the wanted cells, with every line accounted for."""

import csv
import io
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations_with_replacement, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError
from wattbound.instances.readers.layouts import Columns, Layout, simplified
from wattbound.instances.readers.table import Sheet, Table

MAX_ROWS, MAX_LINE = 2_000_000, 1_000_000
# At most this many fields are tried, over all the ways to blame a row's extra separators on its free text.
_MAX_REALIGNMENT = 100_000


class FreeText(NamedTuple):
    """The `columns` that may hold a | or a line break unescaped, and the `shapes` of other columns, as patterns."""

    columns: Sequence[str]
    shapes: Mapping[str, str]


class _BadRow(Exception):
    def __init__(self, line: int, fault: object) -> None:
        super().__init__(f"line {line}: {fault}")


def read_table(sheet: Sheet, origin: str, layout: Layout, wanted: Columns, free_text: FreeText | None = None) -> Table:
    """A wanted column that the file lacks is blank."""
    text = sheet.text
    require_line_limits(text, origin)
    present = {name: k for name, aliases in wanted.items() if (k := layout.position(aliases)) is not None}
    headers_of = {name: layout.headers[k] for name, k in present.items()}
    if sheet.frame is not None:
        return _from_frame(sheet.frame, origin, layout, present, wanted, headers_of)
    positions = list(present.values())
    width = len(layout.names)
    stream = io.StringIO(text, None)
    above = [stream.readline() for _ in range(layout.skip)][: layout.skip - layout.header_lines]
    dropped = Counter("heading" for line in above if line.strip(f"{layout.separator} \n"))
    free_text = free_text if layout.separator == "|" and not layout.quoted else None
    lines = _split(stream, layout, unescaped=free_text is not None)
    if free_text and not set(layout.names) & set(free_text.columns):
        free_text = None
    headers = [simplified(header) for header in layout.headers]
    needed = max(positions, default=0)
    numbers, rows = [], []
    try:
        for line, row in _rejoined(lines, layout, free_text) if free_text else lines:
            if (
                row[0][:1].isalpha()
                and simplified(row[0]) == headers[0]
                and list(map(simplified, row[:width])) == headers
            ):
                dropped["heading"] += 1
                continue
            if free_text and len(row) > width:
                rows.append(_realigned(line, row, layout, positions, free_text))
            elif len(row) <= needed or (len(row) > width and "".join(row[width:]).strip()):
                raise _BadRow(line, f"{len(row)} fields, where {width} are expected")
            else:
                rows.append(tuple([row[k].strip() for k in positions]))
            numbers.append(line)
    except _BadRow as error:
        raise InputError(f"{origin}: {error}. Correct or remove the line.") from None
    cells = pd.DataFrame(rows, np.array(numbers, np.int64), list(present), dtype=str)
    cells = cells.assign(**{name: "" for name in wanted if name not in present}).astype(str)[list(wanted)]
    return Table(cells, origin, layout.separator, dropped, headers_of)


def _from_frame(
    frame: pd.DataFrame,
    origin: str,
    layout: Layout,
    present: Mapping[str, int],
    wanted: Columns,
    headers: Mapping[str, str],
) -> Table:
    """Its rows are numbered as lines below a header."""
    if len(layout.headers) != frame.shape[1]:
        raise InputError(f"{origin}: its columns cannot be told apart by their names. Give them plain names.")
    frame = frame.set_axis(np.arange(2, len(frame) + 2))
    columns = {name: frame.iloc[:, place] for name, place in present.items()}
    cells = pd.DataFrame({name: as_text(columns[name]) if name in columns else "" for name in wanted}, frame.index)
    typed = {name: column for name, column in columns.items() if column.dtype.kind in "iufmM"}
    return Table(cells.astype(str), origin, headers=headers, typed=typed)


def as_text(column: pd.Series) -> pd.Series:
    """A list is written with commas, and a whole number with no point."""
    if column.dtype.kind == "f" and (column.dropna().abs() < 2**53).all() and not (column % 1).any():
        column = column.astype("Int64")
    elif column.dtype.kind == "M":
        column = column.dt.strftime("%Y-%m-%d %H:%M:%S%z")
    elif column.dtype.kind == "O":
        column = column.map(lambda cell: ",".join(map(str, cell)) if isinstance(cell, np.ndarray) else cell)
    return column.astype("string").fillna("").str.strip().astype(str)


def require_line_limits(text: str, origin: str, max_lines: int = MAX_ROWS) -> None:
    if max(text.count("\n"), text.count("\r")) > max_lines:
        raise InputError(f"{origin}: has more than the limit of {max_lines:,} lines. Split it.")
    start = 0
    while len(text) - start > MAX_LINE:
        start = 1 + max(text.rfind(end, start, start + MAX_LINE + 1) for end in "\r\n")
        if not start:
            raise InputError(f"{origin}: has a line over the limit of {MAX_LINE:,} characters. Is this the right file?")


def _split(stream: io.StringIO, layout: Layout, *, unescaped: bool) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that is not empty."""
    if layout.spans or unescaped:
        for number, line in enumerate(stream, start=layout.skip + 1):
            if line.strip(f"{layout.separator}- \t\n"):
                yield number, [line[a:b].strip() for a, b in layout.spans] or line.rstrip("\n").split(layout.separator)
        return
    reader = csv.reader(stream, delimiter=layout.separator, skipinitialspace=True, strict=True)
    try:
        yield from ((layout.skip + reader.line_num, row) for row in reader if "".join(row).strip())
    except csv.Error as error:
        raise _BadRow(layout.skip + reader.line_num, error) from None


def _rejoined(
    lines: Iterator[tuple[int, list[str]]], layout: Layout, free_text: FreeText
) -> Iterator[tuple[int, list[str]]]:
    """Rows in which a line break inside free text no longer ends the row."""
    names = [name for name in layout.names if name] if layout.names[-1] == "" else layout.names
    shapes = [(k, re.compile(free_text.shapes[name])) for k, name in enumerate(names) if name in free_text.shapes][:2]
    number, held = 0, list[str]()
    for line, row in lines:
        ends_in_free_text = bool(held) and names[min(len(held), len(names)) - 1] in free_text.columns
        if ends_in_free_text and (len(held) < len(names) or not _begins_a_row(row, shapes, layout)):
            held[-1:] = [f"{held[-1]} {row[0]}", *row[1:]]
            continue
        if held:
            yield number, held
        number, held = line, row
    if held:
        yield number, held


def _begins_a_row(row: list[str], shapes: list[tuple[int, re.Pattern[str]]], layout: Layout) -> bool:
    if len(row) >= len(layout.names) and simplified(row[0]) == simplified(layout.headers[0]):
        return True
    fitting = [bool(shape.fullmatch(row[k].strip())) for k, shape in shapes if k < len(row)]
    return len(row) > 1 and fitting[:1] == [True] if len(row) < len(layout.names) else any(fitting) or not fitting


def _realigned(line: int, row: list[str], layout: Layout, positions: list[int], free_text: FreeText) -> tuple[str, ...]:
    """The one reading of a row with too many fields in which every column has its shape."""
    free = [k for k, name in enumerate(layout.names) if name in free_text.columns]
    shapes = [(k, free_text.shapes[name]) for k, name in enumerate(layout.names) if name in free_text.shapes]
    readings, extra = set(), len(row) - len(layout.names)
    for blamed in islice(combinations_with_replacement(free, extra), _MAX_REALIGNMENT // extra):
        if all(re.fullmatch(shape, row[k + bisect_left(blamed, k)].strip()) for k, shape in shapes):
            readings.add(tuple(row[k + bisect_left(blamed, k)].strip() for k in positions))
    if len(readings) != 1:
        raise _BadRow(line, f"a name contains {layout.separator}, and the fields around it cannot be told apart")
    return readings.pop()
