"""The catalogue entry for `dvfs`."""

from functools import partial

from wattbound.core.problem import OURS, Lazy, Method, Problem
from wattbound.problems import dvfs

_PAPER = "Ma et al., DVFS and On/Off Switching"
_POLICIES = ("always-on", "reactive", "soft-reactive", "probability")
_MAIN_BASELINES = ("ff+soft-reactive", "bfd+reactive", "bfd+soft-reactive")
_ALLOCATORS = ("eta", "ff", "bfd")
_TIMEOUT = Lazy("heuristics.dvfs.policies:timeout")
_TRAIN = Lazy("learners.dvfs.training:train")
_TRAINERS = {learner: partial(_TRAIN, learners=[learner]) for learner in ("a2c", "dqn", "dqn-plus")}


def _heuristic(allocator: str, policy: str) -> Method[dvfs.Instance, dvfs.Solution]:
    name, run = f"{allocator}+{policy}", Lazy("heuristics.dvfs.policies:simulate")
    main = allocator == "eta" or name in _MAIN_BASELINES
    return Method(name, partial(run, allocator=allocator, policy=policy), online=True, source=_PAPER, main=main)


def _learned(allocator: str, learner: str) -> Method[dvfs.Instance, dvfs.Solution]:
    """Not main: loading torch alone would double the time of a small `gap`."""
    return Method(
        f"{allocator}+{learner}",
        partial(Lazy("learners.dvfs.policies:solve"), allocator=allocator, learner=learner),
        online=True,
        source=OURS if learner == "dqn-plus" else _PAPER,
        main=False,
        learners=[learner],
        train=_TRAINERS[learner],
        offline_options={"forecaster": "known"},
    )


PROBLEM: Problem[dvfs.Instance, dvfs.Solution] = Problem(
    name="dvfs",
    instance=dvfs.Instance,
    solution=dvfs.Solution,
    evaluate=dvfs.evaluate,
    floor=dvfs.floor,
    generate=Lazy("instances.dvfs:generate"),
    methods=[
        *(_heuristic(allocator, policy) for allocator in _ALLOCATORS for policy in _POLICIES),
        *(_learned(allocator, learner) for allocator in _ALLOCATORS for learner in _TRAINERS),
        *(Method(f"{name}+timeout", partial(_TIMEOUT, allocator=name), True, OURS, main=False) for name in _ALLOCATORS),
        Method("planner", Lazy("heuristics.dvfs.planner:planner"), online=True, source=OURS),
    ],
    milp=Lazy("formulations.dvfs.milp:build"),
    auto=Lazy("formulations.dvfs.auto:auto"),
    service_name="late tasks",
    timeline=Lazy("bench.timelines:of_dvfs"),
    environment=Lazy("learners.dvfs.env:DvfsEnv"),
    trainers={**_TRAINERS, "all": _TRAIN},
    simulation=Lazy("heuristics.dvfs.simulator:Simulator"),
    read_table=Lazy("instances.dvfs_schedule:read_runs"),
    complete=Lazy("instances.dvfs_schedule:with_power"),
    own_methods=Lazy("bench.savings:methods"),
    own_figures=Lazy("bench.savings:figures"),
    certificate=dvfs.Certificate,
    verify=Lazy("formulations.dvfs.certificate:verify"),
)
