"""A log or a table as its readers take it: as text, or from Parquet as a frame. A workbook becomes CSV."""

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
from wattbound.instances.readers.rows import MAX_ROWS, as_text
from wattbound.instances.readers.table import Sheet

# So many rows of a frame are written out, to show what its columns hold.
_SAMPLE_ROWS = 50
_BATCH_ROWS = 256


def read_trace(path: FilePath) -> Sheet:
    suffix = format_of(Path(path))
    if (read := {".parquet": _read_parquet, ".xlsx": _read_workbook}.get(suffix)) is None:
        return Sheet(read_text(path))
    content = io.BytesIO(read_bytes(path))
    try:
        return read(content, path)
    except InputError:
        raise
    except Exception as error:
        # These libraries raise errors of many kinds for a damaged file.
        raise InputError(
            f"{path}: cannot be read as {suffix} ({error!s:.100}). Is it damaged, or named wrongly?"
        ) from None


def _require_rows(rows: int, path: FilePath) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{path}: has more than the limit of {MAX_ROWS:,} lines. Split it.")


def _read_parquet(content: io.BytesIO, path: FilePath) -> Sheet:
    from pyarrow import Table
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(content)
    _require_rows(file.metadata.num_rows, path)
    require_size(sum(file.metadata.row_group(k).total_byte_size for k in range(file.num_row_groups)), path)
    batches = []
    size = 0
    # A repeated value is stored once, so only reading shows how large the table is.
    for batch in file.iter_batches(_BATCH_ROWS):
        batches.append(batch)
        size += batch.nbytes
        require_size(size, path)
    frame = Table.from_batches(batches, file.schema_arrow).to_pandas(ignore_metadata=True, date_as_object=False)
    return Sheet(frame.head(_SAMPLE_ROWS).apply(as_text).to_csv(index=False, lineterminator="\n"), frame)


def _read_workbook(content: io.BytesIO, path: FilePath) -> Sheet:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for number, row in enumerate(_workbook_rows(content, path)):
        _require_rows(number, path)
        writer.writerow(cell.total_seconds() if isinstance(cell, timedelta) else cell for cell in row)
        require_size(text.tell(), path)
    return Sheet(text.getvalue())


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
