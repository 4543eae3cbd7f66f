"""Result tables as files."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from wattbound.core.compression import format_of
from wattbound.core.errors import InputError
from wattbound.core.files import FilePath
from wattbound.core.outputs import write_text


def require_csv_name(path: Path | None, option: str = "--csv") -> None:
    if path is not None and format_of(path) in (".xlsx", ".xls", ".parquet"):
        raise InputError(f"{path}: {option} writes CSV, which no program would expect under this name. End it in .csv.")


def write_csv(rows: Iterable[Mapping[str, object]], path: FilePath) -> None:
    import pandas as pd

    table = pd.DataFrame(list(rows), dtype=object)
    write_text(path, table.map(_as_text).to_csv(index=False, lineterminator="\n"))


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
