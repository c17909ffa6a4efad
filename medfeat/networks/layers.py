"""A network's weights as plain arrays by name, and applying them on the CPU."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import torch

from medfeat.data.training import State
from medfeat.networks.threads import on_one_core
from medfeat.numerics import stored

Arrays = dict[str, np.ndarray]
Tensors = dict[str, torch.Tensor]
Shapes = Mapping[str, tuple[int, ...]]
"""The shape of each layer's weights, outputs first."""
Forward = Callable[[Tensors, torch.Tensor], torch.Tensor]

_PIXELS_A_PIECE = 2**17


def he_weights(shapes: Shapes, random: np.random.Generator) -> Arrays:
    """Normal weights of variance 2 / inputs, and zero biases (He et al. 2015)."""
    arrays = {}
    for name, shape in shapes.items():
        spread = math.sqrt(2 / math.prod(shape[1:]))
        arrays[f"{name}_weights"] = random.standard_normal(shape, np.float32) * spread
        arrays[f"{name}_biases"] = np.zeros(shape[0], np.float32)
    return arrays


def stored_weights(shapes: Shapes, state: State) -> Arrays:
    return {
        f"{name}_{part}": stored(state, f"{name}_{part}", wanted)
        for name, shape in shapes.items()
        for part, wanted in (("weights", shape), ("biases", shape[:1]))
    }


def layer(weights: Tensors, name: str) -> tuple[torch.Tensor, torch.Tensor]:
    return weights[f"{name}_weights"], weights[f"{name}_biases"]


def as_tensors(arrays: Arrays, device: str = "cpu") -> Tensors:
    """Copies, with filters laid out as the fastest convolutions want them."""
    tensors = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
    return {
        name: tensor.to(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor
        for name, tensor in tensors.items()
    }


def tiles_a_piece(shape: tuple[int, ...]) -> int:
    """Few enough that the activations stay in the processor's cache."""
    return max(1, _PIXELS_A_PIECE // (shape[2] * shape[3]))


def apply_network(
    forward: Forward, arrays: Arrays, tiles: np.ndarray, gain: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """Outputs for tiles (tiles, channels, rows, columns), each channel times gain plus bias.

    Always on the CPU, so that a model gives the same scores with a GPU and without.
    """

    @np.errstate(all="ignore")  # a damaged gain overflows, and the engine refuses the result
    def work() -> np.ndarray:
        weights, outputs = as_tensors(arrays), []
        count = tiles_a_piece(tiles.shape)
        with torch.inference_mode():
            for start in range(0, len(tiles), count):
                piece = tiles[start : start + count] * gain[:, None, None] + bias[:, None, None]
                x = torch.from_numpy(piece).to(torch.float32, memory_format=torch.channels_last)
                outputs.append(forward(weights, x))
            return torch.cat(outputs).numpy()

    return on_one_core(work).result()
