"""The folder that `predict` writes."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from medfeat.models.description import NOTICE
from medfeat.models.model import Model
from medfeat.writers.atomic import staged_folder
from medfeat.writers.tables import write_csv

MARKER = "PREDICTIONS.txt"
VIDEOS, FINDINGS = "videos", "findings"
_CONTENTS = {
    "predictions.csv": "a score for each frame, candidate or lesion",
    "verdicts.csv": "a verdict for each sequence",
    "findings.csv": "the findings of each scan, the likeliest first",
    "cases.csv": "each case, with what was scored and where its pictures are",
    "failures.csv": "what could not be done, and why",
    VIDEOS: "each recording with a heat map and a running score; burnt-in text is not removed",
    FINDINGS: "pictures and outlines of each scan; DICOM files there name the patient",
}


@contextmanager
def output_folder(path: Path, model: Model, notes: Sequence[str]) -> Iterator[Path]:
    """`notes` are read when the block ends."""
    with staged_folder(path) as folder:
        yield folder
        written = [name for name in _CONTENTS if (folder / name).exists()]
        lines = [
            NOTICE,
            "",
            f"Model: {model.name}, trained on {model.patients} patients.",
            f"Classes: {', '.join(model.classes)}. Of two, scores speak for the second.",
            "Probabilities hold where the classes are as common as they were in training.",
            "A flag marks input unlike the training data, whose score may mean nothing.",
            *notes,
            "",
            *(f"{name}: {_CONTENTS[name]}" for name in written),
        ]
        (folder / MARKER).write_text("\n".join(lines) + "\n", encoding="utf-8")
        # What an earlier run left must not pass for this one's.
        for stale in (path / name for name in _CONTENTS if name not in written):
            shutil.rmtree(stale) if stale.is_dir() else stale.unlink(missing_ok=True)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    """Each row carries the notice, since a table travels without its folder."""
    write_csv(path, [*columns, "notice"], (row | {"notice": NOTICE} for row in rows))


def file_stems(names: Sequence[str]) -> list[str]:
    """Distinct on any file system, and never outside their folder."""
    stems: list[str] = []
    taken = {"con", "prn", "aux", "nul", *(f"{p}{n}" for p in ("com", "lpt") for n in range(10))}
    for name in names:
        stem = plain = re.sub(r"[^\w-]+", "_", name).strip("_-")[-50:] or "case"
        copies = 1
        while stem.casefold() in taken:
            copies += 1
            stem = f"{plain}-{copies}"
        taken.add(stem.casefold())
        stems.append(stem)
    return stems
