"""J-OPT and its baselines, from Jayanetti and Buyya, and the earliest-finish schedule that sets deadlines.

Departures: links have no contention, so the link-load term of equation 8 is 1; and EnREAL does not migrate.
HEROS-DAG breaks ties at random, as in section V. The paper does not say how EnREAL does, and here it does the same.
"""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from wattbound.core.errors import DoesNotApply
from wattbound.core.schema import Floats, Ints
from wattbound.heuristics.workflow import engine
from wattbound.heuristics.workflow.graph import dispatch_order, names
from wattbound.problems import workflow
from wattbound.problems.workflow.fat_tree import POD, RACK
from wattbound.problems.workflow.graph import Plan, assemble, graph, hosts_needed

_RULES = {"heros-dag": engine.HEROS, "enreal": engine.ENREAL, "random-ff": engine.RANDOM}


class Hindsight(NamedTuple):
    """An offline schedule's order of tasks, and how long each may wait for a host that is awake."""

    order: Ints
    patience: Ints


def j_opt(
    instance: workflow.Instance, rng: np.random.Generator, *, alpha: Annotated[float, Field(ge=0, le=1)] = 0.5
) -> workflow.Solution:
    """`alpha` weighs a host's efficiency against its closeness to the task's data."""
    return assemble(instance, dispatch(instance, engine.J_OPT, alpha=alpha))


def baseline(
    instance: workflow.Instance, rng: np.random.Generator, *, rule: str, ties: Literal["random", "first"] = "random"
) -> workflow.Solution:
    """Breaking `ties` by the first host keeps tasks close together, which the paper's baselines do not try for."""
    plan = dispatch(instance, _RULES[rule], seed=int(rng.integers(2**31)), random_ties=ties == "random")
    return assemble(instance, plan)


def earliest_finish(instance: workflow.Instance) -> Plan:
    """Each task joins the parent whose data would come last, if that host has room, and else the fullest host."""
    order = dispatch_order(instance)
    return dispatch(instance, engine.EARLIEST, hindsight=Hindsight(order, np.zeros_like(order)))


def dispatch(
    instance: workflow.Instance,
    rule: int,
    *,
    alpha: float = 0.5,
    seed: int = 0,
    random_ties: bool = False,
    hindsight: Hindsight | None = None,
) -> Plan:
    """The schedule is online unless it has `hindsight`."""
    g = graph(instance)
    hosts = np.arange(instance.network.hosts)
    for task in np.flatnonzero(hosts_needed(instance) > len(hosts)):
        raise DoesNotApply(f"Task {names(instance)[task]} is wider than the cluster, so nothing can schedule it.")
    order, patience = hindsight or (dispatch_order(instance), np.zeros_like(g.ticks))
    rack, pod = (hosts // instance.network.group_size(tier) for tier in (RACK, POD))
    cluster = engine.Cluster(
        rule,
        float(alpha),
        instance.host.cores,
        rack,
        pod,
        _scores(instance.host),
        patience,
        hindsight is not None,
        random_ties,
    )
    return Plan(*engine.dispatch(g, cluster, np.argsort(order), np.append(0, np.cumsum(g.instances)), seed))


def _scores(host: workflow.Host) -> Floats:
    """Equation 7, by cores in use: performance per watt, cut down as the load passes 90%."""
    load = np.arange(host.cores + 1) / host.cores
    watts = host.idle_watts + (host.peak_watts - host.idle_watts) * load
    return load / np.where(watts > 0, watts, 1) * (1 - 1.2 / (1 + np.exp(-110 * (load - 0.9))))
