"""The Python API. Each command of the command line is one function here."""

from wattbound.api.instances import export, formulate, generate, library
from wattbound.api.learning import environment, train
from wattbound.api.measuring import bound, check, comparisons, front, gap, methods, run
from wattbound.api.operating import audit
from wattbound.api.publishing import report, study
from wattbound.core.outputs import save
from wattbound.core.results import Bound
from wattbound.running.bounding import Bounded
from wattbound.running.gaps import Comparison, GapRow
from wattbound.running.methods import Outcome
from wattbound.sources import load

__all__ = [
    "Bound",
    "Bounded",
    "Comparison",
    "GapRow",
    "Outcome",
    "audit",
    "bound",
    "check",
    "comparisons",
    "environment",
    "export",
    "formulate",
    "front",
    "gap",
    "generate",
    "library",
    "load",
    "methods",
    "report",
    "run",
    "save",
    "study",
    "train",
]
