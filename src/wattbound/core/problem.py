"""What a problem supplies to the shared code, grouped by capability.

A catalogue entry names its heavy modules through `Lazy`, so that commands start quickly.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

from wattbound.core.errors import InputError, unknown
from wattbound.core.extras import require_extra
from wattbound.core.lazy import Lazy
from wattbound.core.methods import Method, Trainer
from wattbound.core.options import parameters
from wattbound.core.results import Bound, Formulation, Score
from wattbound.core.schema import Certificate, Fields, InstanceT, SolutionT

if TYPE_CHECKING:
    from gymnasium import Env
    from matplotlib.figure import Figure
    from numpy.random import Generator

    from wattbound.core.files import FilePath
    from wattbound.core.settings import Settings
    from wattbound.core.stopping import Aim


CertificateT = TypeVar("CertificateT", bound=Certificate)


def _unchanged(instance: InstanceT, solution: SolutionT) -> SolutionT:
    return solution


@dataclass(frozen=True)
class Formats(Generic[InstanceT, SolutionT]):
    """The kinds of file. `read_table` reads another simulator's schedule, and `complete` adds what that leaves out."""

    instance: type[InstanceT]
    solution: type[SolutionT]
    read_table: Callable[[InstanceT, FilePath], Fields] | None = None
    complete: Callable[[InstanceT, Fields, str], Fields] | None = None


@dataclass(frozen=True)
class Rules(Generic[InstanceT, SolutionT]):
    """How solutions are scored and compared.

    `match(instance, solution)` is the instance whose solutions at service limit 0 serve no item worse than that
    solution does. A problem without it is matched by its total service. `carry(instance, solution)` restates, for
    this instance, a solution of one that differs from it by matching alone.
    """

    evaluate: Callable[[InstanceT, SolutionT], Score]
    floor: Callable[[InstanceT, float], float]
    match: Callable[[InstanceT, SolutionT], InstanceT] | None = None
    carry: Callable[[InstanceT, SolutionT], SolutionT] = _unchanged


@dataclass(frozen=True)
class Measures(Generic[InstanceT]):
    """What the objective and the service are called, and the service limit that applies if the user gives none.

    If service `is_count`, a fractional limit is refused. `beside_service` is a detail that tables show next to it.
    With `default_match`, a user who gives no limit gets the solutions that serve no worse than that method instead.
    A table leaves the service out unless it `shows_service`, for where the lateness beside it says the same.
    `conditions` are sentences on whatever a reader must know of an instance before drawing a conclusion.
    `matched_service` completes "the best solution in which", for those that serve no item worse than a method.
    """

    service: str | None
    objective: str | Callable[[InstanceT], str] = "energy (J)"
    is_count: bool = False
    beside_service: str | None = None
    default_service_limit: float = 0
    default_match: str | None = None
    shows_service: bool = True
    conditions: Callable[[InstanceT], list[str]] = lambda instance: []
    matched_service: str = "nothing is more overdue"

    def unit(self, instance: InstanceT) -> str:
        """What the objective is, for a table's header."""
        return self.objective if isinstance(self.objective, str) else self.objective(instance)


@dataclass(frozen=True)
class Certificates(Generic[InstanceT, CertificateT]):
    """A problem's kind of certificate, and the function that recomputes the bound of one."""

    kind: type[CertificateT]
    value: Callable[[InstanceT, CertificateT], float]


class Opening(NamedTuple):
    """What a search at one service limit starts from: its `aim` at a proof, and a quick bound with a certificate."""

    aim: Aim | None
    plain_bound: Bound


