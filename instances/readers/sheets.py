"""A log or a table as text. Parquet files and workbooks become CSV, so that one reader serves all three."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path

from wattbound.core.compression import format_of
from wattbound.core.errors import InputError, some
from wattbound.core.files import FilePath, read_bytes, read_text, require_size
from wattbound.instances.readers.rows import MAX_ROWS

_BATCH_ROWS = 256


def read_trace(path: FilePath) -> str:
    rows_of = {".parquet": _parquet_rows, ".xlsx": _workbook_rows}.get(suffix := format_of(Path(path)))
    if rows_of is None:
        return read_text(path)
    content, text = io.BytesIO(read_bytes(path)), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    try:
        for number, row in enumerate(rows_of(content, path)):
            _require_rows(number, path)
            writer.writerow(map(_cell, row))
            require_size(text.tell(), path)
    except InputError:
        raise
    except Exception as error:
        # These libraries raise errors of many kinds for a damaged file.
        raise InputError(
            f"{path}: cannot be read as {suffix} ({error!s:.100}). Is it damaged, or named wrongly?"
        ) from None
    return text.getvalue()


def _require_rows(rows: int, path: FilePath) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{path}: has more than the limit of {MAX_ROWS:,} lines. Split it.")


def _cell(value: object) -> object:
    if isinstance(value, timedelta):
        return value.total_seconds()
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _parquet_rows(content: io.BytesIO, path: FilePath) -> Iterator[Iterable[object]]:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(content)
    _require_rows(file.metadata.num_rows, path)
    require_size(sum(file.metadata.row_group(k).total_byte_size for k in range(file.num_row_groups)), path)
    yield file.schema_arrow.names
    for batch in file.iter_batches(_BATCH_ROWS):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _workbook_rows(content: io.BytesIO, path: FilePath) -> Iterator[Iterable[object]]:
    """A formula counts as the value that was saved with it."""
    from openpyxl import load_workbook

    require_size(sum(member.file_size for member in zipfile.ZipFile(content).infolist()), path)
    with warnings.catch_warnings(action="ignore"):
        sheets = load_workbook(content, read_only=True, data_only=True).worksheets
        for sheet in sheets:
            # Some programs state a size that is too small, which would cut rows off.
            sheet.reset_dimensions()
        filled = [one for one in sheets if any(cell is not None for row in one.values for cell in row)]
        if len(filled) > 1:
            raise InputError(f"{path}: has data in the sheets {some([one.title for one in filled])}. Keep just one.")
        rows = [row for sheet in filled for row in sheet.values]
    width = max(map(len, rows), default=0)
    require_size(width * len(rows), path)
    yield from ([*row, *[None] * (width - len(row))] if row else [] for row in rows)
