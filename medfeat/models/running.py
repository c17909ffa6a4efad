"""The running score of a recording, for the live view and the annotated video."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from medfeat.models.description import NOTICE
from medfeat.models.fitted import Fitted
from medfeat.models.heat import leaning
from medfeat.models.verdicts import Evidence, shown_scores
from medfeat.writers.annotated_video import Annotation, Heat

RUNNING_FRAMES = 12


class Running:
    """The mean of the last few scored frames, and the evidence of all so far."""

    def __init__(self, fitted: Fitted, classes: Sequence[str]) -> None:
        self._fitted, self._classes = fitted, classes
        self._recent: deque[np.ndarray] = deque(maxlen=RUNNING_FRAMES)
        self.evidence = Evidence(fitted, classes)

    def add(self, scores: np.ndarray, flagged: bool, still: bool = False) -> None:
        self._recent.append(scores)
        self.evidence.add(scores, flagged, still)

    def record(self) -> dict[str, Any]:
        mean = np.mean(self._recent, axis=0) if self._recent else None
        shown = shown_scores(mean, self._classes, self._fitted.calibration)
        verdict, reason = self.evidence.verdict()
        running = {f"running_{name}": value for name, value in shown.items()}
        return running | {"verdict": verdict, "reason": reason}

    def annotation(self, number: int, heat: Heat | None, flags: str) -> Annotation:
        """For the frame last added or, with no `heat`, for one that was not scored."""
        verdict, reason = self.evidence.verdict()
        title = f"Frame {number}{'' if heat else ' (not scored)'}. So far: {verdict}"
        title += f" ({reason})" if reason else ""
        if not self._recent:
            return Annotation(title, flags, NOTICE)
        mean = np.mean(self._recent, axis=0)[None]
        two = len(self._classes) == 2
        focus = 1 if two else int(self._fitted.calibration.predict(mean)[0])
        sides = self._classes[focus], self._classes[0] if two else "other"
        level = float(leaning(self._fitted, mean)[0, focus])
        return Annotation(title, flags, NOTICE, sides, level, heat, focus)
