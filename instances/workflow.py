"""Instances of `workflow`: workflows from files or at random, put on a cluster, with deadlines that can be met."""

import math
import re
from collections import Counter
from itertools import count, pairwise
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from wattbound.core.errors import InputError
from wattbound.core.files import read_bytes, read_json
from wattbound.heuristics.workflow.methods import earliest_finish
from wattbound.instances.readers.alibaba import read_alibaba
from wattbound.instances.readers.dag import Dag, Step
from wattbound.instances.readers.dax import read_dax
from wattbound.instances.readers.hardware import Hardware, with_hardware
from wattbound.instances.readers.sheets import read_trace
from wattbound.instances.readers.wfformat import read_wfformat
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph

Share = Annotated[float, Field(ge=0, le=1)]
Paths = Annotated[list[Path], BeforeValidator(lambda paths: [paths] if isinstance(paths, str | Path) else paths)]
_MAX_TASKS = 500_000
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}


def generate(
    rng: np.random.Generator,
    *,
    trace: Annotated[Paths, Field(description="Pegasus DAX, WfFormat or Alibaba batch tasks. Repeatable.")] = [],  # noqa: B006
    tasks: Annotated[
        int | None, Field(ge=0, le=10**5, description="Tasks in each random workflow (default: 12).")
    ] = None,
    workflows: Annotated[int | None, Field(ge=0, le=10**5, description="Draw a Poisson mix of this many.")] = None,
    rate: Annotated[
        float | None, Field(gt=0, description="Workflows a second in the mix (default: from --load).")
    ] = None,
    load: Annotated[float, Field(gt=0, description="The share of all cores that the mix asks for.")] = 0.3,
    hosts: Annotated[int, Field(ge=1, le=10**5, description="Hosts, in the smallest fat tree that holds them.")] = 16,
    cores: Annotated[int, Field(ge=1, le=10**4, description="Cores in each host.")] = 8,
    bandwidth: Annotated[str, Field(description="Of each link, such as 100Mbit.")] = "1Gbit",
    tick: Annotated[float, Field(ge=1e-6, le=1e6, description="Seconds in a tick.")] = 0.1,
    slack: Annotated[float, Field(gt=0, le=1e6, description="Deadlines, in earliest-finish response times.")] = 1,
    idle_watts: Annotated[float, Field(ge=0, description="A host's power when awake.")] = 120,
    peak_watts: Annotated[float, Field(ge=0, description="A host's power when full.")] = 274,
    switch_watts: Annotated[float, Field(ge=0, description="A switch's power when it is on.")] = 66.7,
    data_probability: Annotated[Share, Field(description="That an edge of unknown size carries data.")] = 0.5,
    edge_bytes: Annotated[int, Field(ge=0, le=10**15, description="What such an edge carries.")] = 25_000_000,
    chatty: Annotated[Share, Field(description="The chance that a task's instances talk while it runs.")] = 0.2,
    hardware: Hardware = None,
) -> workflow.Instance:
    """Workflows with deadlines, on hosts that a fat tree joins."""
    if trace and tasks is not None:
        raise InputError("--tasks describes random workflows. Leave it out, or leave out --trace.")
    if rate is not None and workflows is None:
        raise InputError("--rate describes a mix. Give --workflows too.")
    host = {"cores": cores, "idle_watts": idle_watts, "peak_watts": peak_watts}
    fields: dict[str, Any] = {
        "tick_s": tick,
        "network": _network(hosts, bandwidth, tick) | {"switch_watts": switch_watts},
        "host": host,
        "workflows": [],
    }
    fields = with_hardware(hardware, workflow.Instance, fields, "host", "network")
    hosts = fields["network"]["hosts"]
    cores = fields["host"]["cores"]
    oddities = Counter[str]()
    if trace:
        dags = [dag for path in trace for dag in read_workflows(path, oddities)]
        if not dags:
            raise InputError(f"{trace[0]}: holds no task. Is it a workflow?")
        _require_size((workflows or len(dags)) * sum(len(dag.steps) for dag in dags) / len(dags))
    else:
        sizes = [12 if tasks is None else tasks] * (1 if workflows is None else workflows)
        _require_size(sum(sizes))
        dags = [_layered(rng, f"w{index}", size, tick, cores) for index, size in enumerate(sizes)]
    notes = [f"Read {_totals(dags)}."] if trace else []
    releases = [dag.submit_s for dag in dags]
    if workflows is not None:
        # Every workflow is drawn once before any is drawn twice.
        rounds = [rng.permutation(len(dags)) for _ in range(-(-workflows // max(len(dags), 1)))]
        dags = [dags[index] for index in np.ravel(rounds)[:workflows]]
        work = sum(max(s.seconds, tick) * s.instances * s.cores for dag in dags for s in dag.steps.values())
        rate = rate or load * hosts * cores * max(workflows, 1) / max(work, tick)
        releases = np.append(0, np.cumsum(rng.exponential(1 / rate, workflows)))[:-1].tolist()

    def size(known: int | None) -> int:
        return known if known is not None else edge_bytes * (rng.random() < data_probability)

    flows = []
    seen = Counter[str]()
    for dag, release in zip(dags, releases, strict=True):
        seen[dag.name] += 1
        name = f"{dag.name}#{seen[dag.name]}" if seen[dag.name] > 1 else dag.name
        at = round(release / tick)
        waves = {key: _waves(key, step, tick, hosts, cores, oddities) for key, step in dag.steps.items()}
        talks = {key: step.instances > 1 and bool(rng.random() < chatty) for key, step in dag.steps.items()}
        edges = [(waves[a][-1], waves[b][0], size(known)) for (a, b), known in dag.edges.items()]
        edges += [(a, b, 0) for chain in waves.values() for a, b in pairwise(chain)]
        listed = {
            "tasks": [wave | {"chatty": talks[key]} for key, chain in waves.items() for wave in chain],
            "edges": [{"parent": a["id"], "child": b["id"], "bytes": size} for a, b, size in edges],
        }
        flows.append({"id": name, "release": at, "deadline": at, **listed})
    notes += [f"{count:,} × {what}." for what, count in (+oddities).items()]
    fields |= {"workflows": flows, "meta": {"oddities": dict(+oddities), "notes": notes}}
    return _with_deadlines(workflow.Instance.parse(fields, "generate workflow"), slack)


def read_workflows(path: Path, oddities: Counter[str]) -> list[Dag]:
    """The format shows in the first character."""
    sheet = read_trace(path)
    text = sheet.text
    if text.lstrip().startswith("<"):
        return [read_dax(read_bytes(path), str(path), oddities)]
    if text.lstrip().startswith("{"):
        return [read_wfformat(read_json(path), str(path), oddities)]
    return read_alibaba(sheet, str(path), oddities)


def _require_size(tasks: float) -> None:
    if tasks > _MAX_TASKS:
        raise InputError(f"That makes {tasks:,.0f} tasks in all, over the limit of {_MAX_TASKS:,}. Ask for fewer.")


def _totals(dags: list[Dag]) -> str:
    tasks = sum(len(dag.steps) for dag in dags)
    edges = sum(len(dag.edges) for dag in dags)
    return f"{tasks:,} tasks and {edges:,} edges" + f", in {len(dags):,} workflows" * (len(dags) > 1)


def _layered(rng: np.random.Generator, name: str, tasks: int, tick: float, cores: int) -> Dag:
    """About √tasks layers. A task takes 1 to 8 ticks and up to half a host, and has up to three parents."""
    steps = {
        f"t{k}": Step(tick * rng.integers(1, 9), 1, int(rng.integers(max(cores // 2, 1))) + 1) for k in range(tasks)
    }
    layer = np.sort(rng.integers(max(round(math.sqrt(tasks)), 1), size=tasks))
    dag = Dag(name, steps)
    for above, below in pairwise(np.split(np.arange(tasks), np.flatnonzero(np.diff(layer)) + 1)):
        dag.edges |= {(f"t{p}", f"t{c}"): None for c in below for p in rng.choice(above, rng.integers(1, 4))}
    return dag


def _waves(name: str, step: Step, tick: float, hosts: int, cores: int, oddities: Counter[str]) -> list[dict[str, Any]]:
    """The task or, if it is wider than the cluster, the chain of waves that it becomes."""
    oddities["negative run time, taken as one tick"] += step.seconds < 0
    oddities["run time 0, taken as one tick"] += step.seconds == 0
    oddities["instance wider than a host, given one whole host"] += step.cores > cores
    if step.instances > workflow.MAX_INSTANCES:
        raise InputError(f'Task "{name}" has more than the limit of {workflow.MAX_INSTANCES:,} instances.')
    shape = {"ticks": max(math.ceil(step.seconds / tick - 1e-9), 1), "cores": min(step.cores, cores)}
    room = hosts * (cores // shape["cores"])
    sizes = [min(room, left) for left in range(step.instances, 0, -room)]
    oddities["task wider than the cluster, split into waves"] += len(sizes) > 1
    return [{"id": name + f"#{k + 1}" * (len(sizes) > 1), "instances": n, **shape} for k, n in enumerate(sizes)]


def _network(hosts: int, bandwidth: str, tick: float) -> dict[str, Any]:
    match = re.fullmatch(r"(\d+\.?\d*(?:e\d\d?)?) *([kmgt]?)(?:bit|bit/s|bps|b/s)?", bandwidth.strip().lower())
    if match is None or bandwidth.endswith("B/s"):
        raise InputError(f'--bandwidth: "{bandwidth}" is not in bits a second. Write it like 1Gbit or 100Mbit.')
    return {
        "k": next(k for k in count(4, 2) if k**3 // 4 >= hosts),
        "hosts": hosts,
        "bytes_per_tick": round(float(match[1]) * _PREFIXES[match[2]] * tick / 8),
        "port_watts": 1,
    }


def _with_deadlines(instance: workflow.Instance, slack: float) -> workflow.Instance:
    g = graph(instance)
    response = np.zeros(len(instance.workflows), np.int64)
    np.maximum.at(response, g.flow, earliest_finish(instance).start + g.ticks - g.release)
    flows = zip(instance.workflows, response.tolist(), strict=True)
    return instance.replace(
        workflows=[dict(f) | {"deadline": f.release + math.ceil(slack * r - 1e-9)} for f, r in flows]
    )
