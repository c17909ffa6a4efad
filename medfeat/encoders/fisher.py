"""Fisher vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medfeat.data.training import State
from medfeat.encoders.blocks import as_block, by_pieces
from medfeat.encoders.clustering import Density, Mixture, fit_mixture
from medfeat.encoders.codebook import Codebook
from medfeat.numerics import damaged, stored


def fisher_vector(
    descriptors: np.ndarray, weights: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """The improved Fisher vector of Perronnin et al. (2010): (..., T, D) to (..., K * (2D + 1)).

    The gradients for all weights come first, then for all means, then for all deviations.
    """
    if not (len(weights), descriptors.shape[-1]) == means.shape == variances.shape:
        raise ValueError("The means and variances must be (words, features).")
    vectors = _Gradients(Mixture(weights, means, variances))(as_block(descriptors, np.float64))
    return vectors.reshape(*descriptors.shape[:-2], vectors.shape[1])


class _Gradients:
    """Works in float64: the signed square root would magnify float32's rounding near zero."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture = mixture
        self.density = Density(mixture, np.dtype(np.float64))
        roots = np.sqrt(mixture.weights)[:, None]
        self.scales = 1 / (roots * [np.sqrt(mixture.variances), np.sqrt(2) * mixture.variances])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        from medfeat.encoders.loops import fill_gradients

        weights, means, variances = self.mixture
        squares = x * x
        shares, _ = self.density.posteriors(x, squares)
        mass = shares.sum(axis=-1)
        vectors = np.empty((len(x), len(weights) + 2 * means.size))
        surplus = (mass - x.shape[1] * weights) / np.sqrt(weights)
        vectors[:, : len(weights)] = np.copysign(np.sqrt(np.abs(surplus)), surplus)
        fill_gradients(mass, shares @ x, shares @ squares, means, variances, self.scales, vectors)
        lengths = np.sqrt(np.vecdot(vectors, vectors))[:, None]
        vectors *= 1 / np.where(lengths > 0, lengths, 1)
        return vectors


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
        return by_pieces(_Gradients(mixture), block, state, np.float64)

    def names(self, inputs: Sequence[str]) -> list[str]:
        words = [f"fisher_word{word}" for word in range(self.words)]
        moments = [
            f"{w}_{part}_{name}" for part in ("mean", "std") for w in words for name in inputs
        ]
        return [f"{word}_weight" for word in words] + moments
