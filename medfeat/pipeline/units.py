"""The bags that a sampler made of a case, and their true classes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_128

from medfeat.data.bag import Bag, Sampling
from medfeat.data.lesions import Lesion
from medfeat.data.video import Video
from medfeat.data.volume import Volume
from medfeat.pipeline.digests import digest
from medfeat.study.cases import Case
from medfeat.study.truth import Annotation, hits

CANDIDATE_CLASSES = ("0", "1")


@dataclass(frozen=True, eq=False)
class Units:
    names: Sequence[Any]
    """The frame's or candidate's number, or the lesion's name."""
    windows: np.ndarray
    """How many each bag has."""
    seconds: np.ndarray
    positions: np.ndarray
    labels: Sequence[str]
    """Empty text where the truth is unknown."""
    lesions: Sequence[Lesion]
    hits: Sequence[Sequence[int]]
    """For each bag of a scan, its places in `lesions`."""
    set_aside: dict[str, int]
    notes: list[str]
    pixels: str
    size: tuple[int, ...]
    """Of its windows."""
    measures: dict[str, float]
    """Of its image, as `image_measures` gives them."""
    exam: str = ""

    def __len__(self) -> int:
        return len(self.names)

    @property
    def offered(self) -> int:
        """Used or set aside."""
        return len(self) + sum(self.set_aside.values())

    def lesion_scores(self, scores: np.ndarray) -> np.ndarray:
        """The best score among each lesion's hits; minus infinity where it has none."""
        best = np.full(len(self.lesions), -np.inf)
        for hit, score in zip(self.hits, scores, strict=True):
            for place in hit:
                best[place] = max(best[place], score)
        return best

    def lesion_mm(self) -> np.ndarray | None:
        if not self.hits:
            return None
        return np.array(
            [self.lesions[hit[0]].short_axis_mm if hit else np.nan for hit in self.hits]
        )


def exam_digest(image: Video | Volume) -> str:
    """Equal for the series of one examination; empty where the file does not say."""
    known = isinstance(image, Volume) and image.frame_of_reference
    return digest(known) if known else ""


def image_measures(image: Video | Volume, bag: Bag) -> dict[str, float]:
    """A scan's voxel size in millimetres, or a picture's mean side and whether it is round."""
    if isinstance(image, Video):
        side = float(np.sqrt(bag.planes.shape[2] * bag.planes.shape[3]))
        return {"picture size": side, "round field": float(bag.circle is not None)}
    pixel = float(np.median(image.spacing))  # two of the three lie in the slice
    return {"pixel size": pixel, "slice spacing": float(image.spacing.prod() / pixel**2)}


def recorded(
    bags: Iterable[Bag], image: Video | Volume, sampling: Sampling, record: dict[str, Any]
) -> Iterator[Bag]:
    """The same bags. After the last, `record` holds what `make_units` needs to know of them."""
    units, windows, seconds, positions = [], [], [], []
    pixels, varied, size, measures = xxh3_128(), False, (0, 0), {}
    for bag in bags:
        units.append(bag.unit)
        windows.append(len(bag.windows))
        seconds.append(np.nan if bag.seconds is None else bag.seconds)
        positions += [] if bag.position is None else [bag.position]
        if isinstance(image, Video):
            pixels.update(np.ascontiguousarray(bag.planes).data)
            varied = varied or bag.planes.min() < bag.planes.max()
        size, measures = bag.size, image_measures(image, bag)
        yield bag
    if isinstance(image, Volume):
        pixels.update(digest(image.array).encode())
        varied = True
    record |= {
        "numbers": np.array(units, np.int64),
        "windows": np.array(windows, np.int64),
        "seconds": np.array(seconds),
        "positions": np.array(positions, float).reshape(-1, 3),
        "size": size,
        "exam": exam_digest(image),
        "measures": measures,
        "set_aside": dict(sampling.set_aside),
        "notes": [*image.notes, *sampling.notes],
        # Finds the same images in files that differ; blank ones are no evidence of a copy.
        "pixels": pixels.hexdigest() if varied else "",
    }


def make_units(at: str, case: Case, record: dict[str, Any], known: Annotation) -> Units:
    names = numbers = record["numbers"].tolist()
    struck: list[list[int]] = []
    if at == "frames":
        labels = [case.label] * len(numbers)
    elif at == "lesions":
        struck = [[number] for number in numbers]
        names = [known.lesions[number].name for number in numbers]
        labels = [known.lesions[number].label or case.label for number in numbers]
    else:
        given = case.candidate_positions()
        every = hits(case, known.lesions, record["positions"] if given is None else given)
        struck = every if given is None else [every[number] for number in numbers]
        labels = [CANDIDATE_CLASSES[bool(hit)] for hit in struck]
    notes = [*record["notes"], *known.notes]
    return Units(
        names,
        record["windows"],
        record["seconds"],
        record["positions"],
        labels,
        known.lesions,
        struck,
        record["set_aside"],
        notes,
        record["pixels"],
        tuple(record["size"]),
        record["measures"],
        record["exam"],
    )
