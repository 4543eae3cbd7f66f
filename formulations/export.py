"""Writing a model for other solvers."""

from pathlib import Path
from typing import Any

from wattbound.core.errors import InputError
from wattbound.core.files import FilePath
from wattbound.core.outputs import replacing


def model_format(path: FilePath) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".mps", ".lp"):
        raise InputError(f"{path}: the name must end in .mps or .lp, to choose the format.")
    return suffix[1:]


def write_model(model: Any, path: FilePath) -> None:
    """Names in the file come from component names and numeric indices, never from users' ids."""
    import pyomo.environ  # noqa: F401  (registers the writers)

    with replacing(path) as scratch:
        model.write(str(scratch), format=model_format(path), io_options={"symbolic_solver_labels": True})
