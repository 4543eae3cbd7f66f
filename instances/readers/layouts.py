"""Finding a table's header and separator, below any title lines."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from wattbound.core.errors import InputError, unknown

_SEPARATORS = ",;\t|"
_HEADER_LINES, _HEADER_CHARACTERS = 50, 500_000
_RULE = re.compile(r"-+(?: +-+)+ *")

# For each column that a reader wants, the headers that may name it, best first; or else its place.
Columns = Mapping[str, Sequence[str] | int]


@dataclass(frozen=True)
class Layout:
    """`headers` are as the file writes them. `skip` is the number of lines before the first row.

    A table of fixed width has `spans`, and its separator is a space. `renamed` maps simplified headers to other names.
    """

    separator: str
    headers: tuple[str, ...]
    skip: int
    header_lines: int = 1
    quoted: bool = False
    spans: tuple[tuple[int, int], ...] = ()
    renamed: tuple[tuple[str, str], ...] = ()

    @cached_property
    def names(self) -> list[str]:
        """The simplified headers. One that another was renamed to no longer counts."""
        new = dict(self.renamed)
        return [new.get(name, "" if name in new.values() else name) for name in map(simplified, self.headers)]

    def position(self, aliases: Sequence[str] | int) -> int | None:
        if isinstance(aliases, int):
            return aliases
        wanted = [*(name for _, name in self.renamed if name in map(simplified, aliases)), *map(simplified, aliases)]
        return next((self.names.index(name) for name in wanted if name in self.names), None)


def simplified(header: str) -> str:
    """A header without its case, its punctuation, or a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", header.lower())


def remark_in(name: str) -> str:
    """What a user wrote in brackets after a column's name, such as its unit, to be added to the file's own header."""
    found = re.search(r"\(.*\)|\[.*\]", name)
    return f" {found[0]}" if found else ""


def first_lines(text: str) -> list[str]:
    return io.StringIO(text[:_HEADER_CHARACTERS], None).read().split("\n")[:_HEADER_LINES]


def split(line: str, separator: str) -> tuple[str, ...]:
    return tuple(cell.strip().strip('"') for cell in line.split(separator))


def candidates(text: str) -> list[Layout]:
    """Each way in which one of the first lines could be a header."""
    lines, found = first_lines(text), []
    for skip, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True), start=1):
        if _RULE.fullmatch(below):
            spans = tuple(match.span() for match in re.finditer("-+", below))
            found.append(Layout(" ", tuple(line[a:b].strip() for a, b in spans), skip + 1, 2, spans=spans))
        quoted = line.lstrip().startswith('"')
        found += [Layout(mark, split(line, mark), skip, quoted=quoted) for mark in _SEPARATORS if mark in line]
    return found


def find_layout(text: str, required: Columns) -> Layout | None:
    """The first header that names the required columns."""
    return next((one for one in candidates(text) if None not in map(one.position, required.values())), None)


def headless_layout(text: str, names: Sequence[str]) -> Layout | None:
    """The layout of a file with no header, from the first line that has these columns."""
    for skip, line in enumerate(first_lines(text)):
        for separator in _SEPARATORS[::-1]:
            if len(split(line, separator)) >= len(names):
                return Layout(separator, tuple(names), skip, header_lines=0, quoted=line.lstrip().startswith('"'))
    return None


def given_layout(text: str, origin: str, columns: str, wanted: Mapping[str, Sequence[str]]) -> Layout:
    """From `--columns`: the fields of a file with no header, or pairs THEIRS=OURS for a header's own names."""
    entries = [entry.strip() for entry in columns.split(",")]
    if not any("=" in entry for entry in entries):
        if (layout := headless_layout(text, [entry.partition("%")[0] for entry in entries])) is None:
            raise InputError(f"{origin}: no line has the {len(entries)} fields that --columns names.")
        return layout
    known = {simplified(alias) for aliases in wanted.values() for alias in aliases}
    typed = [entry.rpartition("=")[::2] for entry in entries]
    pairs = [(simplified(theirs), simplified(ours)) for theirs, ours in typed]
    remarks = {simplified(name): remark_in("".join(pair)) for pair in typed for name in pair}
    # Either order is understood, as long as it is the same throughout.
    for renamed in (pairs, [(ours, theirs) for theirs, ours in pairs]):
        layout = find_layout(text, {theirs: [theirs] for theirs, _ in renamed})
        if layout is not None and all(theirs and ours in known for theirs, ours in renamed):
            headers = tuple(header + remarks.get(simplified(header), "") for header in layout.headers)
            return replace(layout, headers=headers, renamed=tuple(renamed))
    for _, ours in pairs:
        if ours not in known:
            raise InputError(f"--columns: {unknown('column', ours, wanted)}")
    raise InputError(f"{origin}: no header has all the names in --columns. Write each pair as THEIR_NAME=OUR_NAME.")
