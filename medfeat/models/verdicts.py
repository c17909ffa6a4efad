"""One verdict for a sequence, from the scores of its frames."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from medfeat.evaluation.calibration import Calibration, ranking_score
from medfeat.evaluation.predictions import class_columns
from medfeat.models.fitted import Fitted

UNDECIDED = "undecided"
LEAST_FRAMES = 3
LEAST_ODDS = 2.0
"""For the verdict against the next likeliest class, were the classes equally common."""
LEAST_AGREEMENT = 0.75
EMPTY = ("dark", "saturated", "empty")


class Evidence:
    """Sums over frames, which take the same memory however many there are."""

    def __init__(self, fitted: Fitted, classes: Sequence[str]) -> None:
        self._fitted, self._calibration, self._classes = fitted, fitted.calibration, classes
        self._sums, self._votes = np.zeros(len(classes)), np.zeros(len(classes), int)
        self.frames = self.flagged = 0
        self.set_aside: Counter[str] = Counter()
        self.stills_only = True

    def add(self, scores: np.ndarray, flagged: bool, still: bool = False) -> None:
        self._sums += scores
        self._votes[self._calibration.predict(scores[None])[0]] += 1
        self.frames += 1
        self.flagged += flagged
        self.stills_only &= still

    def verdict(self) -> tuple[str, str]:
        """A class and no reason, or "undecided" and why."""
        empty = sum(self.set_aside[why] for why in EMPTY)
        if not self.frames:
            return UNDECIDED, "the frames show nothing" if empty else "no frame was scored"
        if self.frames < LEAST_FRAMES and not self.stills_only:
            return UNDECIDED, "too few frames show anything"
        if 2 * self.flagged > self.frames:
            return UNDECIDED, "unlike the training data"
        mean = self._sums[None] / self.frames
        best = self._calibration.predict(mean)[0]
        chances = self._fitted.balanced(mean)
        if chances is not None and chances[0, best] < LEAST_ODDS * np.delete(chances, best).max():
            return UNDECIDED, "weak evidence"
        rivalry = self._votes[best] + np.delete(self._votes, best).max()
        if self._votes[best] < LEAST_AGREEMENT * rivalry:
            return UNDECIDED, "the frames disagree"
        return self._classes[best], ""

    def summary(self) -> dict[str, Any]:
        verdict, reason = self.verdict()
        mean = self._sums / self.frames if self.frames else None
        shown = shown_scores(mean, self._classes, self._calibration)
        row = {"verdict": verdict, "reason": reason, "leaning": shown.pop("prediction"), **shown}
        row |= {"frames": self.frames, "flagged": self.flagged}
        row |= {"set_aside": sum(self.set_aside.values())}
        return row | {
            f"frames_{c}": int(n) for c, n in zip(self._classes, self._votes, strict=True)
        }


def shown_scores(
    scores: np.ndarray | None, classes: Sequence[str], calibration: Calibration
) -> dict[str, Any]:
    """One bag's prediction, scores and probabilities, named as in predictions.csv."""
    if scores is None:
        return dict.fromkeys(shown_scores(np.ones(len(classes)), classes, calibration))
    rows, two = scores[None], len(classes) == 2
    shown: dict[str, Any] = {"prediction": classes[calibration.predict(rows)[0]]}
    values = ranking_score(rows, calibration.probabilities) if two else scores
    shown |= zip(class_columns("score", classes), values.tolist(), strict=True)
    if (chances := calibration.probability(rows)) is not None:
        shown |= zip(class_columns("probability", classes), chances[0, two:].tolist(), strict=True)
    return shown
