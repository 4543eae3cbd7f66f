"""Reads JSON files strictly; see docs/files.md."""

import gzip
import io
import json
import zlib
from pathlib import Path
from typing import NoReturn

from .guards import Rejected, quote, require

MOST_MEBIBYTES = 256
MOST_BYTES = MOST_MEBIBYTES * 2**20
# Older Pythons take quadratic time to read a whole number. No double has more digits than this.
MOST_DIGITS = 310


def inside(folder: Path, name: str) -> Path:
    """The path of a named file, which must be in the folder even after links are followed."""
    try:
        root = folder.resolve()
        path = (folder / name).resolve()
    except (OSError, RuntimeError, ValueError):
        raise Rejected("it is not a usable path") from None
    require(not Path(name).is_absolute() and root in path.parents, "it is not a path inside the folder")
    return path


def read_bytes(path: Path) -> bytes:
    """The bytes of a regular file. A pipe or a device might never end."""
    try:
        require(path.is_file(), "there is no such file")
        require(path.stat().st_size <= MOST_BYTES, f"it is over {MOST_MEBIBYTES} MiB")
        return path.read_bytes()
    except OSError as error:
        raise Rejected(f"it cannot be read: {error.strerror}") from None


def parse(content: bytes, name: str) -> object:
    """The JSON value in a file's bytes, which are gzipped if its name ends in `.gz`."""
    try:
        if name.endswith(".gz"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MOST_BYTES + 1)
            require(len(content) <= MOST_BYTES, f"it is over {MOST_MEBIBYTES} MiB after decompression")
        text = content.decode("utf-8-sig")
        return json.loads(text, object_pairs_hook=_object, parse_int=_integer, parse_constant=_constant)
    except (OSError, EOFError, zlib.error):
        raise Rejected("it is not a whole gzip file") from None
    except RecursionError:
        raise Rejected("it is nested too deeply") from None
    except ValueError as error:
        raise Rejected(f"it is not JSON in UTF-8: {error}") from None


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for key, value in pairs:
        if key in fields:
            raise Rejected(f"the key {quote(key)} appears twice in one object")
        fields[key] = value
    return fields


def _integer(digits: str) -> int:
    require(len(digits) <= MOST_DIGITS, "a number has too many digits")
    return int(digits)


def _constant(name: str) -> NoReturn:
    raise Rejected(f"{name} is not a number")
