"""The three transformers."""

import functools
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from medfeat.errors import InputError
from medfeat.pipeline.applying import apply_to_bag, apply_to_block
from medfeat.pipeline.feature_names import numbered, step_names
from medfeat.pipeline.validation import build_step
from medfeat.sklearn.base import ComponentTransformer
from medfeat.sklearn.cells import Described, Sampled, adapted, cells_of, column, sampled


class Patches(ComponentTransformer):
    """Cuts pictures into windows for a `Descriptor`. Takes the parameters of 'patches'."""

    _kind, name = "sampler", "patches"

    def __init__(self, **parameters: Any) -> None:
        self._parameters = parameters

    def fit(self, X: Any, y: Any = None) -> Self:
        step = self._build()
        self.step_ = adapted(X, step) if step.adapts else step
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return column(sampled(X, self.step_))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(["patches"], object)

    def __sklearn_tags__(self) -> Any:
        return _for_pictures(super().__sklearn_tags__())


class Descriptor(ComponentTransformer):
    """Any installed descriptor, by name and with its parameters.

    A whole picture gives a row of features. The windows from `Patches` go on to an `Encoder`.
    """

    _kind = "descriptor"

    def __init__(self, name: str = "lbp", *, random_state: Any = 0, **parameters: Any) -> None:
        self.name, self.random_state, self._parameters = name, random_state, parameters

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """`y` and the patients in `groups` are for a descriptor that learns."""
        step = self._build()
        cells = _windows(X, first=not step.learns(True))
        state = self._learn(step, lambda number: cells[number].bag, len(cells), y, groups)
        bag = cells[0].bag
        width = apply_to_bag(step, state, bag).shape[-1]
        self.names_ = step_names(step, width, bag.channels, bag.size)
        self.step_, self.state_, self.whole_ = step, state, cells[0].whole
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        names = functools.cache(lambda *layout: step_names(self.step_, values.shape[-1], *layout))
        rows = []
        for number, cell in enumerate(_windows(X)):
            values = apply_to_bag(self.step_, self.state_, cell.bag)
            if cell.whole != self.whole_ or names(cell.bag.channels, cell.bag.size) != self.names_:
                raise InputError(
                    f"Picture {number} gives other features than the first in 'fit' did, as the "
                    f"{self.step_} depends on the size. Put Patches(size=...) before it and an "
                    "Encoder after it, or give pictures of one size."
                )
            rows.append(values)
        if self.whole_:
            return np.concatenate(rows)
        return column([Described(values, self.names_) for values in rows])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.names_ if self.whole_ else [f"{self.name}_windows"], object)

    def __sklearn_tags__(self) -> Any:
        return _for_pictures(super().__sklearn_tags__())


class Encoder(ComponentTransformer):
    """Any installed encoder, by name and with its parameters: a row for each set of windows.

    It takes the output of a `Descriptor` or of a union of them, an array of (samples, windows,
    features), or a list of (windows, features). A table of numbers has one window in each row.
    """

    _kind = "encoder"

    def __init__(self, name: str = "mean-std", *, random_state: Any = 0, **parameters: Any) -> None:
        self.name, self.random_state, self._parameters = name, random_state, parameters

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """`y` and the patients in `groups` are for an encoder that learns from them."""
        step = self._build()
        sets, self.inputs_ = self._sets(X, reset=True)
        state = self._learn(step, lambda number: sets[number][None], len(sets), y, groups)
        self.step_, self.state_ = step, state
        width = apply_to_block(step, state, sets[0][None]).shape[-1]
        self.names_ = step_names(step, width, self.inputs_)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        sets, _ = self._sets(X, reset=False)
        if wrong := {windows.shape[1] for windows in sets} - {len(self.inputs_)}:
            raise InputError(
                f"Windows have {min(wrong)} features, but {len(self.inputs_)} in 'fit'."
            )
        return np.concatenate([apply_to_block(self.step_, self.state_, s[None])[0] for s in sets])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        names = self.names_
        if input_features is not None and hasattr(self, "n_features_in_"):
            given = list(input_features)
            if len(given) != self.n_features_in_:
                raise InputError("input_features should have length equal to the number of inputs.")
            if given != list(getattr(self, "feature_names_in_", given)):
                raise InputError("input_features is not equal to feature_names_in_.")
            names = step_names(self.step_, len(names), given)
        return np.array(names, object)

    def _sets(self, X: Any, reset: bool) -> tuple[Any, list[str]]:
        """Each sample's float32 (windows, features), and the names of the features."""
        for name in ("n_features_in_", "feature_names_in_") if reset else ():
            if hasattr(self, name):
                delattr(self, name)
        if (cells := cells_of(X, Described)) is not None:
            sets: Any = [np.hstack([cell.values for cell in row]) for row in cells]
            return sets, numbered([name for cell in cells[0] for name in cell.names])
        if cells_of(X, Sampled) is not None:
            raise InputError("An Encoder pools features. Put a Descriptor before it.")
        if getattr(X, "ndim", 0) == 3 or (isinstance(X, list) and X and np.ndim(X[0]) == 2):
            sets = [check_array(windows, dtype=np.float32, order="C") for windows in X]
            if len({windows.shape[1] for windows in sets}) != 1:
                raise InputError("Give one or more sets of windows, all with the same features.")
        else:
            sets = validate_data(self, X, dtype=np.float32, order="C", reset=reset)[:, None]
        unnamed = (f"x{place}" for place in range(sets[0].shape[1]))
        return sets, list(getattr(self, "feature_names_in_", unnamed))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _windows(X: Any, first: bool = False) -> list[Sampled]:
    """With `first`, the first is enough."""
    if (cells := cells_of(X, Sampled)) is not None:
        return list(cells[:, 0])
    whole = build_step("sampler", {"name": "patches", "size": "whole"}, "sampler")
    return sampled(X[:1] if first and not isinstance(X, str) else X, whole)


def _for_pictures(tags: Any) -> Any:
    tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
    tags.transformer_tags.preserves_dtype = []
    return tags
