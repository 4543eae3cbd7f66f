"""What several test files share."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

import wattbound
from wattbound import catalogue
from wattbound.running.bounding import find_bound
from wattbound.running.matching import common_target

ROOT = Path(__file__).parent.parent
FAULTS = ROOT / "tests" / "faults"
DATA = Path(os.environ.get("WATTBOUND_DATA", ROOT.parent / "shared" / "data"))
XDMOD = (
    "jobid,jobidraw,cluster,partition,qos,account,group,gid,user,uid,submit,eligible,start,end,elapsed,exitcode,state,"
    "nnodes,ncpus,reqcpus,reqmem,reqtres,alloctres,timelimit,nodelist,jobname"
)


def trace(name):
    if not (DATA / name).exists():
        pytest.skip(f"the public trace {name} is not in $WATTBOUND_DATA")
    return DATA / name


def cases(problem):
    return [json.loads(line) for line in (ROOT / "tests" / "cases" / f"{problem}.jsonl").read_text().splitlines()]


def bound_with(parameters, instance, settings, limit=None):
    """`bound`, with these parameters for the instance's oracle."""
    problem = catalogue.problem(instance.problem)
    tuned = replace(problem, oracle=problem.oracle.with_parameters(parameters))
    return find_bound(tuned, instance, common_target(problem, instance, limit), settings)


def dvfs_fields(*tasks, **changes):
    """Two cold servers with two levels. Each task is (arrival, work, deadline), and they are named a, b, c, ..."""
    return {
        "format": 1,
        "problem": "dvfs",
        "tick_s": 1,
        "horizon": 100,
        "period": 10,
        "servers": 2,
        "initially_on": 0,
        "levels": [{"mhz": 2000, "watts": 88.9}, {"mhz": 3000, "watts": 174.1}],
        "idle_watts": 53,
        "off_watts": 0,
        "boot": {"ticks": 20, "watts": 110},
        "shutdown": {"ticks": 10, "watts": 90},
        "tasks": [{"id": chr(97 + k), "arrival": a, "work": w, "deadline": d} for k, (a, w, d) in enumerate(tasks)],
    } | changes


def dvfs_instance(*tasks, **changes):
    return wattbound.load(dvfs_fields(*tasks, **changes))


# Each problem's example policy, and the built-in method that it rewrites.
REWRITES = [
    (problem, f"{ROOT}/examples/online/{problem.replace('-', '_')}.py:{function}", built_in)
    for problem, function, built_in in [
        ("batch", "first_come", "fcfs+timeout"),
        ("dvfs", "first_fit", "ff+reactive"),
        ("provisioning", "follow_the_load", "last-value"),
        ("dispatch", "fewest_jobs", "round-robin"),
        ("placement", "least_loaded", "mlf"),
        ("two-stage", "in_turn", "round-robin+mlf"),
        ("workflow", "fullest_host", "enreal@ties=first"),
        ("priority", "earliest_end", "min-turnaround"),
    ]
]
