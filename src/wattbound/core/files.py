"""Reading files, plain or gzipped."""

import gzip
import json
import os
import tomllib
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

from wattbound.core.errors import InputError

MAX_BYTES, MAX_OBJECTS, MAX_VALUES = 256 * 2**20, 2_500_000, 25_000_000
MAX_TOML_BYTES = 2**20
FilePath = str | os.PathLike[str]


def read_bytes(path: FilePath) -> bytes:
    opener: Any = gzip.open if Path(path).suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            content: bytes = file.read(MAX_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: damaged or truncated gzip file ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: holds more than the limit of {MAX_BYTES // 2**20} MiB. Split it.")
    return content


def read_text(path: FilePath) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8. Save the file as UTF-8 text.") from None


def read_trace(path: FilePath) -> str:
    """Logs hold names in any encoding. No figure depends on them, so a byte that is not UTF-8 is no error."""
    text = read_bytes(path).decode("utf-8-sig", errors="replace")
    if "\0" in text[:1000]:
        raise InputError(f"{path}: is not UTF-8 text. Save it as such or, if it is gzipped, end its name in .gz.")
    return text


def read_json(path: FilePath) -> dict[str, Any]:
    text = read_text(path)
    if text.count("{") + text.count("[") > MAX_OBJECTS or text.count(",") > MAX_VALUES:
        raise InputError(f"{path}: is over the limit of {MAX_OBJECTS:,} objects and lists, or {MAX_VALUES:,} values.")
    try:
        data = json.loads(text, object_pairs_hook=_without_repeats)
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
