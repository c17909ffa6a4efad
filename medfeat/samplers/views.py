"""The sampler for scans: a stack of views around each candidate or lesion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np

from medfeat.data.bag import Bag, Sampling
from medfeat.data.lesions import Lesion
from medfeat.data.parameters import parameter
from medfeat.data.points import misplaced
from medfeat.data.training import State, Training
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.errors import InputError

MOST_OFFSETS = 33
_NOT_YET = "What is 'auto' in the sampler is learned in training. Here, give it in numbers."


@dataclass(frozen=True)
class Views:
    """Axial, coronal and sagittal views around each candidate or lesion of a CT scan."""

    citation: ClassVar[str] = "Seff et al. (2015)"

    at: Literal["candidates", "lesions"] = parameter(
        "candidates",
        "'candidates' detects lesions among given or generated candidates; "
        "'lesions' describes or classifies known lesions.",
    )
    window: tuple[float, float] | Literal["auto"] = parameter(
        (-100.0, 200.0),
        "The Hounsfield units that become 0 and 1; for lung use [-1000, 400]. "
        "'auto' learns them from the training lesions.",
    )
    size: int = parameter(45, "Pixels along each side of a view.", ge=9, le=257)
    spacing: float | Literal["auto"] = parameter(
        1.0,
        "Millimetres between a view's pixels, from 0.1 to 10. 'auto' is 1, or more where the "
        "training lesions would not fit.",
    )
    offsets: tuple[float, ...] = parameter(
        (-4.0, -3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0, 4.0),
        "Millimetres from the point to each view of one orientation.",
        min_length=1,
        max_length=MOST_OFFSETS,
    )
    most_candidates: int = parameter(
        50, "Candidates to generate in each scan, if none are given.", ge=1, le=2000
    )
    separation: float = parameter(
        8.0, "The least millimetres between generated candidates.", ge=1, le=100
    )
    search_spacing: float = parameter(
        1.5,
        "Millimetres between the voxels that the generator searches. It finds lesions from about "
        "3 to 25 times as wide.",
        ge=0.1,
        le=10,
    )

    def __post_init__(self) -> None:
        if self.window != "auto" and not (np.isfinite(self.limits).all() and np.less(*self.limits)):
            raise InputError(
                f"The window {list(self.window)} is not a range. Give the lower Hounsfield value "
                "and then the higher, as in [-100, 200], rather than a level and a width."
            )
        if self.spacing != "auto" and not 0.1 <= self.spacing <= 10:
            raise InputError("spacing must be from 0.1 to 10 mm, or 'auto'.")
        if not (np.abs(self.offsets) <= 100).all():
            raise InputError("The offsets of the views must lie between -100 and 100 mm.")

    @property
    def adapts(self) -> bool:
        return "auto" in (self.window, self.spacing)

    @property
    def limits(self) -> tuple[float, float]:
        """The window, once it is known."""
        if isinstance(self.window, str):
            raise InputError(_NOT_YET)
        return self.window

    def measure(self, image: Video | Volume, lesions: Sequence[Lesion]) -> State:
        from medfeat.samplers.framing import densities

        sizes = np.array([lesion.short_axis_mm for lesion in lesions], float)
        return {"densities": densities(_scan(image), lesions), "sizes": sizes}

    def adapt(self, measures: Sequence[State], notes: list[str]) -> Self:
        from medfeat.samplers.framing import spacing_for, window_for

        adapted = self
        if self.window == "auto":
            low, high = window_for(np.concatenate([case["densities"] for case in measures]))
            notes.append(f"The CT window learned from training lesions is {low:g} to {high:g} HU.")
            adapted = replace(adapted, window=(low, high))
        if self.spacing == "auto":
            step = spacing_for(np.concatenate([case["sizes"] for case in measures]), self.size)
            if step > 1:
                notes.append(f"The training lesions are large, so views have {step:g} mm pixels.")
            adapted = replace(adapted, spacing=step)
        return adapted

    def learns(self, has_points: bool) -> bool:
        """Whether `fit` is needed: only to generate candidates where none are given."""
        return self.at == "candidates" and not has_points

    def survey(self, image: Video | Volume, threads: int = 1) -> State:
        """The blobs of a scan: most of the generator's work, and the same in every fold."""
        from medfeat.samplers.candidates import survey

        return survey(_scan(image), self.limits, self.search_spacing, threads)._asdict()

    def fit(self, training: Training) -> State:
        from medfeat.samplers.candidates import Survey, fit_generator

        if not any(case.lesions for case in training.cases):
            raise InputError(
                "The candidate generator learns from lesions, and the training scans have none. "
                "Add a mask column or --lesions, or give --candidates."
            )
        surveys = (Survey(**found) for case in training.cases for found in case.inputs())
        return fit_generator(surveys, training)

    def sample(
        self, image: Video | Volume, sampling: Sampling, state: State | None = None
    ) -> Iterator[Bag]:
        volume = _scan(image)
        if sampling.points is None:
            points = self._propose(volume, sampling, state)
        elif problem := misplaced(volume, sampling.points):
            raise InputError(problem)
        else:
            points = np.array(sampling.points, float).reshape(-1, 3)
        return self._bags(volume, points)

    def _propose(self, volume: Volume, sampling: Sampling, state: State | None) -> np.ndarray:
        if self.at == "lesions":
            raise InputError("There are no lesions to take views at. Give a mask or --lesions.")
        if not state:
            raise InputError(
                "There are no candidates, and no generator was trained to propose them. "
                "Give --candidates, or use a model that was trained without them."
            )
        from medfeat.samplers.candidates import Survey, best_candidates

        found = Survey(**(sampling.survey or self.survey(volume, sampling.threads)))
        if not len(found.positions):
            sampling.notes.append(
                "The scan shows no blob within the window, so it has no candidates. "
                "Check that it is in Hounsfield units."
            )
        return best_candidates(
            found, state, self.most_candidates, self.separation, sampling.threads
        )

    def _bags(self, volume: Volume, points: np.ndarray) -> Iterator[Bag]:
        from medfeat.samplers.resampling import cut_planes, view_geometry

        shape = (self.size, self.size)
        for unit, point in enumerate(points):
            if isinstance(self.spacing, str):
                raise InputError(_NOT_YET)
            geometry = view_geometry(point, self.size, self.spacing, self.offsets)
            planes = cut_planes(volume, geometry, shape, self.limits)
            windows = np.zeros((len(planes), 3), np.int32)
            windows[:, 0] = np.arange(len(planes))
            yield Bag(planes[:, None], windows, shape, unit=unit, position=point, geometry=geometry)


def _scan(image: Video | Volume) -> Volume:
    if not isinstance(image, Volume):
        raise InputError(
            "The sampler 'views' needs a CT scan, and this is a video or picture. "
            "Use a pipeline with the sampler 'patches'."
        )
    if image.modality not in (None, "", "CT"):
        raise InputError(
            f"The sampler 'views' needs CT in Hounsfield units, and this scan is {image.modality}. "
            "Choose the CT series."
        )
    if image.array.ndim != 3 or not image.array.size or image.array.dtype.kind not in "biuf":
        raise InputError(
            f"A scan is a three-dimensional array of real numbers, not {image.array.dtype} of "
            f"shape {image.array.shape}."
        )
    if not np.isfinite(image.affine).all() or np.linalg.matrix_rank(image.affine[:3, :3]) < 3:
        raise InputError(
            "The scan's affine gives its voxels no size or no position. Export the scan again."
        )
    extent = (image.spacing * image.array.shape).max()
    if extent < 2.5 and image.spacing.max() < 0.02:  # as a body of 2.5 m in slices of 20 mm
        raise InputError(
            f"The scan is only {extent:.2g} mm across, so its voxel size is probably in metres. "
            "Convert it again, in millimetres."
        )
    return image
