"""NIfTI and NRRD label images as masks."""

from collections.abc import Collection, Iterator

import numpy as np

from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.readers.drawing import Drawing
from medfeat.readers.placing import cropped, labels_in

MAX_LABEL = 2**16 - 1


class LabelImage(Drawing):
    """One volume of labels, or the several layers in which 3D Slicer keeps overlapping ones."""

    def __init__(self, layers: list[Volume], name: str) -> None:
        super().__init__(name)
        self._pieces: list[Volume] = []
        for layer in layers:
            self.notes += layer.notes
            piece = cropped(layer)
            values = self._whole(piece.array) if piece else np.zeros((0, 0, 0), np.uint8)
            own = sorted({*labels_in(values), *layer.segments} - {0})
            if not all(0 < label <= MAX_LABEL - len(self.segments) for label in own):
                raise self._no_labels()
            new = np.zeros(max(own, default=0) + 1, np.uint16)
            new[own] = own if len(layers) == 1 else np.arange(len(own)) + len(self.segments) + 1
            for label in own:
                self.segments[int(new[label])] = layer.segments.get(label, str(new[label]))
            if piece:
                self._pieces.append(
                    Volume(values if len(layers) == 1 else new[values], piece.affine)
                )

    def pieces(self, labels: Collection[int]) -> Iterator[Volume]:
        for piece in self._pieces:
            values = piece.array
            if len(labels) < len(self.segments):
                values = values * np.isin(values, list(labels))
            if chosen := cropped(Volume(values, piece.affine)):
                yield chosen

    def _whole(self, values: np.ndarray) -> np.ndarray:
        if not 0 <= values.min() <= values.max() <= MAX_LABEL:
            raise self._no_labels()
        if values.dtype.kind != "f":
            return values.astype(np.min_scalar_type(values.max()), copy=False)
        whole = np.empty(values.shape, np.min_scalar_type(round(float(values.max()))))
        for plane, out in zip(values, whole, strict=True):
            out[...] = np.rint(plane)
            if np.abs(plane - out).max() > 0.01:
                raise self._no_labels()
        return whole

    def _no_labels(self) -> InputError:
        return InputError(
            f"{self.name} is not a label image: its values are not whole numbers from 0 to "
            f"{MAX_LABEL:,}. Check that scan and mask are not swapped, or threshold it first."
        )
