"""Compressed files. The end of a name gives the format."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple


class Codec(NamedTuple):
    open: Callable[[Path], Any]
    compress: Callable[[bytes], bytes]


def _open_zstd(path: Path) -> Any:
    import pyarrow

    return pyarrow.CompressedInputStream(path.open("rb"), "zstd")


def _compress_zstd(content: bytes) -> bytes:
    import pyarrow

    return pyarrow.compress(content, "zstd", asbytes=True)


def _open_zip(path: Path) -> Any:
    """The folder __MACOSX holds only what macOS adds to an archive."""
    archive = zipfile.ZipFile(path)
    members = [one for one in archive.infolist() if not one.is_dir() and not one.filename.startswith("__MACOSX/")]
    if len(members) != 1:
        raise zipfile.BadZipFile(f"it holds {len(members)} files, and not just one")
    return archive.open(members[0])


def _compress_zip(content: bytes) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("content"), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


CODECS = {
    ".gz": Codec(gzip.open, partial(gzip.compress, compresslevel=6, mtime=0)),
    ".bz2": Codec(bz2.open, bz2.compress),
    ".xz": Codec(lzma.open, lzma.compress),
    ".zst": Codec(_open_zstd, _compress_zstd),
    ".zip": Codec(_open_zip, _compress_zip),
}
TABLE_FORMATS = (".csv", ".tsv", ".parquet", ".xlsx")
_PLAIN = Codec(lambda path: path.open("rb"), bytes)


def codec_of(path: Path) -> Codec:
    return CODECS.get(path.suffix.lower(), _PLAIN)


def format_of(path: Path) -> str:
    """The suffix before any that stands for compression, in lower case."""
    return Path(path.stem if path.suffix.lower() in CODECS else path.name).suffix.lower()
