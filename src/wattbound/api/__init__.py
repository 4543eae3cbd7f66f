"""The Python API. Each command of the command line is one function here."""

from wattbound.api.instances import export, fetch, formulate, generate, library
from wattbound.api.learning import environment, train
from wattbound.api.measuring import bound, check, comparisons, front, gap, methods, run, worst
from wattbound.api.operating import audit
from wattbound.api.publishing import report, study
from wattbound.core.outputs import save
from wattbound.core.results import Bound
from wattbound.running.bounding import Bounded
from wattbound.running.gaps import Comparison, GapRow
from wattbound.running.marks import agent, online
from wattbound.running.methods import Outcome
from wattbound.running.worst import Worst
from wattbound.sources import load

__all__ = [
    "Bound",
    "Bounded",
    "Comparison",
    "GapRow",
    "Outcome",
    "Worst",
    "agent",
    "audit",
    "bound",
    "check",
    "comparisons",
    "environment",
    "export",
    "fetch",
    "formulate",
    "front",
    "gap",
    "generate",
    "library",
    "load",
    "methods",
    "online",
    "report",
    "run",
    "save",
    "study",
    "train",
    "worst",
]
