"""Dispatch and placement together: jobs go to centres, and their VMs to each centre's servers."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from wattbound.core import schema
from wattbound.core.results import Score
from wattbound.core.schema import Amount, Index, Ints, Whole
from wattbound.problems import dispatch, placement


class Center(dispatch.Center):
    servers: placement.Servers


class Job(dispatch.Job):
    vms: Annotated[Whole, Field(le=schema.MAX_MACHINES)]


class Instance(dispatch.Fields, schema.Solvable["Solution"]):
    problem: Literal["two-stage"] = "two-stage"
    power_weight: Amount
    centers: Annotated[tuple[Center, ...], Field(min_length=1, max_length=1000)]
    jobs: tuple[Job, ...] = Field(repr=False)


class Solution(schema.Answer):
    problem: Literal["two-stage"] = "two-stage"
    jobs: tuple[dispatch.Choice, ...] = Field(repr=False)
    vms: tuple[tuple[Index, ...], ...] = Field(repr=False)


class Certificate(dispatch.Ranges):
    problem: Literal["two-stage"] = "two-stage"


def slots_per_center(instance: Instance) -> list[int]:
    return [sum(server.slots for server in site.servers) for site in instance.centers]


def vms_per_center(instance: Instance, center: Ints) -> list[int]:
    return np.bincount(center, schema.column(instance.jobs, "vms"), len(instance.centers)).astype(int).tolist()


def evaluate(instance: Instance, solution: Solution) -> Score:
    if broken := dispatch.violations(instance, solution.jobs):
        return Score(violations=broken)
    center = dispatch.centers_of(instance, solution.jobs)
    if broken := list(_broken_counts(instance, solution, vms_per_center(instance, center))):
        return Score(violations=broken)
    watts = math.fsum(
        server.watts(count)
        for site, counts in zip(instance.centers, solution.vms, strict=True)
        for server, count in zip(site.servers, counts, strict=True)
    )
    return dispatch.score(instance, center, power=instance.power_weight * watts)


def _broken_counts(instance: Instance, solution: Solution, needed: list[int]) -> Iterator[str]:
    if [len(counts) for counts in solution.vms] != [len(site.servers) for site in instance.centers]:
        yield f"vms needs one list per centre, of lengths {[len(site.servers) for site in instance.centers]}"
        return
    for k, (site, counts) in enumerate(zip(instance.centers, solution.vms, strict=True)):
        if sum(counts) != needed[k]:
            yield f"centre {k} places {sum(counts)} VMs, but its jobs need {needed[k]}"
        for index, (server, count) in enumerate(zip(site.servers, counts, strict=True)):
            if count > server.slots:
                yield f"server {index} of centre {k} holds {count} VMs, but has {server.slots} slots"


def assemble(instance: Instance, center: Ints, counts: Sequence[Sequence[int]]) -> Solution:
    return Solution.model_validate({"jobs": dispatch.listed(instance, center), "vms": counts})
