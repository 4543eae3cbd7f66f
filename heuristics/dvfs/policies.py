"""The on/off policies that Ma et al., "Energy-Aware Task Scheduling Using DVFS and On/Off Switching", compare."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from wattbound.core.methods import play
from wattbound.heuristics.dvfs.simulator import Action, Allocator, Simulator, View
from wattbound.problems import dvfs


def always_on(view: View) -> Action:
    """Boot every server at tick 0, and keep it on until the horizon."""
    return Action(switch=view.cluster.servers, skip=True)


def reactive(view: View) -> Action:
    """Shut a server down as soon as it is idle."""
    return Action(timeout=0, skip=True)


def soft_reactive(view: View) -> Action:
    """Shut a server down once it has idled for the boot time multiplied by peak power over idle power."""
    cluster = view.cluster
    peak_watts = max(level.watts for level in cluster.levels)
    return Action(timeout=_idle_ticks_worth(cluster, cluster.boot.ticks * peak_watts), skip=True)


def probability(view: View) -> Action:
    """Keep a server on while idling through its mean gap costs less than a shutdown and a boot.

    The paper does not say how the mean is kept. Here it covers the server's past gaps, and the present one as it
    grows, so that a server with a history of short gaps does not idle for ever.
    """
    cluster = view.cluster
    break_even = min(_idle_ticks_worth(cluster, cluster.boot.watt_ticks + cluster.shutdown.watt_ticks), 1e18)
    credit = break_even * view.gaps - view.gap_ticks
    return Action(timeout=(credit + break_even) * (credit >= 0), skip=True)


def _idle_ticks_worth(cluster: dvfs.Instance, watt_ticks: float) -> float:
    return watt_ticks / cluster.idle_watts if cluster.idle_watts else math.inf


POLICIES = {"always-on": always_on, "reactive": reactive, "soft-reactive": soft_reactive, "probability": probability}


def simulate(instance: dvfs.Instance, rng: np.random.Generator, *, allocator: Allocator, policy: str) -> dvfs.Solution:
    return play(Simulator(instance, allocator=allocator), POLICIES[policy])


def timeout(
    instance: dvfs.Instance,
    rng: np.random.Generator,
    *,
    allocator: Allocator,
    minutes: Annotated[float, Field(ge=0)] = 5,
) -> dvfs.Solution:
    """Shut a server down once it has idled for so many minutes, as batch systems can. This is not from the paper."""
    action = Action(timeout=60 * minutes / instance.tick_s, skip=True)
    return play(Simulator(instance, allocator=allocator), lambda view: action)
