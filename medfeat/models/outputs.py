"""The folder that `predict` writes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from medfeat.models.description import NOTICE
from medfeat.models.model import Model
from medfeat.writers.atomic import staged_files
from medfeat.writers.tables import write_csv

MARKER = "PREDICTIONS.txt"
VIDEOS, FINDINGS = "videos", "findings"
_CONTENTS = {
    "predictions.csv": "a score for each frame, candidate or lesion",
    "verdicts.csv": "a verdict for each sequence",
    "findings.csv": "the findings of each scan, the likeliest first",
    "cases.csv": "each case, with what was scored and where its pictures are",
    "failures.csv": "what could not be done, and why",
    VIDEOS: "each recording with a running score, and a heat map if the model has patches;"
    " burnt-in text is not removed",
    FINDINGS: "pictures and outlines of each scan; DICOM files there name the patient",
}


@contextmanager
def output_folder(path: Path, model: Model, notes: Sequence[str]) -> Iterator[Path]:
    """`notes` are read when the block ends."""
    with staged_files(path, MARKER) as folder:
        yield folder
        written = [name for name in _CONTENTS if (folder / name).exists()]
        lines = [
            NOTICE,
            "",
            f"Model: {model.name}, trained on {model.patients} patients.",
            f"Classes: {', '.join(model.classes)}."
            + " Scores speak for the second." * (len(model.classes) == 2),
            "Probabilities hold where the classes are as common as they were in training.",
            "A flag marks input unlike the training data, whose score may mean nothing.",
            *notes,
            "",
            *(f"{name}: {_CONTENTS[name]}" for name in written),
        ]
        (folder / MARKER).write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    """Each row carries the notice, since a table travels without its folder."""
    write_csv(path, [*columns, "notice"], (row | {"notice": NOTICE} for row in rows))


def file_stems(names: Sequence[str]) -> list[str]:
    """Distinct on any file system, and never outside their folder."""
    stems: list[str] = []
    copies: Counter[str] = Counter()
    taken = {"con", "prn", "aux", "nul", *(f"{p}{n}" for p in ("com", "lpt") for n in range(10))}
    for name in names:
        stem = plain = re.sub(r"[^\w-]+", "_", name).strip("_-")[-50:] or "case"
        while stem.casefold() in taken:
            copies[plain] += 1
            stem = f"{plain}-{1 + copies[plain]}"
        taken.add(stem.casefold())
        stems.append(stem)
    return stems
