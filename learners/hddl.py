"""HDDL, the dispatcher of Lin et al. (2020): five unlike networks each propose an assignment, and the cheapest wins.

`hddl` follows Algorithm 1 and Table 1, and so learns only from its own best proposals. An episode is one pass over the
400 training sets. The paper gives no layer widths. Two variants are ours, and both see the jobs sorted by size:
`hddl-plus` remembers each set's best assignment and tries small random changes to it, and `hddl-taught` learns from
optimal assignments.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import torch

from wattbound.core.errors import InputError
from wattbound.core.schema import Floats, Ints, float_column
from wattbound.core.training import Brief, Part
from wattbound.formulations.dispatch.bounds.exact import exact_dispatch
from wattbound.instances.dispatch import JOB_BYTES
from wattbound.learners.networks import mlp, restore, rmsprop, seeded, tensor, weights_of
from wattbound.learners.store import Shelf
from wattbound.learners.training import Curve, mean_gap
from wattbound.problems import dispatch
from wattbound.problems.assignments import costs

_HIDDEN = [(64, 48, 48, 32), (56, 56, 40, 40), (48, 48, 48, 48), (72, 48, 32, 32), (40, 64, 40, 32)]
_EPISODES = 500
_TRAINING_SETS = 400
_VALIDATION_SETS = 100
_MEMORY = 1024
_BATCH = 128
_INTERVAL = 10
_LEARNING_RATE = {"hddl": 0.01, "hddl-plus": 0.001, "hddl-taught": 0.001}
_MUTANTS = 20


class _Ensemble(torch.nn.Module):
    def __init__(self, jobs: int, centers: int) -> None:
        super().__init__()
        self.shape = (jobs, centers)
        self.members = torch.nn.ModuleList(mlp([2 * jobs, *hidden, jobs * centers]) for hidden in _HIDDEN)
        self.register_buffer("mean", torch.zeros(2))
        self.register_buffer("spread", torch.ones(2))

    def forward(self, sizes: torch.Tensor) -> torch.Tensor:
        """Logits by member, set, job and centre, from each job's bytes and cycles."""
        state = ((sizes - self.get_buffer("mean")) / self.get_buffer("spread")).flatten(-2)
        return torch.stack([member(state) for member in self.members]).unflatten(-1, self.shape)

    def proposals(self, sizes: Floats) -> Ints:
        with torch.inference_mode():
            return self(tensor(sizes)).argmax(dim=-1).numpy()


def dispatcher(instance: dispatch.Fields, rng: np.random.Generator, *, learner: str, shelf: Shelf) -> Ints:
    ensemble = _restored(shelf.find(learner, _fits(instance)), len(instance.jobs), len(instance.centers))
    sizes = _sizes(instance)
    order = np.arange(len(sizes)) if learner == "hddl" else np.argsort(sizes[:, 0], kind="stable")
    proposals = ensemble.proposals(sizes[order])[:, np.argsort(order)]
    return proposals[np.argmin(costs(instance, proposals))]


def train(brief: Brief, learner: str) -> list[Part]:
    like = brief.instance(dispatch.Fields)
    rng = brief.rng
    if not like.jobs:
        raise InputError("Training needs at least one job.")
    sets = [_drawn(like, rng, ordered=learner != "hddl") for _ in range(_TRAINING_SETS + _VALIDATION_SETS)]
    sizes = np.array([_sizes(one) for one in sets])
    alone = dispatch.Alone(*np.array([dispatch.alone(one) for one in sets]).swapaxes(0, 1))

    def best_of(choices: Ints, rows: Ints) -> tuple[Ints, Floats]:
        values = costs(like, choices, dispatch.Alone(alone.seconds[rows], alone.joules[rows]))
        return choices[values.argmin(axis=0), np.arange(len(rows))], values.min(axis=0)

    checked = np.arange(_TRAINING_SETS, len(sets))
    optima = best_of(np.array([[_optimum(sets[row]) for row in checked]]), checked)[1]
    taught = np.array([_optimum(one) for one in sets[:_TRAINING_SETS]]) if learner == "hddl-taught" else None
    memory_rows = np.zeros(_MEMORY, np.int64)
    memory_choices = np.zeros((_MEMORY, len(like.jobs)), np.int64)
    best_met = np.zeros((_TRAINING_SETS, len(like.jobs)), np.int64)
    curve = Curve(learner, brief, brief.episodes or _EPISODES)
    stored = 0
    with seeded(rng):
        ensemble = _Ensemble(len(like.jobs), len(like.centers))
        ensemble.get_buffer("mean")[:] = tensor(sizes[:_TRAINING_SETS].mean(axis=(0, 1)))
        ensemble.get_buffer("spread")[:] = tensor(sizes[:_TRAINING_SETS].std(axis=(0, 1)) + 1)
        optimiser = rmsprop(ensemble, _LEARNING_RATE[learner])
        for episode in curve.numbered():
            for rows in rng.permutation(_TRAINING_SETS).reshape(-1, _INTERVAL):
                choices = best_of(ensemble.proposals(sizes[rows]), rows)[0] if taught is None else taught[rows]
                if learner == "hddl-plus":
                    choices = best_of(np.array([choices, best_met[rows]]), rows)[0]
                    choices = best_met[rows] = best_of(_mutants(choices, len(like.centers), rng), rows)[0]
                places = (stored + np.arange(_INTERVAL)) % _MEMORY
                stored = stored + _INTERVAL
                memory_rows[places] = rows
                memory_choices[places] = choices
                if stored >= _BATCH:
                    batch = rng.integers(min(stored, _MEMORY), size=_BATCH)
                    _learn(ensemble, optimiser, sizes[memory_rows[batch]], memory_choices[batch])
            if curve.due(episode):
                found = best_of(ensemble.proposals(sizes[checked]), checked)[1]
                curve.note(episode, mean_gap(found, optima), weights_of(ensemble))
    return [curve.part(_fits(like))]


