"""A study's finished work: one JSON file for each cell and each bound, named by a hash of all that it depends on."""

import hashlib
import json
from pathlib import Path
from typing import Any

from wattbound.core.errors import InputError
from wattbound.core.files import make_folder, read_json, write_text


def key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


class Store:
    """Files are grouped by instance: `cells/INSTANCE/KEY.json.gz` and `bounds/INSTANCE/KEY.json.gz`."""

    def __init__(self, folder: Path) -> None:
        self._folder = make_folder(folder)

    def put(self, kind: str, instance: str, name: str, record: dict[str, Any]) -> None:
        write_text(make_folder(self._folder / kind / instance) / f"{name}.json.gz", json.dumps({"format": 1, **record}))

    def get(self, kind: str, instance: str, name: str) -> dict[str, Any] | None:
        path = self._folder / kind / instance / f"{name}.json.gz"
        return _read(path) if path.exists() else None

    def all(self, kind: str, instance: str) -> list[dict[str, Any]]:
        return [_read(path) for path in sorted((self._folder / kind / instance).glob("[!.]*.json.gz"))]


def _read(path: Path) -> dict[str, Any]:
    record = read_json(path)
    if record.get("format") != 1:
        raise InputError(f"{path}: this release reads study results of format 1. Upgrade wattbound.")
    return record
