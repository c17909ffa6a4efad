"""Outlines as a NIfTI label image on the grid of their scan."""

from collections.abc import Sequence
from pathlib import Path

import nibabel
import numpy as np

from medfeat.data.volume import Volume

_LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])


def write_labels(path: Path, scan: Volume, outlines: Sequence[Volume], description: str) -> None:
    """`outlines[n]`, a boolean crop of the scan's grid, gets the label n + 1."""
    labels = np.zeros(scan.array.shape, np.min_scalar_type(len(outlines)), order="F")
    for number, outline in enumerate(outlines, 1):
        start = scan.lps_to_index(outline.affine[:3, 3]).round().astype(int)
        labels[tuple(map(slice, start, start + outline.array.shape))][outline.array] = number
    image = nibabel.Nifti1Image(labels, _LPS_TO_RAS @ scan.affine)
    image.set_sform(image.affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.header.set_intent("label")
    image.header["descrip"] = description
    nibabel.save(image, path)
