"""A trained model."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medfeat.models.fitted import Fitted
from medfeat.writers.atomic import check_free

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False)
class Model:
    """What `train` and `load` return. For research only; not a medical device."""

    name: str
    classes: list[str]
    """Of two, the second is the one that scores speak for."""
    fits: list[Fitted] = field(repr=False)
    patients: int
    cases: int
    seed: int = field(repr=False)
    versions: dict[str, str] = field(repr=False)
    notes: list[str] = field(repr=False)
    """From its training."""
    cautions: list[str] = field(default_factory=list, repr=False)
    """About this installation, from opening its file."""

    @property
    def at(self) -> str:
        """What it scores: "frames", "candidates" or "lesions"."""
        return self.fits[0].steps.at

    def fit_for(self, given_points: bool) -> Fitted:
        """The fit that was made on such candidates, or else the only one."""
        origin = "given" if given_points else "generated"
        return next((fit for fit in self.fits if fit.candidates == origin), self.fits[0])

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        from medfeat.models.storing import write_model

        check_free(Path(path), overwrite)
        write_model(self, Path(path))

    def predict(
        self, data: Any, output: str | os.PathLike[str] | None = None, **options: Any
    ) -> "pandas.DataFrame":
        """Score new cases. The arguments are those of `medfeat.predict`."""
        from medfeat.models.predicting import predict

        return predict(self, data, output, **options)

    def stream(
        self, frames: Any, *, fps: float | None = None, live: bool | None = None
    ) -> Iterator[dict[str, Any]]:
        """A record for each frame as it comes, from arrays, a `Video` or a binary stream of video.

        A `live` source has frames skipped when scoring falls behind. By default a source counts
        as live while it delivers no faster than its timestamps, or `fps`, say.
        """
        from medfeat.models.live import Watch

        return (moment.record for moment in Watch(self, frames, fps, live))
