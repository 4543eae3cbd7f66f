"""The files and rules of dispatch and two-stage; see docs/dispatch.md. Their bound is in `dispatch_bound`."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Optional

from .documents import Document, Proof, Score, paired, require_unique
from .guards import quote, require, require_length, within
from .placement import Servers
from .schema import LARGEST, Default, Index, Length, Name, NonNegative, Range, Real, Size

BITS_PER_BYTE = 8

Rate = Annotated[Fraction, Range(1, LARGEST)]
Prices = Annotated[Optional[Sequence[Real]], Default(None)]


@dataclass(frozen=True)
class Job:
    id: Name
    bytes: Size
    cycles: Size


@dataclass(frozen=True)
class Center:
    cycles_per_s: Rate
    run_watts: NonNegative
    bits_per_s: Rate
    link_watts: NonNegative

    def seconds(self, job: Job) -> Fraction:
        """The time to send and run the job, if it is alone here."""
        return BITS_PER_BYTE * job.bytes / self.bits_per_s + job.cycles / self.cycles_per_s

    def joules(self, job: Job) -> Fraction:
        """The energy to send and run the job, if it is alone here."""
        sending = self.link_watts * BITS_PER_BYTE * job.bytes / self.bits_per_s
        return sending + self.run_watts * job.cycles / self.cycles_per_s


@dataclass(frozen=True)
class Instance(Document):
    delay_weight: NonNegative
    energy_weight: NonNegative
    centers: Annotated[Sequence[Center], Length(1, 1000)]
    jobs: Sequence[Job]

    def __post_init__(self) -> None:
        require_unique((job.id for job in self.jobs), "jobs")


@dataclass(frozen=True)
class Choice:
    id: Name
    center: Index


@dataclass(frozen=True)
class Solution(Document):
    jobs: Sequence[Choice]


@dataclass(frozen=True)
class TwoStageJob(Job):
    vms: Annotated[int, Range(0, 10**6)]


@dataclass(frozen=True)
class TwoStageCenter(Center):
    servers: Servers


@dataclass(frozen=True)
class TwoStageInstance(Instance):
    centers: Annotated[Sequence[TwoStageCenter], Length(1, 1000)]
    jobs: Sequence[TwoStageJob]
    power_weight: NonNegative


@dataclass(frozen=True)
class TwoStageSolution(Solution):
    vms: Sequence[Sequence[Index]]


@dataclass(frozen=True)
class DelayRange:
    high: Optional[NonNegative]
    job_prices: Prices
    vm_prices: Prices


@dataclass(frozen=True)
class Certificate(Proof):
    tangents: Sequence[Real]
    ranges: Annotated[Sequence[DelayRange], Length(1, 10_000)]

    def __post_init__(self) -> None:
        highs = [each.high for each in self.ranges if each.high is not None]
        require(self.ranges[-1].high is None, "the last range's high must be null")
        require(len(highs) == len(self.ranges) - 1, "only the last range's high may be null")
        require(highs == sorted(highs), "the ranges' high ends must not fall")


def score(instance: Instance, solution: Solution) -> Score:
    """The weighted largest delay and energy of a solution. Its service is always 0."""
    held: list[list[Job]] = [[] for _ in instance.centers]
    for job, choice in paired(instance.jobs, solution.jobs, "jobs"):
        require(choice.center < len(instance.centers), f"job {quote(job.id)} has no such centre")
        held[choice.center].append(job)
    delay = joules = Fraction(0)
    for center, jobs in zip(instance.centers, held):
        if jobs:
            delay = max(delay, len(jobs) * max(map(center.seconds, jobs)))
            joules += len(jobs) * sum(map(center.joules, jobs))
    return Score(instance.delay_weight * delay + instance.energy_weight * joules, 0)


def score_two_stage(instance: TwoStageInstance, solution: TwoStageSolution) -> Score:
    """The same, plus the weighted watts of the servers."""
    objective = score(instance, solution).objective
    needed = [0] * len(instance.centers)
    for job, choice in paired(instance.jobs, solution.jobs, "jobs"):
        needed[choice.center] += job.vms
    require_length(solution.vms, len(instance.centers), "vms")
    for index, (center, counts) in enumerate(zip(instance.centers, solution.vms)):
        with within(f"centre {index}"):
            require_length(counts, len(center.servers), "vms")
            require(sum(counts) == needed[index], f"it places {sum(counts)} VMs, but its jobs need {needed[index]}")
            for server, count in zip(center.servers, counts):
                require(count <= server.slots, "a server has more VMs than slots")
                objective += instance.power_weight * server.watts(count)
    return Score(objective, 0)
