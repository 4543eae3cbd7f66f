"""J-OPT and its baselines, from Jayanetti and Buyya, and the earliest-finish schedule that sets deadlines.

Departures: links have no contention, so the link-load term of equation 8 is 1; and EnREAL does not migrate.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from wattbound.core.errors import DoesNotApply
from wattbound.core.schema import Floats, Ints
from wattbound.heuristics.workflow import engine
from wattbound.heuristics.workflow.graph import Plan, assemble, graph, hosts_needed, longest_after, names
from wattbound.problems import workflow
from wattbound.problems.fat_tree import POD, RACK

_RULES = {"heros-dag": engine.HEROS, "enreal": engine.ENREAL, "random-ff": engine.RANDOM}


def j_opt(
    instance: workflow.Instance, rng: np.random.Generator, *, alpha: Annotated[float, Field(ge=0, le=1)] = 0.5
) -> workflow.Solution:
    """`alpha` weighs a host's efficiency against its closeness to the task's data."""
    return assemble(instance, dispatch(instance, engine.J_OPT, alpha=alpha))


def baseline(instance: workflow.Instance, rng: np.random.Generator, *, rule: str) -> workflow.Solution:
    return assemble(instance, dispatch(instance, _RULES[rule], seed=int(rng.integers(2**31))))


def earliest_finish(instance: workflow.Instance) -> Plan:
    """Each task joins the parent whose data would come last, if that host has room, and else the fullest host."""
    return dispatch(instance, engine.EARLIEST)


def upward_rank(instance: workflow.Instance) -> Floats:
    """Equations 4 to 6."""
    g = graph(instance)
    return g.ticks + longest_after(g, g.ticks, g.transfer)


def dispatch(
    instance: workflow.Instance,
    rule: int,
    *,
    alpha: float = 0.5,
    seed: int = 0,
    order: Ints | None = None,
    patience: Ints | None = None,
) -> Plan:
    """By default, tasks go first come, first served by workflow, and by upward rank within one."""
    g, hosts = graph(instance), np.arange(instance.network.hosts)
    for task in np.flatnonzero(hosts_needed(instance) > len(hosts)):
        raise DoesNotApply(f"Task {names(instance)[task]} is wider than the cluster, so nothing can schedule it.")
    if order is None:
        order = np.lexsort((-upward_rank(instance), g.flow, g.release))
    rack, pod = (hosts // instance.network.group_size(tier) for tier in (RACK, POD))
    patience = np.zeros_like(g.ticks) if patience is None else patience
    cluster = engine.Cluster(rule, float(alpha), instance.host.cores, rack, pod, _scores(instance.host), patience)
    return Plan(*engine.dispatch(g, cluster, np.argsort(order), np.append(0, np.cumsum(g.instances)), seed))


def _scores(host: workflow.Host) -> Floats:
    """Equation 7, by cores in use: performance per watt, cut down as the load passes 90%."""
    load = np.arange(host.cores + 1) / host.cores
    watts = host.idle_watts + (host.peak_watts - host.idle_watts) * load
    return load / np.where(watts > 0, watts, 1) * (1 - 1.2 / (1 + np.exp(-110 * (load - 0.9))))
