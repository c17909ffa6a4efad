"""The choice of channels that descriptors share, and the feature names that follow from it."""

from collections.abc import Sequence
from typing import Any

from medfeat.data.parameters import parameter
from medfeat.errors import InputError, suggest


def channels_parameter() -> Any:
    return parameter(None, "The channels to describe; all of them if not given.", min_length=1)


def refuse_repeats(chosen: Sequence[str] | None) -> None:
    if chosen is not None and len(set(chosen)) < len(chosen):
        raise InputError(f"The channels {list(chosen)} repeat a name. List each channel once.")


def feature_names(
    prefix: str, features: Sequence[str], chosen: Sequence[str] | None, channels: Sequence[str]
) -> list[str]:
    """Names such as lbp_r5_p16_red_ones3. A sole 'intensity' channel goes unnamed."""
    for name in chosen or ():
        if name not in channels:
            raise InputError(f"There is no channel '{name}'. {suggest(name, channels)}")
    used = tuple(chosen or channels)
    prefixes = [prefix] if used == ("intensity",) else [f"{prefix}_{name}" for name in used]
    return [f"{start}_{feature}" for start in prefixes for feature in features]
