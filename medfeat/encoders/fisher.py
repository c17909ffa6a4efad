"""Fisher vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.data.training import State
from medfeat.encoders.blocks import by_pieces, unit_length
from medfeat.encoders.clustering import Density, Mixture, fit_mixture
from medfeat.encoders.codebook import Codebook
from medfeat.numerics import damaged, standardised, stored


def fisher_vector(
    descriptors: np.ndarray, weights: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """The improved Fisher vector of Perronnin et al. (2010): (..., T, D) to (..., K * (2D + 1)).

    The gradients for all weights come first, then for all means, then for all deviations.
    """
    return _Gradients(Mixture(weights, means, variances))(descriptors)


class _Gradients:
    """Works in float64: the signed square root would magnify float32's rounding near zero."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture = mixture
        self.density = Density(mixture, np.dtype(np.float64))
        roots = np.sqrt(mixture.weights)[:, None]
        self.mean_scale = 1 / (roots * np.sqrt(mixture.variances))
        self.spread_scale = 1 / (np.sqrt(2) * roots * mixture.variances)

    def __call__(self, descriptors: np.ndarray) -> np.ndarray:
        weights, means, variances = self.mixture
        x = descriptors.astype(np.float64)
        squares = x * x
        shares, _ = self.density.posteriors(x, squares)
        mass, first = shares.sum(axis=-1, keepdims=True), shares @ x
        shift = first - mass * means
        spread = shares @ squares - means * (first + shift) - mass * variances
        flat = (*x.shape[:-2], means.size)
        parts = (
            (mass[..., 0] - x.shape[-2] * weights) / np.sqrt(weights),
            (shift * self.mean_scale).reshape(flat),
            (spread * self.spread_scale).reshape(flat),
        )
        vector = np.concatenate(parts, axis=-1)
        return unit_length(np.copysign(np.sqrt(np.abs(vector)), vector))


@dataclass(frozen=True)
class Fisher(Codebook):
    """How the windows pull on a Gaussian mixture's weights, means and deviations."""

    citation = "Perronnin et al. (2010)"

    def learn(self, sample: np.ndarray, seed: int) -> State:
        return fit_mixture(sample, self.words, seed)._asdict()

    def encode(self, block: np.ndarray, state: State) -> np.ndarray:
        shape = (self.words, block.shape[2])
        mixture = Mixture(
            stored(state, "weights", shape[:1], np.float64),
            stored(state, "means", shape, np.float64),
            stored(state, "variances", shape, np.float64),
        )
        if not (mixture.weights.min() > 0 and mixture.variances.min() > 0):
            raise damaged("mixture")
        gradients = _Gradients(mixture)
        return by_pieces(lambda bags: gradients(standardised(bags, state)), block)

    def names(self, inputs: Sequence[str]) -> list[str]:
        words = [f"fisher_word{word}" for word in range(self.words)]
        moments = [
            f"{w}_{part}_{name}" for part in ("mean", "std") for w in words for name in inputs
        ]
        return [f"{word}_weight" for word in words] + moments
