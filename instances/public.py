"""The public traces, by name. Only `download` ever uses the network."""

import os
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from wattbound.core.errors import InputError, unknown

ADDRESS = "https://raw.githubusercontent.com/"
_TIMEOUT_S = 60
T = TypeVar("T")


class Trace(NamedTuple):
    """One with no `source` cannot be fetched: it is cut from a larger file, or its terms forbid it.

    `columns` is what `--columns` would have to say of it.
    """

    name: str
    what: str
    file: str
    credit: str
    terms: str
    source: str | None = None
    sha256: str | None = None
    columns: str | None = None

    def found(self) -> Path | None:
        """Its file in the data folder, which may have been gzipped since."""
        return next((path for end in ("", ".gz") if (path := data_folder() / (self.file + end)).is_file()), None)


@cache
def traces() -> dict[str, Trace]:
    groups = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["groups"]
    return {one["name"]: Trace(**one, credit=g["credit"], terms=g["terms"]) for g in groups for one in g["traces"]}


def data_folder() -> Path:
    import pooch

    return Path(os.environ.get("WATTBOUND_DATA") or pooch.os_cache("wattbound")).absolute()


def named(name: str) -> Trace:
    if (trace := traces().get(name.lower())) is None:
        raise unknown("public trace", name, traces())
    return trace


def located(given: T, folder: Path = Path()) -> T | Path:
    """The file of the public trace that this names, unless `folder` has a file of that name. Anything else stays."""
    trace = traces().get(str(given).lower()) if isinstance(given, str | Path) else None
    if trace is None or (folder / str(given)).is_file():
        return given
    if (path := trace.found()) is None:
        remedy = f"Run `wattbound fetch {trace.name}`." if trace.source else _by_hand(trace)
        raise InputError(f'The public trace "{trace.name}" is not here yet. {remedy}')
    return path


def columns_of(path: Path) -> str | None:
    """The columns of the public trace that this file is, if they need naming."""
    return next(
        (one.columns for one in traces().values() if one.columns and path.name.startswith(Path(one.file).name)), None
    )


def download(trace: Trace) -> Path:
    """A file that is there already is kept, and never written over."""
    import pooch

    if path := trace.found():
        if trace.source and path.name == Path(trace.file).name and pooch.file_hash(str(path)) != trace.sha256:
            raise InputError(f"{path}: is not the pinned copy, by its SHA-256. Move it away, and fetch it again.")
        return path
    if trace.source is None:
        raise InputError(f'"{trace.name}" cannot be fetched. {_by_hand(trace)}')
    target = data_folder() / trace.file
    url = ADDRESS + trace.source
    try:
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_S)
        return Path(pooch.retrieve(url, f"sha256:{trace.sha256}", target.name, target.parent, downloader=downloader))
    except ValueError:
        raise InputError(f"{url}: is not the pinned copy, by its SHA-256, so it was not kept.") from None
    except OSError as error:
        raise InputError(f"{url}: cannot be fetched ({error!s:.200}). You can also save it as {target}.") from None


def _by_hand(trace: Trace) -> str:
    return f"Make {data_folder() / trace.file} as docs/data.md says."
