"""The classifier `size-gated`."""

from dataclasses import dataclass

import numpy as np

from medfeat.classifiers.linear_svm import LinearSvm, decision_values
from medfeat.data.parameters import parameter
from medfeat.data.training import State, Training
from medfeat.errors import InputError


@dataclass(frozen=True)
class SizeGated(LinearSvm):
    """Two linear SVMs, for large lesions and for the rest; the higher score counts."""

    citation = "Seff et al. (2015)"

    threshold_mm: float = parameter(
        15.0, "Lesions with a longer short axis than this are large.", gt=0, le=1000
    )

    def fit(self, training: Training) -> State:
        if training.classes != 2:
            raise InputError(
                "The classifier 'size-gated' tells lesions from false candidates, but there are "
                f"{training.classes} classes. Use 'linear-svm'."
            )
        rows = training.rows()
        positive = rows.labels == 1
        planes, ranges = [], []
        for group in self._groups(positive, rows.lesion_mm, training.notes):
            used = group | ~positive
            planes.append(self._separate(training, rows, 1, used))
            values = decision_values(rows.x, planes[-1][None])[used]
            ranges.append((values.min(), values.max()))
        return {"weights": np.stack(planes), "ranges": np.array(ranges)}

    def score(self, rows: np.ndarray, state: State) -> np.ndarray:
        """The larger scaled score, counted from midway between the SVMs' scaled boundaries."""
        low, high = state["ranges"].T
        scale = np.divide(1, high - low, out=np.zeros_like(low), where=high > low)
        values = decision_values(rows, state["weights"])
        best = ((values - low) * scale).max(axis=1) + (low * scale).mean()
        return np.column_stack([-best, best])

    def _groups(
        self, positive: np.ndarray, sizes: np.ndarray, notes: list[str]
    ) -> list[np.ndarray]:
        large = positive & (sizes > self.threshold_mm)
        rest = positive & ~large
        unknown = np.isnan(sizes[positive])
        if large.any() and rest.any():
            if unknown.any():
                notes.append("Size gating counted training lesions of unknown size as small.")
            return [large, rest]
        if unknown.all():
            why = "no training lesion has a known size"
        else:
            why = f"{'every' if large.any() else 'no'} training lesion is over "
            why += f"{self.threshold_mm:g} mm"
        notes.append(f"Size gating trained one SVM in place of two, because {why}.")
        return [positive]
