"""How many web servers to keep on, tick by tick."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from wattbound.core import schema
from wattbound.core.results import Score
from wattbound.core.schema import Amount, Ints, Length, Machines, Positive, Whole, Wholes
from wattbound.problems.hardware import Transition

MAX_TICKS = 10**7


class Instance(schema.Solvable["Solution"]):
    problem: Literal["provisioning"] = "provisioning"
    tick_s: Positive
    servers: Machines
    initially_on: Whole
    capacity: Length
    idle_watts: Amount
    peak_watts: Amount
    off_watts: Amount
    boot: Transition
    shutdown: Transition
    load: Annotated[Wholes, Field(max_length=MAX_TICKS)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.initially_on > self.servers:
            raise ValueError(f"initially_on: {self.initially_on} is more than the {self.servers} servers. Lower it.")
        if self.peak_watts < self.idle_watts:
            raise ValueError("peak_watts: is below idle_watts. It is the whole power at full load, idle included.")
        return self

    @property
    def request_watts(self) -> float:
        """What one request served in a tick adds."""
        return (self.peak_watts - self.idle_watts) / self.capacity


class Solution(schema.Answer):
    problem: Literal["provisioning"] = "provisioning"
    boot: Wholes
    shutdown: Wholes


class Certificate(schema.Certificate):
    """In watt-ticks: a price for a dropped request, and one for a server that is on in each tick."""

    problem: Literal["provisioning"] = "provisioning"
    drop_price: Amount
    prices: schema.Reals


@schema.derived
def loads(instance: Instance) -> Ints:
    return np.array(instance.load, np.int64)


def needed(instance: Instance) -> Ints:
    """The servers that drop nothing, by tick."""
    return -(-loads(instance) // instance.capacity)


def delayed(values: Ints, ticks: int) -> Ints:
    return np.concatenate([np.zeros(min(ticks, len(values)), values.dtype), values])[: len(values)]


def evaluate(instance: Instance, solution: Solution) -> Score:
    load = loads(instance)
    if not len(solution.boot) == len(solution.shutdown) == len(load):
        counts = f"{len(solution.boot):,} and {len(solution.shutdown):,} entries for {len(load):,} ticks"
        return Score(violations=[f"boot and shutdown have {counts}. Is this a solution for another instance?"])
    booted, stopped = (np.cumsum(np.array(counts, np.int64)) for counts in (solution.boot, solution.shutdown))
    booting = booted - delayed(booted, instance.boot.ticks)
    shutting = stopped - delayed(stopped, instance.shutdown.ticks)
    on = instance.initially_on + booted - booting - stopped
    off = instance.servers - on - booting - shutting
    if violations := list(_shortages(on, off)):
        return Score(violations=violations)
    served = int(np.minimum(load, on * instance.capacity).sum())
    requests = int(load.sum())
    watt_ticks = {
        "work": served * instance.request_watts,
        "idle": on.sum() * instance.idle_watts,
        "boot": booting.sum() * instance.boot.watts,
        "shutdown": shutting.sum() * instance.shutdown.watts,
        "off": off.sum() * instance.off_watts,
    }
    details = {"drop_rate": (requests - served) / max(requests, 1)}
    if switches := float(booted[-1:].sum() + stopped[-1:].sum()):
        details["on_off_period_minutes"] = instance.servers * len(load) * instance.tick_s / 60 / switches
    return Score.of({part: value * instance.tick_s for part, value in watt_ticks.items()}, requests - served, **details)


def _shortages(on: Ints, off: Ints) -> Iterator[str]:
    for tick in np.flatnonzero(on < 0)[:1]:
        yield f"at tick {tick}, {-on[tick]} more servers have shut down than were on"
    for tick in np.flatnonzero(off < 0)[:1]:
        yield f"at tick {tick}, {-off[tick]} more servers are on, booting or shutting down than exist"


def floor(instance: Instance, drop_limit: float) -> float:
    """The requests that must be served, on servers that are always full."""
    requests = int(loads(instance).sum())
    return (requests - int(min(drop_limit, requests))) * instance.peak_watts * instance.tick_s / instance.capacity
