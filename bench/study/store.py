"""A study's finished work: one JSON file for each cell and each bound, named by a hash of all that it depends on."""

import hashlib
import json
from pathlib import Path
from typing import Literal

from wattbound.core.errors import LOG, InputError
from wattbound.core.files import read_json
from wattbound.core.outputs import make_folder, write_text
from wattbound.core.schema import Document, Fields, fingerprint

Kind = Literal["cells", "bounds"]
# What a stored file that was changed by hand, or by a failing disk, may raise when it is used.
DAMAGE = (InputError, LookupError, TypeError, ValueError)


def key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def folder_of(instance: Document) -> str:
    return fingerprint(instance)[:32]


class Store:
    """Files are grouped by instance: `cells/INSTANCE/KEY.json.gz` and `bounds/INSTANCE/KEY.json.gz`.

    A key may have several versions, each with a suffix of its own. Nothing is ever deleted.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = make_folder(folder)

    def put(self, kind: Kind, instance: str, name: str, suffix: str, record: Fields) -> None:
        path = make_folder(self._folder / kind / instance) / f"{name}-{suffix}.json.gz"
        write_text(path, json.dumps({"format": 1, **record}))

    def paths(self, kind: Kind, instance: str, name: str) -> list[Path]:
        return sorted((self._folder / kind / instance).glob(f"{name}*.json.gz"))

    def versions(self, kind: Kind, instance: str, name: str) -> list[Fields]:
        return [record for path in self.paths(kind, instance, name) if (record := read_record(path)) is not None]


def read_record(path: Path) -> Fields | None:
    """None if the file is damaged."""
    try:
        record: Fields = read_json(path)
    except InputError as error:
        LOG.warning("A stored result is damaged, and will be made again. %s", error)
        return None
    if record.get("format", 1) != 1:
        raise InputError(f"{path}: this release reads study results of format 1. Upgrade wattbound.")
    return record
