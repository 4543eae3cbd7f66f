"""Writing a model for other solvers."""

from pathlib import Path
from typing import Any, TypedDict

from wattbound.core.errors import InputError
from wattbound.core.files import FilePath
from wattbound.core.outputs import replacing
from wattbound.core.streams import output_to_stderr


class ModelSize(TypedDict):
    """As a solver reads the file. The objective is no row."""

    rows: int
    columns: int
    nonzeros: int


def model_format(path: FilePath) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".mps", ".lp"):
        raise InputError(f"{path}: the name must end in .mps or .lp, to choose the format.")
    return suffix[1:]


def write_model(model: Any, path: FilePath) -> ModelSize:
    """Names in the file come from component names and numeric indices, never from users' ids."""
    import highspy
    import pyomo.environ  # noqa: F401  (registers the writers)

    # GLPK cannot read the section of an MPS file that gives the sense. Without it, every solver minimises.
    options = {"symbolic_solver_labels": True} | ({"skip_objective_sense": True} if model_format(path) == "mps" else {})
    with replacing(path) as scratch, output_to_stderr():
        model.write(str(scratch), io_options=options)
        reader = highspy.Highs()
        reader.setOptionValue("output_flag", False)
        reader.readModel(str(scratch))
    return ModelSize(rows=reader.getNumRow(), columns=reader.getNumCol(), nonzeros=reader.getNumNz())
