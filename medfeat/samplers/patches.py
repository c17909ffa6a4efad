"""The sampler for recordings and pictures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from medfeat.data.bag import Bag, Sampling
from medfeat.data.lesions import Lesion
from medfeat.data.parameters import parameter
from medfeat.data.training import State
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import InputError

SMALLEST, LARGEST = 4, 8192


@dataclass(frozen=True)
class Patches:
    """Overlapping square patches, or one whole window, from the field of view of each frame."""

    at = "frames"
    citation = "Vo et al. (2017)"

    size: int | Literal["whole"] = parameter(
        105, f"Side of a patch in pixels ({SMALLEST} to {LARGEST}), or 'whole' for one window."
    )
    overlap: float = parameter(0.5, "Share of a patch that the next one overlaps.", ge=0, le=0.95)
    every: int = parameter(1, "Use every n-th of the frames not set aside.", ge=1, le=1_000_000)
    colour: bool = parameter(False, "Give red, green and blue channels instead of intensity.")
    field: Literal["auto", "none"] | tuple[float, float, float] = parameter(
        "auto", "Find the field of view, use none, or give a circle: centre row, column, radius."
    )
    scale: bool | Literal["bits", "auto"] = parameter(
        True,
        "Stretch each frame's contrast; erases absolute brightness. 'bits': do not, and take the "
        "white of raw 16-bit data from the bits in use. 'auto': stretch if a training file is such "
        "data, or else 'bits'.",
    )
    set_aside: bool = parameter(True, "Leave out a video's repeated, dark and saturated frames.")

    def __post_init__(self) -> None:
        if self.size != "whole" and self.size not in range(SMALLEST, LARGEST + 1):
            raise InputError(f"size must be from {SMALLEST} to {LARGEST} pixels, or 'whole'.")
        if self.field not in ("auto", "none") and not _is_circle(self.field):
            raise InputError(
                "field must be 'auto', 'none' or [centre row, centre column, radius] in pixels, "
                "with a radius above 0. A picture of the field goes in the manifest's 'mask'."
            )

    @property
    def adapts(self) -> bool:
        return self.scale == "auto"

    def measure(self, image: Video | Volume, lesions: Sequence[Lesion]) -> State:
        return {"fills_range": bool(_video(image).fills_range)}

    def adapt(self, measures: Sequence[State], notes: list[str]) -> Self:
        """All files are treated alike, or how each was stored would show in its features."""
        if all(measure["fills_range"] for measure in measures):
            return replace(self, scale="bits")
        notes.append("Not every file says what is white, so all frames' contrast is stretched.")
        return replace(self, scale=True)

    def sample(self, image: Video | Volume, sampling: Sampling) -> Iterator[Bag]:
        from medfeat.samplers.frame_bags import frame_bags

        # Outside a study, the one file is all that there is to adapt to.
        settings = self.adapt([self.measure(image, ())], []) if self.adapts else self
        return frame_bags(_video(image), settings, sampling)


def _video(image: Video | Volume) -> Video:
    if not isinstance(image, Video):
        raise InputError(
            "This is a scan, and the sampler 'patches' takes videos and pictures. "
            "Use a pipeline with the sampler 'views'."
        )
    return image


def _is_circle(field: str | tuple[float, float, float]) -> bool:
    if isinstance(field, str) or len(field) != 3:
        return False
    return all(map(math.isfinite, field)) and field[2] > 0
