"""`--hardware FILE.toml`: the user's machines, in the fields of the problem's instances."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from wattbound.core.errors import InputError, unknown
from wattbound.core.files import read_toml
from wattbound.core.schema import Record

Hardware = Annotated[Path | None, Field(description="A TOML file with your machines' figures; see docs/hardware.md.")]


def with_hardware(path: Path | None, kind: type[Record], fields: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """`fields` are a valid `kind`, in which the file may replace those that `names` lists, or parts of them."""
    if path is None:
        return dict(fields)
    merged = dict(fields)
    for name, value in _lowered(read_toml(path)).items():
        if name not in names:
            raise InputError(f"{path}: {unknown('hardware field', name, names)}")
        merged[name] = fields[name] | value if isinstance(fields[name], dict) and isinstance(value, dict) else value
    checked = kind.parse(merged, str(path)).model_dump(include=set(names))
    return merged | checked


def _lowered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.lower(): _lowered(part) for key, part in value.items()}
    return [_lowered(part) for part in value] if isinstance(value, list) else value
