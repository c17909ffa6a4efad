"""A descriptor from one function, whose keyword defaults are the parameters."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar, overload

import numpy as np

from medfeat.data.bag import Bag
from medfeat.descriptors.channels import channels_parameter, feature_names
from medfeat.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
_TRIAL_SIDES = (105, 128)


@overload
def descriptor(function: Function, /) -> Function: ...
@overload
def descriptor(*, name: str = "", citation: str = "") -> Callable[[Function], Function]: ...
def descriptor(function: Any = None, /, *, name: str = "", citation: str = "") -> Any:
    """Make a descriptor of `function(tile, ...)`, which returns numbers or a dict of them.

    A tile is one channel of one window: float32 (rows, columns) from 0 to 1. If the first argument
    is called `bag`, it gets the whole Bag and the function returns (windows, features).
    The function stays callable; its `component` is the dataclass that pipelines use.
    """
    if function is None:
        return functools.partial(descriptor, name=name, citation=citation)
    if not inspect.isfunction(function) or not inspect.signature(function).parameters:
        raise InputError(
            "@descriptor goes above a function whose first argument is a tile or a bag"
        )
    first, *others = inspect.signature(function).parameters.values()
    of_bag = first.name == "bag" or first.annotation in (Bag, "Bag")
    fields = [_field(function, argument) for argument in others]
    if "channels" not in (argument.name for argument in others):
        fields.append(("channels", tuple[str, ...] | None, channels_parameter()))
    members = {
        "__doc__": inspect.getdoc(function) or " ",
        "citation": citation,
        "_medfeat_name": name or function.__name__,
        "_function": staticmethod(function),
        "_arguments": tuple(argument.name for argument in others),
    }
    component = dataclasses.make_dataclass(
        function.__name__, fields, bases=(_OfBag if of_bag else _OfTile,), namespace=members,
        frozen=True,
    )  # fmt: skip
    component.__module__ = function.__module__  # where annotations given as text are looked up
    function.__defaults__ = tuple(map(_plain, function.__defaults__ or ()))
    function.__kwdefaults__ = {k: _plain(v) for k, v in (function.__kwdefaults__ or {}).items()}
    function.component = component  # type: ignore[attr-defined]
    return function


class _OfBag:
    _function: ClassVar[Any]
    _arguments: ClassVar[tuple[str, ...]]
    _medfeat_name: ClassVar[str]

    def describe(self, bag: Bag) -> Any:
        return self._call(bag.select(self._chosen))

    @property
    def _chosen(self) -> Sequence[str] | None:
        """A function with an argument `channels` gives it a meaning of its own."""
        return None if "channels" in self._arguments else vars(self)["channels"]

    def _call(self, given: Any) -> Any:
        return self._function(given, **{name: getattr(self, name) for name in self._arguments})


class _OfTile(_OfBag):
    def describe(self, bag: Bag) -> np.ndarray:
        tiles = bag.select(self._chosen).as_float().tiles()
        rows = [self._row(tile) for tile in tiles.reshape(-1, *bag.size)]
        if len(lengths := {len(row) for row in rows}) > 1:
            raise ValueError(
                f"it gave {min(lengths)} numbers for one tile and {max(lengths)} for another. "
                "Return as many for every tile"
            )
        return np.array(rows, np.float32).reshape(len(tiles), -1)

    def names(self, channels: Sequence[str], size: tuple[int, int]) -> list[str]:
        features = [
            f"{key}_{place}".lstrip("_") if math.prod(shape) > 1 or key == "" else str(key)
            for key, shape in self._layout(size).items()
            for place in range(math.prod(shape))
        ]
        prefix = self._medfeat_name.replace("-", "_")
        return feature_names(prefix, features, self._chosen, channels)

    @property
    def keeps_image(self) -> bool:
        """Whether it returns a picture: rows and columns that follow the tile's, or every pixel."""
        try:
            small, large = (self._layout((side, side)).values() for side in _TRIAL_SIDES)
        except Exception:  # It is meant for other tiles.
            return False
        return any(
            one != other and (len(one) > 1 or one == (_TRIAL_SIDES[0] ** 2,))
            for one, other in zip(small, large, strict=False)
        )

    def _row(self, tile: np.ndarray) -> np.ndarray:
        result = self._call(tile)
        if result is None:
            raise ValueError("it returned nothing. Return numbers, or a dict of them")
        if not isinstance(result, Mapping):
            return np.ravel(result)
        # In one order for all tiles, whatever order each dict was filled in.
        keys = self._layout(tile.shape)
        if keys.keys() != result.keys():
            raise ValueError("its dict has other keys for another tile. Always return them all")
        return np.concatenate([np.ravel(result[key]) for key in keys])

    def _layout(self, size: tuple[int, ...]) -> dict[Any, tuple[int, ...]]:
        """The shape of what goes by each name, judging by a tile of noise."""
        known = vars(self).setdefault("_layouts", {})
        if size not in known:
            result = self._call(np.random.default_rng(0).random(size, np.float32))
            named = result if isinstance(result, Mapping) else {"": result}
            known[size] = {key: np.shape(value) for key, value in named.items()}
        return known[size]


def _field(function: Any, argument: inspect.Parameter) -> tuple[str, Any, Any]:
    if argument.default is argument.empty or argument.kind is argument.POSITIONAL_ONLY:
        raise InputError(
            f"The argument '{argument.name}' of {function.__name__} must be a keyword with a "
            "default, as in 'radius: int = 2'"
        )
    default = _plain(argument.default)
    default = tuple(default) if isinstance(default, list) else default
    field = dataclasses.field(default=default, metadata=getattr(argument.default, "metadata", None))
    given = argument.annotation is not argument.empty
    return argument.name, argument.annotation if given else _type_of(default), field


def _type_of(default: Any) -> Any:
    if isinstance(default, tuple) and default:
        floats = any(isinstance(item, float) for item in default)
        return tuple[float if floats else _type_of(default[0]), ...]  # type: ignore[misc]
    return Any if default is None else type(default)


def _plain(default: Any) -> Any:
    return default.default if isinstance(default, dataclasses.Field) else default
