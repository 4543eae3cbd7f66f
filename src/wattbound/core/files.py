"""Reading files, plain or compressed, and standard input."""

import json
import lzma
import os
import sys
import tomllib
import zipfile
import zlib
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from wattbound.core.compression import codec_of
from wattbound.core.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_OBJECTS = 2_500_000
MAX_VALUES = 25_000_000
MAX_TOML_BYTES = 2**20
FilePath = str | os.PathLike[str]


def read_bytes(path: FilePath) -> bytes:
    """The name - stands for standard input."""
    try:
        if os.fspath(path) == "-":
            content = _read_once(sys.stdin.buffer)
        else:
            with codec_of(Path(path)).open(Path(path)) as file:
                content = file.read(MAX_BYTES + 1)
    except InputError:
        raise
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"{path}: cannot be read ({reason}). Check the path.") from None
        raise InputError(
            f"{path}: cannot be unpacked ({error}). Is it damaged or truncated, or named wrongly?"
        ) from None
    require_size(len(content), path)
    return content


@lru_cache(maxsize=1)
def _read_once(stream: BinaryIO) -> bytes:
    return stream.read(MAX_BYTES + 1)


def require_size(size: int, path: FilePath) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: holds more than the limit of {MAX_BYTES // 2**20} MiB. Split it.")


def read_text(path: FilePath) -> str:
    """In the encoding that a byte-order mark names, or else the first of these that fits."""
    from bs4 import UnicodeDammit

    text = UnicodeDammit(read_bytes(path), user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if "\0" in text[:1000]:
        raise InputError(
            f"{path}: is not text. If it is compressed, Parquet or a workbook, its name must say so, as in .gz "
            "or .xlsx. UTF-16 needs a byte-order mark."
        )
    return text


def read_json(path: FilePath) -> dict[str, Any]:
    content = read_bytes(path)
    if content.count(b"{") + content.count(b"[") > MAX_OBJECTS or content.count(b",") > MAX_VALUES:
        raise InputError(f"{path}: is over the limit of {MAX_OBJECTS:,} objects and lists, or {MAX_VALUES:,} values.")
    try:
        data = json.loads(content, object_pairs_hook=_without_repeats)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not {error.encoding}. Save the JSON as UTF-8.") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path}: {place}: not valid JSON ({error.msg}). Correct the syntax there.") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply. Is this the right file?") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected one JSON object, between {{ and }}.")
    return data


def read_toml(path: FilePath) -> dict[str, Any]:
    try:
        if len(text := read_text(path)) > MAX_TOML_BYTES:
            raise InputError(f"{path}: is over the limit of 1 MiB for TOML. Is this the right file?")
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML ({error}). Correct it; decimals take a point.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        name = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f'one object has the field "{name}" twice. Keep one.')
    return fields


def read_document(path: FilePath) -> dict[str, Any]:
    """The JSON of an instance, solution or certificate in a format that this release knows."""
    data = read_json(path)
    for field in ("format", "problem"):
        if field not in data:
            raise InputError(f'{path}: {field}: this field is missing. Files start {{"format": 1, "problem": ...')
    if data["format"] != 1 or data["format"] is True:
        raise InputError(f"{path}: format: this release reads format 1, not {data['format']!r}. Upgrade wattbound.")
    return data
