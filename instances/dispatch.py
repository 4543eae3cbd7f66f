"""Instances of `dispatch` and `two-stage`, with the figures of Lin et al. (2020)."""

import math
from itertools import combinations_with_replacement
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from wattbound.instances.placement import SERVER_KINDS, StaticWatts
from wattbound.instances.readers.hardware import Hardware, with_hardware
from wattbound.problems import dispatch, two_stage

JOB_BYTES = (100_000_000, 500_000_000)
_CYCLES_PER_BYTE = 330
_MOST_VMS = 20
_PAPER_CENTERS = {
    "cycles_per_s": [1.5e15, 2.5e15, 3.5e15],
    "run_watts": [1.0e5, 2.5e5, 4.0e5],
    "bits_per_s": [250e6, 550e6, 750e6],
    "link_watts": [0.2, 0.6, 0.75],
}
_PAPER_SLOTS = [410, 680, 990]

Jobs = Annotated[int, Field(ge=0, le=100_000, description="Jobs, each of 100 to 500 MB.")]
Centers = Annotated[int, Field(ge=1, le=100, description="Data centres: the paper's three, and others between them.")]
DelayWeight = Annotated[float, Field(ge=0, le=1, description="The weight of delay. Energy has the rest.")]


def generate(
    rng: np.random.Generator,
    *,
    jobs: Jobs = 12,
    centers: Centers = 3,
    delay_weight: DelayWeight = 0.5,
    hardware: Hardware = None,
) -> dispatch.Instance:
    """Jobs to share among data centres, for the least weighted delay and energy."""
    fields = with_hardware(hardware, dispatch.Instance, _fields(rng, jobs, centers, delay_weight), "centers")
    return dispatch.Instance.parse(fields, "generate dispatch")


def generate_two_stage(
    rng: np.random.Generator,
    *,
    jobs: Jobs = 12,
    centers: Centers = 3,
    delay_weight: DelayWeight = 0.5,
    power_weight: Annotated[float, Field(ge=0, description="The weight of the servers' watts.")] = 20,
    static_watts: StaticWatts = 0,
    load: Annotated[
        float | None, Field(gt=0, le=1, description="The share of all slots that VMs take (default: 10 to 20 a job).")
    ] = None,
    hardware: Hardware = None,
) -> two_stage.Instance:
    """Jobs to share among data centres, and their VMs among each centre's servers."""
    fields = _fields(rng, jobs, centers, delay_weight)
    for job in fields["jobs"]:
        job["vms"] = rng.integers(10, _MOST_VMS + 1)
    slots = [_between(_PAPER_SLOTS, k) for k in range(centers)]
    growth = max(math.ceil(_MOST_VMS * jobs / sum(slots)), 1)
    for center, wanted in zip(fields["centers"], slots, strict=True):
        center["servers"] = [kind | {"static_watts": static_watts} for kind in _servers(round(growth * wanted))]
    notes = [f"The centres are {growth} times the paper's size, so that the jobs fit."] * (growth > 1 and not hardware)
    fields = with_hardware(hardware, two_stage.Instance, fields | {"power_weight": power_weight}, "centers")
    if load is not None:
        wanted = load * sum(server["slots"] for center in fields["centers"] for server in center["servers"])
        drawn = sum(job["vms"] for job in fields["jobs"])
        fields["jobs"] = [job | {"vms": int(job["vms"] * wanted / drawn)} for job in fields["jobs"]]
    return two_stage.Instance.parse(fields | {"meta": {"notes": notes}}, "generate two-stage")


def _fields(rng: np.random.Generator, jobs: int, centers: int, delay_weight: float) -> dict[str, Any]:
    sizes = rng.integers(*JOB_BYTES, jobs, endpoint=True).tolist()
    return {
        "delay_weight": delay_weight,
        "energy_weight": round(1 - delay_weight, 12),
        "centers": [{name: _between(paper, k) for name, paper in _PAPER_CENTERS.items()} for k in range(centers)],
        "jobs": [{"id": f"j{k}", "bytes": size, "cycles": _CYCLES_PER_BYTE * size} for k, size in enumerate(sizes)],
    }


def _between(paper: list[Any], center: int) -> float:
    """The paper's figure or, past its three centres, one in between. It takes no seed, so that trained models fit."""
    place = center if center < 3 else 2 * (center * (math.sqrt(5) - 1) / 2 % 1)
    return float(f"{np.interp(place, range(3), paper):.3g}")


def _servers(slots: int) -> list[dict[str, float]]:
    """Whole sets of the four kinds, and up to three more servers that bring the slots nearest."""
    sets, rest = divmod(slots, int(sum(kind["slots"] for kind in SERVER_KINDS)))
    extras = (extra for size in range(4) for extra in combinations_with_replacement(SERVER_KINDS, size))
    return [*SERVER_KINDS * sets, *min(extras, key=lambda extra: abs(sum(kind["slots"] for kind in extra) - rest))]