def _learn(ensemble: _Ensemble, optimiser: torch.optim.Optimizer, sizes: Floats, choices: Ints) -> None:
    """The cross-entropy of the paper's equation 9."""
    logits = ensemble(tensor(sizes))
    wanted = torch.nn.functional.one_hot(torch.from_numpy(choices), logits.shape[-1]).float().expand_as(logits)
    optimiser.zero_grad()
    (len(logits) * torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted)).backward()
    optimiser.step()


def _mutants(choices: Ints, centers: int, rng: np.random.Generator) -> Ints:
    """The assignments themselves, and copies in which one job moves or two jobs swap."""
    mutants = np.repeat(choices[None], _MUTANTS + 1, axis=0)
    copy, row = np.ogrid[1 : _MUTANTS + 1, : len(choices)]
    a, b = rng.integers(choices.shape[1], size=(2, _MUTANTS, len(choices)))
    swap = copy % 2 == 0
    mutants[copy, row, b] = np.where(swap, choices[row, a], choices[row, b])
    mutants[copy, row, a] = np.where(swap, choices[row, b], rng.integers(centers, size=a.shape))
    return mutants


def _optimum(instance: dispatch.Fields) -> Ints:
    if (center := exact_dispatch(instance)) is None:
        raise InputError("Training measures gaps against exact optima, which are out of reach here. Use fewer jobs.")
    return center


def _sizes(instance: dispatch.Fields) -> Floats:
    return np.column_stack([float_column(instance.jobs, name) for name in ("bytes", "cycles")])


def _drawn(like: dispatch.Fields, rng: np.random.Generator, *, ordered: bool) -> dispatch.Instance:
    """New jobs in the paper's range of sizes or, if `like` leaves it, in its own; with `like`'s cycles per byte."""
    known = _sizes(like)
    low, high = JOB_BYTES
    if known[:, 0].min() < low or known[:, 0].max() > high:
        low = int(0.9 * known[:, 0].min()) + 1
        high = int(1.1 * known[:, 0].max()) + 1
    sizes = rng.integers(low, high, len(known), endpoint=True)
    per_byte = rng.choice(known[:, 1] / known[:, 0], len(known))
    jobs = [
        {"id": f"j{k}", "bytes": size, "cycles": max(round(size * per_byte[k]), 1)}
        for k, size in enumerate(sorted(sizes) if ordered else sizes)
    ]
    return dispatch.Instance.parse(_fits(like) | {"jobs": jobs}, "training")


def _fits(instance: dispatch.Fields) -> dict[str, Any]:
    centers = [center.model_dump(include=set(dispatch.Center.model_fields)) for center in instance.centers]
    weights = {"delay_weight": instance.delay_weight, "energy_weight": instance.energy_weight}
    return {"jobs": len(instance.jobs), "centers": centers, **weights}


@lru_cache(maxsize=32)
def _restored(part: Part, jobs: int, centers: int) -> _Ensemble:
    restore(ensemble := _Ensemble(jobs, centers), part.weights)
    return ensemble
