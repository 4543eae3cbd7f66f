"""The verifier's command line; see docs/checking.md."""

import json
import sys
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from fractions import Fraction
from pathlib import Path
from typing import Optional, TextIO

from .claims import Folder, Row, check_file
from .exact import double_above, double_below
from .guards import LONGEST_QUOTE, Rejected, quote

USAGE = """\
Usage: verify FOLDER [--json]          Check every claim in a folder of proofs.
       verify INSTANCE FILE [--json]   Check one solution or certificate.

The exit status is 0 if all that is claimed holds, and otherwise 1."""
HOLDS, FAILS = 0, 1
DIGITS = 12
COLUMNS = ["instance", "method", "objective", "service", "certified_bound", "gap_max", "match", "instance_sha256"]


def main(argv: Optional[list[str]] = None) -> int:
    """Check what the arguments name, print the verdict, and return the exit status."""
    arguments = sys.argv[1:] if argv is None else argv
    if arguments in (["--help"], ["-h"]):
        print(USAGE)
        return HOLDS
    paths = [argument for argument in arguments if argument != "--json"]
    if len(paths) not in (1, 2) or any(path.startswith("-") for path in paths):
        print(USAGE, file=sys.stderr)
        return FAILS
    try:
        if len(paths) == 1:
            return _check_folder(Path(paths[0]), as_json="--json" in arguments)
        return _check_file(Path(paths[0]), Path(paths[1]), as_json="--json" in arguments)
    except Rejected as error:
        _say(f"Rejected: {error}.", sys.stderr)
    except KeyboardInterrupt:
        _say("Interrupted: the check is not complete.", sys.stderr)
    except Exception as error:
        # Whatever went wrong, such as running out of memory, nothing has been confirmed.
        _say(f"Rejected: the check failed with {type(error).__name__} {quote(str(error))}.", sys.stderr)
    return FAILS


def _check_folder(path: Path, as_json: bool) -> int:
    folder = Folder(path)
    rows = []
    for number, claim in enumerate(folder.claims, start=1):
        try:
            rows.append(folder.check(claim))
        except Rejected as error:
            _say(f"Rejected: claim {number}, {quote(claim.method)} on {quote(claim.instance)}: {error}.", sys.stderr)
    _show(rows, as_json)
    if len(rows) < len(folder.claims):
        _say(f"Claims that do not hold: {len(folder.claims) - len(rows)} of {len(folder.claims)}.", sys.stderr)
        return FAILS
    if not as_json:
        bounded = sum(row.certified_bound is not None for row in rows)
        _say(f"Every claim holds. Solutions confirmed: {len(rows)}. Bounds confirmed: {bounded}.", sys.stdout)
    return HOLDS


def _check_file(instance: Path, path: Path, as_json: bool) -> int:
    row, certificate = check_file(instance, path)
    _show([row], as_json)
    if not as_json:
        _say("The solution is valid." if certificate is None else _scope(row), sys.stdout)
    return HOLDS


def _scope(row: Row) -> str:
    limit = "with no service limit" if row.service_limit is None else f"at a service limit of {row.service_limit}"
    matched = "" if row.matched_to is None else f", on the instance matched to {row.matched_to}"
    if row.infeasible:
        return f"The certificate proves that no solution exists {limit}{matched}."
    return f"The certificate's bound holds {limit}{matched}. It says nothing of solutions that serve worse."


def _show(rows: Sequence[Row], as_json: bool) -> None:
    if as_json:
        for row in rows:
            print(json.dumps(_json_object(row)))
    elif rows:
        table = [COLUMNS, *map(_cells, rows)]
        widths = [max(map(len, column)) for column in zip(*table)]
        for cells in table:
            _say("  ".join(cell.ljust(width) for cell, width in zip(cells, widths)).rstrip(), sys.stdout)


def _json_object(row: Row) -> dict[str, object]:
    return {
        **row._asdict(),
        "objective": None if row.objective is None else float(row.objective),
        "certified_bound": None if row.certified_bound is None else double_below(row.certified_bound),
        "gap_max": None if row.gap_max is None else double_above(row.gap_max),
    }


def _cells(row: Row) -> list[str]:
    return [
        _label(row.instance),
        "-" if row.method is None else _label(row.method),
        _figure(row.objective, ROUND_HALF_EVEN),
        "-" if row.service is None else str(row.service),
        _figure(row.certified_bound, ROUND_FLOOR),
        _figure(row.gap_max, ROUND_CEILING),
        row.match or "-",
        row.instance_sha256[:DIGITS],
    ]


def _label(text: str) -> str:
    """A name from a file. It is quoted unless it is one plain word, so that it cannot pass for other cells or lines."""
    plain = text.isascii() and text.isprintable() and " " not in text and 0 < len(text) <= LONGEST_QUOTE
    return text if plain else quote(text)


def _figure(value: Optional[Fraction], rounding: str) -> str:
    if value is None:
        return "-"
    return f"{Context(prec=DIGITS, rounding=rounding).divide(value.numerator, value.denominator):g}"


def _say(line: str, stream: TextIO) -> None:
    """Print a line, escaping any letter that the terminal's encoding lacks."""
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)
