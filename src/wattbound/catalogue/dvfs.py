"""The catalogue entry for `dvfs`."""

from functools import partial

from wattbound.core.problem import Lazy, Method, Problem
from wattbound.problems import dvfs

_PAPER = "Ma et al., DVFS and On/Off Switching"
_POLICIES = ("always-on", "reactive", "soft-reactive", "probability")
_MAIN_BASELINES = ("ff+soft-reactive", "bfd+reactive", "bfd+soft-reactive")

PROBLEM: Problem[dvfs.Instance, dvfs.Solution] = Problem(
    name="dvfs",
    instance=dvfs.Instance,
    solution=dvfs.Solution,
    evaluate=dvfs.evaluate,
    floor=dvfs.floor,
    generate=Lazy("instances.dvfs:generate"),
    methods=[
        Method(
            f"{allocator}+{policy}",
            partial(Lazy("heuristics.dvfs.policies:simulate"), allocator=allocator, policy=policy),
            online=True,
            source=_PAPER,
            main=allocator == "eta" or f"{allocator}+{policy}" in _MAIN_BASELINES,
        )
        for allocator in ("eta", "ff", "bfd")
        for policy in _POLICIES
    ],
    milp=Lazy("formulations.dvfs.milp:build"),
    auto=Lazy("formulations.dvfs.auto:auto"),
    service_name="late tasks",
    demo={"tasks": 300, "arrivals": "bursty", "servers": 20},
    certificate=dvfs.Certificate,
    verify=Lazy("formulations.dvfs.certificate:verify"),
)
