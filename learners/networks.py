"""Plain multilayer networks, and their weights as arrays."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch

from wattbound.core.errors import InputError
from wattbound.core.schema import Floats, Singles

Forward = Callable[[Floats | Singles], Singles]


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


def forward_of(network: torch.nn.Module) -> Forward:
    """An `mlp` in NumPy, which is far quicker for one observation. It shares the weights as they are trained."""
    arrays = [parameter.detach().numpy() for parameter in network.parameters()]
    *hidden, (last_weights, last_bias) = zip(arrays[::2], arrays[1::2], strict=True)

    def forward(observation: Floats | Singles) -> Singles:
        values = np.asarray(observation, np.float32)
        for weights, bias in hidden:
            values = np.maximum(weights @ values + bias, 0)
        return last_weights @ values + last_bias

    return forward


def rmsprop(network: torch.nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    """With the decay of TensorFlow 1, which Lin et al. used."""
    return torch.optim.RMSprop(network.parameters(), learning_rate, alpha=0.9, foreach=True)


def weights_of(network: torch.nn.Module, prefix: str = "") -> dict[str, Floats]:
    return {prefix + name: value.detach().numpy().copy() for name, value in network.state_dict().items()}


def restore(network: torch.nn.Module, weights: Mapping[str, Floats], prefix: str = "") -> None:
    tensors = {
        name.removeprefix(prefix): torch.tensor(value) for name, value in weights.items() if name.startswith(prefix)
    }
    try:
        network.load_state_dict(tensors)
    except RuntimeError:
        raise InputError(
            "The model's weights do not match its learner. Make it again with `wattbound train`."
        ) from None


def tensor(values: Floats | Singles) -> torch.Tensor:
    return torch.from_numpy(np.asarray(values, np.float32))
