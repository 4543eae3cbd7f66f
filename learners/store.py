"""Model files. Each is a safetensors file, which holds numbers and JSON but no code, with one or more trained parts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from wattbound.core.errors import InputError, NoModel
from wattbound.core.files import FilePath, read_bytes
from wattbound.core.outputs import replacing
from wattbound.core.training import Part

SHIPPED = Path(__file__).parent / "models"
_KEY = "wattbound"


def save_model(parts: Sequence[Part], path: FilePath) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(model_bytes(parts))


def model_bytes(parts: Sequence[Part]) -> bytes:
    tensors = {
        f"{k}/{name}": np.ascontiguousarray(w) for k, part in enumerate(parts) for name, w in part.weights.items()
    }
    header = {"format": 1, "parts": [{"learner": p.learner, "fits": p.fits, "record": p.record} for p in parts]}
    return safetensors.numpy.save(tensors, {_KEY: json.dumps(header)})


def load_model(path: FilePath) -> list[Part]:
    return parse_model(read_bytes(path), str(path))


@lru_cache(maxsize=32)
def parse_model(content: bytes, origin: str) -> list[Part]:
    try:
        tensors = safetensors.numpy.load(content)
        header = json.loads(json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"][_KEY])
        version, parts = header["format"], []
        for k, part in enumerate(header["parts"] if version == 1 else ()):
            weights = {name.removeprefix(f"{k}/"): w for name, w in tensors.items() if name.startswith(f"{k}/")}
            parts.append(Part(part["learner"], dict(part["fits"]), weights, dict(part["record"])))
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError):
        raise InputError(f"{origin}: is not a model file, or is damaged. Make one with `wattbound train`.") from None
    if version != 1:
        raise InputError(f"{origin}: this release reads models of format 1, not {version}. Upgrade wattbound.")
    return parts


@cache
def _shipped() -> list[Part]:
    return [part for path in sorted(SHIPPED.glob("*.safetensors")) for part in load_model(path)]


@dataclass(frozen=True)
class Shelf:
    """The models on hand for one method. A learner that the user's files hold never falls back on a shipped model.

    `spare` models come after the shipped ones.
    """

    given: Sequence[Part]
    how_to_train: str
    spare: Sequence[Part] = ()

    def find(self, learner: str, fits: dict[str, Any]) -> Part:
        wanted = json.loads(json.dumps(fits))
        given = [part for part in self.given if part.learner == learner]
        candidates = given or [part for part in (*_shipped(), *self.spare) if part.learner == learner]
        for part in candidates:
            if part.fits == wanted:
                return part
        differences = min(
            ([k for k in wanted if wanted[k] != p.fits.get(k)] for p in candidates), key=len, default=["set-up"]
        )
        mismatch = f"{learner} model was trained for other {' and '.join(differences).replace('_', ' ')}"
        if given:
            raise InputError(f"The given {mismatch}. {self.how_to_train}")
        error = NoModel(f"The shipped {mismatch}. {self.how_to_train}")
        error.learner = learner
        error.fits = wanted
        raise error
