"""Naming a function or a class without importing its module, so that a command loads only what it uses."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Lazy:
    """`path` lies within wattbound, as in "formulations.batch.milp:build". Calling this calls what it names."""

    path: str

    def load(self) -> Any:
        return resolve_name(f"wattbound.{self.path}")

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.load()(*arguments, **options)