@dataclass(frozen=True)
class Oracle(Generic[InstanceT, SolutionT]):
    """How a problem is bounded and solved.

    Attributes:
        opening: `opening(instance, limit, parameters)`. The driver books every limit's aim, and then the bounds.
        auto: `auto(oracle, parameters)` is the default search.
        milp: The exact model. It may leave out whatever some optimum does without.
        certificates: How its certificates are read and valued.
        rehearsals: `rehearsals(instance)` lists functions that call each kernel that its search needs, slowest first.
        whole_milp: The exact model for a user to add to, if `milp` leaves solutions out.
        compact: An exact model that solves faster, which all solvers but CP-SAT get in place of `milp`. Users never
            see it, so it may have continuous variables, and other components on other instances.
        priced: `priced(instance, price, seconds)` bounds the objective plus a price for each second of lateness.
        resumes: Whether `auto` goes on where it left off, so that its time can be given in short turns.
        cpsat: `cpsat(emit, instance, limit, deadline, cutoff)` is an exact model of CP-SAT's own, for use in place of
            `milp`. It need not look at solutions that cost `cutoff` or more.
        start_s: A general solver starts from the best solution that `auto` finds in at most so many seconds.
    """

    opening: Callable[..., Opening]
    auto: Callable[..., None]
    milp: Callable[[InstanceT, float], Formulation[SolutionT]]
    certificates: Certificates[InstanceT, Any]
    rehearsals: Callable[[InstanceT], Sequence[Callable[[], None]]]
    whole_milp: Callable[[InstanceT, float], Formulation[SolutionT]] | None = None
    compact: Callable[[InstanceT, float], Formulation[SolutionT]] | None = None
    priced: Callable[[InstanceT, float, float], float] | None = None
    resumes: bool = False
    cpsat: Callable[..., None] | None = None
    start_s: float = 3.0

    @classmethod
    def in_folder(cls, folder: str, certificate: type[Certificate], *extras: str, suffix: str = "") -> Self:
        """The oracle whose parts have their usual places in a folder of `formulations`.

        `extras` name the optional parts that it has. Where two problems share a folder, the second one's functions
        end in `suffix`.
        """

        def part(place: str) -> Lazy:
            return Lazy(f"formulations.{folder}.{place}{suffix}")

        optional = {
            "whole_milp": "milp:build_whole",
            "compact": "compact:build",
            "priced": "bounds.priced:total_bound",
            "cpsat": "cpsat:solve",
        }
        extra: dict[str, Any] = {name: part(optional[name]) for name in extras}
        return cls(
            opening=part("auto:opening"),
            auto=part("auto:auto"),
            milp=part("milp:build"),
            certificates=Certificates(certificate, part("bounds.certificate:value")),
            rehearsals=part("rehearsals:rehearsals"),
            **extra,
        )

    def with_parameters(self, parameters: object) -> Self:
        """The same oracle, with another value of its `Parameters` dataclass."""
        opening = partial(self.opening, parameters=parameters)
        return replace(self, opening=opening, auto=partial(self.auto, parameters=parameters))


@dataclass(frozen=True)
class Online:
    """The classes that play online policies. `trainers` are those that serve several methods at once."""

    simulator: Lazy
    environment: Lazy | None = None
    trainers: Mapping[str, Trainer] = field(default_factory=dict)


class Workload(NamedTuple):
    """The `field` of an instance that holds its work, and the generator's `options` for a small one of some size."""

    field: str
    options: Callable[[int], Fields]
    size: int = 6


class Bar(NamedTuple):
    """The state of so many `machines`, from `machine` on, during a stretch of ticks, for a timeline."""

    machine: int
    begin: float
    end: float
    state: str
    machines: int = 1


@dataclass(frozen=True)
class Displays(Generic[InstanceT, SolutionT]):
    """A solution as the bars of a timeline, and the trade-off between an instance's two aims.

    `figures` are the problem's own for a report, by their captions. Each is drawn from a gap table's comparison.
    `axes` name the timeline's. `prices(instance, certificate)` gives a bound's prices over time, as rows.
    """

    timeline: Callable[[InstanceT, SolutionT], Iterable[Bar]]
    front: Callable[[InstanceT, Generator, Settings], list[dict[str, object]]] | None = None
    figures: Mapping[str, Callable[..., Figure]] = field(default_factory=dict)
    axes: tuple[str, str] = ("tick", "machine")
    prices: Callable[[InstanceT, Any], list[dict[str, object]]] | None = None


@dataclass(frozen=True)
class Problem(Generic[InstanceT, SolutionT]):
    """One catalogue entry. Shared code is handed this, and never looks at its name.

    `generator` makes instances, and its signature lists the options of `generate`.
    """

    name: str
    formats: Formats[InstanceT, SolutionT]
    rules: Rules[InstanceT, SolutionT]
    measures: Measures[InstanceT]
    oracle: Oracle[InstanceT, SolutionT]
    generator: Lazy
    methods: Callable[[], Sequence[Method[SolutionT]]]
    online: Online
    workload: Workload
    displays: Displays[InstanceT, SolutionT]

    def environment(self, options: Iterable[str] = ()) -> Callable[..., Env[Any, Any]]:
        """The class, once it is known to take these options."""
        if self.online.environment is None:
            raise InputError(f"{self.name} has no Gymnasium environment.")
        require_extra("learn")
        known = parameters(kind := self.online.environment.load())
        for name in sorted(set(options) - known.keys()):
            raise unknown(f"{self.name} environment option", name, known)
        return kind

    def main_methods(self) -> list[str]:
        """What `gap` runs by default."""
        return [method.name for method in self.methods() if method.main]


# A problem that is looked up by name, so that its types are known only when the program runs.
AnyProblem = Problem[Any, Any]
