"""Result tables as files."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from wattbound.core.files import FilePath, write_text


def write_csv(rows: Iterable[Mapping[str, Any]], path: FilePath) -> None:
    table = pd.DataFrame(list(rows), dtype=object)
    write_text(path, table.map(_as_text).to_csv(index=False, lineterminator="\n"))


def _as_text(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
