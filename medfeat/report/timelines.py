"""How the score runs through each video."""

from dataclasses import dataclass

import numpy as np
import pandas

from medfeat.evaluation.predictions import Tables, class_columns

MOST_VIDEOS = 2400
MOST_BARS = 100


@dataclass(frozen=True, eq=False)
class Timeline:
    pseudonym: str
    label: str
    right: float
    ends: tuple[str, str]
    """The first and the last frame's time or number."""
    slots: int
    """The video's length in bars; a slot without a used frame stays empty."""
    bars: list[tuple[int, float, float]]
    """Each bar's slot, and its frames' lowest and highest lead, from -1 to 1."""


def true_lead(tables: Tables, rows: pandas.DataFrame) -> np.ndarray:
    """By how much the scores favour the true class; negative for a mistake."""
    scores = rows[class_columns("score", tables.classes)].to_numpy(float)
    labels = tables.class_numbers(rows["label"])
    if len(tables.classes) == 2:
        return (scores[:, 0] - rows["threshold"].to_numpy(float)) * (2 * labels - 1)
    own = np.arange(scores.shape[1]) == labels[:, None]
    return scores[own] - np.where(own, -np.inf, scores).max(axis=1)


def video_frames(rows: pandas.DataFrame) -> pandas.DataFrame:
    """The rows of cases that have several, by pseudonym."""
    return rows[rows["case"].duplicated(keep=False)].sort_values(["pseudonym", "unit"])


def evenly(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def timelines(frames: pandas.DataFrame) -> list[Timeline]:
    """From the video with the most mistakes to that with the fewest; of very many, a spread."""
    if frames.empty:
        return []
    units, seconds, leads = (frames[name].to_numpy(float) for name in ("unit", "seconds", "lead"))
    leads = (leads / (np.quantile(abs(leads), 0.98) or 1)).clip(-1, 1)
    names, labels = (frames[name].to_numpy(object) for name in ("pseudonym", "label"))
    starts = np.flatnonzero(np.append(True, names[1:] != names[:-1]))
    counts = np.diff(starts, append=len(frames))
    hits = (frames["label"] == frames["prediction"]).to_numpy(float)
    right = np.add.reduceat(hits, starts) / counts
    found = []
    for n in right.argsort(kind="stable")[evenly(len(starts), MOST_VIDEOS)]:
        first, last = starts[n], starts[n] + counts[n] - 1
        since = units[first : last + 1] - units[first]
        step = max(np.median(np.diff(since)), since[-1] / (MOST_BARS - 1), 1)
        slots, places = np.unique(np.rint(since / step).astype(int), return_index=True)
        low, high = (f.reduceat(leads[first : last + 1], places) for f in (np.minimum, np.maximum))
        begin, end = (
            f"frame {units[at]:.0f}" if np.isnan(seconds[at]) else f"{seconds[at]:.1f} s"
            for at in (first, last)
        )
        bars = list(zip(slots.tolist(), low.tolist(), high.tolist(), strict=True))
        facts = names[first], labels[first], right[n]
        found.append(Timeline(*facts, (begin, end), int(slots[-1]) + 1, bars))
    return found
