"""The classifier `cnn`."""

from dataclasses import dataclass

import numpy as np

from medfeat.classifiers.decisions import class_probabilities
from medfeat.data.parameters import parameter
from medfeat.data.training import State, Training
from medfeat.errors import InputError
from medfeat.extras import require_extra
from medfeat.numerics import stored

LARGEST_SIDE = 512
FEWEST_STEPS = 300


@dataclass(frozen=True)
class Cnn:
    """A small convolutional network, trained from scratch on the descriptor 'pixels'."""

    probabilities = True
    extra = "cnn"

    width: int = parameter(
        16, "Filters in the first stage; later ones have 2 and 4 times as many.", ge=2, le=128
    )
    epochs: int = parameter(
        30, "Windows to learn from for each training frame or candidate.", ge=1, le=10_000
    )
    steps: int | None = parameter(
        None,
        f"Batches to learn from. If not given: what 'epochs' needs, and at least {FEWEST_STEPS}.",
        ge=1,
        le=10_000_000,
    )
    batch: int = parameter(32, "Windows in a batch, shared equally among classes.", ge=4, le=1024)
    rate: float = parameter(0.01, "The highest learning rate.", gt=0, le=1)
    decay: float = parameter(0.05, "Weight decay; higher regularises more.", ge=0, le=1)
    flips: bool = parameter(True, "In training, mirror windows and turn them by right angles.")
    rotation: float = parameter(
        0.0, "In training, turn windows by up to so many degrees either way.", ge=0, le=180
    )
    shift: float = parameter(
        0.0, "In training, move windows by up to this share of their side.", ge=0, le=0.5
    )
    zoom: float = parameter(
        0.0, "In training, enlarge or shrink windows by up to this share.", ge=0, le=1
    )

    def fit(self, training: Training) -> State:
        tile = _tile(training)
        require_extra(self.extra, "The classifier 'cnn'")
        from medfeat.networks.convnet import convnet_shapes, train_convnet
        from medfeat.networks.tiles import Augmentation, Tiles

        tiles = Tiles.gather(training, tile)
        steps = self.steps or max(FEWEST_STEPS, self.epochs * len(tiles.labels) // self.batch)
        augmentation = Augmentation(self.flips, self.rotation, self.shift, self.zoom)
        starting, drawing = np.random.default_rng(training.seed).spawn(2)
        batches = tiles.batches(steps, self.batch, self.rate, augmentation, drawing)
        shapes = convnet_shapes(tile, self.width, training.classes)
        weights = train_convnet(shapes, batches, self.decay, starting)
        return {
            "tile": np.array(tile, np.int32),
            "mean": tiles.mean,
            "scale": tiles.scale,
        } | weights

    def score(self, rows: np.ndarray, state: State) -> np.ndarray:
        require_extra(self.extra, "The classifier 'cnn'")
        from medfeat.networks.convnet import apply_convnet, convnet_logits
        from medfeat.networks.tiles import check_width

        tile = tuple(stored(state, "tile", (3,), np.int32).tolist())
        check_width(rows, tile)
        logits = apply_convnet(convnet_logits, state, self.width, rows.reshape(-1, *tile))
        return class_probabilities(logits.astype(np.float64))


def _tile(training: Training) -> tuple[int, int, int]:
    if training.tile is None:
        raise InputError(
            "The classifier 'cnn' learns from pictures. Give it the one descriptor 'pixels' and "
            "no encoder, or choose another classifier."
        )
    _, rows, columns = training.tile
    if max(rows, columns) > LARGEST_SIDE:
        raise InputError(
            f"The classifier 'cnn' takes windows of up to {LARGEST_SIDE} pixels a side, and these "
            f"have {columns} x {rows}. Lower sampler.size."
        )
    return training.tile
