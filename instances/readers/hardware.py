"""`--hardware FILE.toml`: the user's machines, in the fields of the problem's instances."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import Field

from wattbound.core.errors import InputError, unknown
from wattbound.core.files import read_toml
from wattbound.core.schema import Fields, Record

# No server runs slower than this, and none has so many GHz.
_LEAST_MHZ = 50
Hardware = Annotated[Path | None, Field(description="A TOML file with your machines' figures; see docs/hardware.md.")]


def with_hardware(path: Path | None, kind: type[Record], fields: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """`fields` are a valid `kind`, in which the file may replace those that `names` lists, or parts of them."""
    if path is None:
        return dict(fields)
    merged = dict(fields)
    for name, value in read_fields(path).items():
        if name not in names:
            raise InputError(f"{path}: {unknown('hardware field', name, names)}")
        merged[name] = fields[name] | value if isinstance(fields[name], dict) and isinstance(value, dict) else value
    checked = kind.parse(merged, str(path)).model_dump(include=set(names))
    require_megahertz(checked.get("levels", ()), f"{path}: levels")
    return merged | checked


def read_fields(path: Path) -> Fields:
    """A TOML file, with its keys in lower case."""

    def lowered(value: object) -> object:
        if isinstance(value, list):
            return [lowered(part) for part in value]
        if not isinstance(value, dict):
            return value
        if len({key.lower() for key in value}) < len(value):
            raise InputError(f"{path}: has a field twice, in different letter case. Keep one.")
        return {key.lower(): lowered(part) for key, part in value.items()}

    if not (fields := read_toml(path)):
        raise InputError(f"{path}: has no figures. Fill it in, or leave out --hardware to take the defaults.")
    return cast(Fields, lowered(fields))


def require_megahertz(levels: Iterable[Fields], place: str) -> None:
    for level in levels:
        if level["mhz"] < _LEAST_MHZ:
            raise InputError(f"{place}: mhz = {level['mhz']} looks like GHz. Write {1000 * level['mhz']}.")
