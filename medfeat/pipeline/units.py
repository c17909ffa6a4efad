"""The bags that a sampler made of a case, and their true classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from medfeat.data.lesions import Lesion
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
    )
