"""Jobs across data centres, each of which shares its link and its processors equally among its jobs."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from wattbound.core import schema
from wattbound.core.results import Score
from wattbound.core.schema import Amount, Count, Floats, Id, Index, Ints, Record

Rate = Annotated[Amount, Field(ge=1)]


class Center(Record):
    cycles_per_s: Rate
    run_watts: Amount
    bits_per_s: Rate
    link_watts: Amount


class Job(Record):
    id: Id
    bytes: Count
    cycles: Count


class Fields(schema.Document):
    """What `dispatch` and `two-stage` instances share."""

    delay_weight: Amount
    energy_weight: Amount
    centers: Annotated[tuple[Center, ...], Field(min_length=1, max_length=1000)]
    jobs: tuple[Job, ...] = Field(repr=False)

    @model_validator(mode="after")
    def _ids_are_unique(self) -> Self:
        schema.require_unique("jobs", (job.id for job in self.jobs))
        return self


class Instance(Fields, schema.Solvable["Solution"]):
    problem: Literal["dispatch"] = "dispatch"


class Choice(Record):
    id: Id
    center: Index


class Solution(schema.Answer):
    problem: Literal["dispatch"] = "dispatch"
    jobs: tuple[Choice, ...] = Field(repr=False)


class DelayRange(Record):
    """Prices that hold for delays up to `high`, or for any if it is None. With no prices, the tangent bound stands."""

    high: Amount | None
    job_prices: schema.RealRow | None = Field(default=None, repr=False)
    vm_prices: schema.RealRow | None = Field(default=None, repr=False)


class Ranges(schema.Certificate):
    """What the certificates of `dispatch` and `two-stage` share; see docs/bounds/dispatch.md."""

    tangents: schema.Reals
    ranges: Annotated[tuple[DelayRange, ...], Field(min_length=1, max_length=10_000, repr=False)]


class Certificate(Ranges):
    problem: Literal["dispatch"] = "dispatch"


class Alone(NamedTuple):
    """Each job's delay and energy when alone in each centre. Among A jobs, both are A times as large."""

    seconds: Floats
    joules: Floats


@schema.derived
def alone(instance: Fields) -> Alone:
    def center(field: str) -> Floats:
        return schema.float_column(instance.centers, field)

    send = 8 * schema.float_column(instance.jobs, "bytes")[:, None] / center("bits_per_s")
    run = schema.float_column(instance.jobs, "cycles")[:, None] / center("cycles_per_s")
    return Alone(send + run, send * center("link_watts") + run * center("run_watts"))


class Costs(NamedTuple):
    """Each job's weighted delay and energy alone in each centre, its VMs, and each centre's weighted power by VMs.

    `power` is infinite past a centre's slots, and `servers` is the most that a centre has. `dispatch` has no VMs.
    """

    delay: Floats
    energy: Floats
    vms: Ints
    power: Floats
    servers: int


def weighted_costs(instance: Fields) -> Costs:
    """With no VMs."""
    seconds, joules = alone(instance)
    vms = np.zeros(len(instance.jobs), np.int64)
    power = np.zeros((len(instance.centers), 1))
    return Costs(instance.delay_weight * seconds, instance.energy_weight * joules, vms, power, 0)


def violations(instance: Fields, choices: Sequence[Choice]) -> list[str]:
    last = len(instance.centers) - 1
    return schema.mismatches("job", (j.id for j in instance.jobs), (c.id for c in choices)) or [
        f'job "{c.id}" is in centre {c.center}, but the last centre is {last}' for c in choices if c.center > last
    ]


def centers_of(instance: Fields, choices: Sequence[Choice]) -> Ints:
    return schema.column(schema.in_order(instance.jobs, choices), "center")


def score(instance: Fields, center: Ints, **more_parts: float) -> Score:
    jobs = np.arange(len(center))
    sharing = np.bincount(center)[center]
    delay_s = float(np.max(sharing * alone(instance).seconds[jobs, center], initial=0))
    joules = math.fsum(sharing * alone(instance).joules[jobs, center])
    parts = {"delay": instance.delay_weight * delay_s, "energy": instance.energy_weight * joules}
    return Score.of(parts | more_parts, 0, delay_s=delay_s, energy_joules=joules)


def evaluate(instance: Instance, solution: Solution) -> Score:
    broken = violations(instance, solution.jobs)
    return Score(violations=broken) if broken else score(instance, centers_of(instance, solution.jobs))


def floor(instance: Fields, service_limit: float) -> float:
    """Each job's least delay and least energy when alone in a centre."""
    seconds, joules = (part.min(axis=1) for part in alone(instance))
    return instance.delay_weight * float(seconds.max(initial=0)) + instance.energy_weight * math.fsum(joules)


def listed(instance: Fields, center: Ints) -> list[dict[str, object]]:
    return [{"id": job.id, "center": k} for job, k in zip(instance.jobs, center.tolist(), strict=True)]


def assemble(instance: Fields, center: Ints) -> Solution:
    return Solution.model_validate({"jobs": listed(instance, center)})
