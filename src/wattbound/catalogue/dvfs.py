"""The catalogue entry for `dvfs`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from wattbound.core.lazy import Lazy
from wattbound.core.methods import OURS, Deferred, Method
from wattbound.core.problem import Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.core.schema import Fields
from wattbound.core.training import Brief, Part
from wattbound.problems import dvfs
from wattbound.problems.dvfs import Certificate, Instance, Solution
from wattbound.reporting import timelines

if TYPE_CHECKING:
    from wattbound.heuristics.dvfs.simulator import Allocator

_PAPER = "Ma et al., DVFS and On/Off Switching"
_ALLOCATORS: "tuple[Allocator, ...]" = ("eta", "ff", "bfd")
_LEARNERS = ("a2c", "dqn", "dqn-plus")
_MAIN_BASELINES = ("ff+soft-reactive", "bfd+reactive", "bfd+soft-reactive")


def _methods() -> list[Method[Solution]]:
    from wattbound.heuristics.dvfs.planner import planner
    from wattbound.heuristics.dvfs.policies import POLICIES, simulate, timeout

    def heuristic(allocator: "Allocator", policy: str) -> Method[Solution]:
        name = f"{allocator}+{policy}"
        run = partial(simulate, allocator=allocator, policy=policy)
        return Method(name, run, online=True, source=_PAPER, main=allocator == "eta" or name in _MAIN_BASELINES)

    return [
        *(heuristic(allocator, policy) for allocator in _ALLOCATORS for policy in POLICIES),
        *(_learned(allocator, learner) for allocator in _ALLOCATORS for learner in _LEARNERS),
        *(
            Method(f"{a}+timeout", partial(timeout, allocator=a), online=True, source=OURS, main=False)
            for a in _ALLOCATORS
        ),
        Method("planner", planner, online=True, source=OURS),
    ]


def _learned(allocator: "Allocator", learner: str) -> Method[Solution]:
    """Not main: loading torch alone would double the time of a small `gap`."""

    def load() -> Callable[..., Solution]:
        from wattbound.learners.dvfs.policies import solve

        return partial(solve, allocator=allocator, learner=learner)

    return Method(
        f"{allocator}+{learner}",
        Deferred(load),
        online=True,
        source=OURS if learner == "dqn-plus" else _PAPER,
        main=False,
        learners=[learner],
        train=partial(_train, [learner]),
        offline_options={"forecaster": "known"},
    )


def _train(learners: Sequence[str], brief: Brief) -> list[Part]:
    from wattbound.learners.dvfs.training import train

    return train(brief, learners)


def _complete(instance: Instance, solution: Fields, origin: str) -> Fields:
    if "power" in solution:
        return solution
    from wattbound.instances.readers.dvfs_schedule import with_power

    return with_power(instance, solution, origin)


PROBLEM: Problem[Instance, Solution] = Problem(
    name="dvfs",
    formats=Formats(
        Instance, Solution, read_table=Lazy("instances.readers.dvfs_schedule:read_runs"), complete=_complete
    ),
    rules=Rules(dvfs.evaluate, dvfs.floor, dvfs.match),
    measures=Measures(service="late tasks", is_count=True, matched_service="no task is more overdue"),
    oracle=Oracle.in_folder("dvfs", Certificate, "whole_milp", "priced", "compact", "cpsat"),
    generator=Lazy("instances.dvfs:generate"),
    workload=Workload("tasks", lambda size: {"tasks": size}),
    methods=_methods,
    online=Online(
        Lazy("heuristics.dvfs.simulator:Simulator"),
        Lazy("learners.dvfs.env:DvfsEnv"),
        trainers={
            **{learner: partial(_train, [learner]) for learner in _LEARNERS},
            "all": partial(_train, ["dqn", "dqn-plus", "a2c"]),
        },
    ),
    displays=Displays(timeline=timelines.of_dvfs),
)
