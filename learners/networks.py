"""Plain multilayer networks, and their weights as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch

from wattbound.core.errors import InputError
from wattbound.core.schema import Floats, Singles


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Seed torch, and keep it to one thread, which is both repeatable and fastest for networks this small."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(rng.integers(2**62)))
            yield
    finally:
        torch.set_num_threads(threads)


def mlp(sizes: Sequence[int]) -> torch.nn.Sequential:
    layers = [layer for a, b in pairwise(sizes) for layer in (torch.nn.Linear(a, b), torch.nn.ReLU())]
    return torch.nn.Sequential(*layers[:-1])


def weights_of(network: torch.nn.Module, prefix: str = "") -> dict[str, Floats]:
    return {prefix + name: value.detach().numpy().copy() for name, value in network.state_dict().items()}


def restore(network: torch.nn.Module, weights: Mapping[str, Floats], prefix: str = "") -> None:
    own = {name.removeprefix(prefix): torch.tensor(value) for name, value in weights.items() if name.startswith(prefix)}
    try:
        network.load_state_dict(own)
    except RuntimeError:
        raise InputError(
            "The model's weights do not match its learner. Make it again with `wattbound train`."
        ) from None


def tensor(values: Floats | Singles) -> torch.Tensor:
    return torch.from_numpy(np.asarray(values, np.float32))
