"""`scan`: from an export to a draft manifest."""

import os
from pathlib import Path

from medfeat.study import nih, nih_download
from medfeat.study import scan as walking
from medfeat.study.scan_findings import Findings


def scan(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
) -> Findings:
    """Find the scans, masks, recordings and pictures in a folder or zip, and draft a manifest.

    `overwrite` replaces an earlier draft, but never a manifest that someone has filled in. For the
    NIH lymph node collection, its candidates and lesions are written beside the manifest.
    """
    if output is not None and Path(folder).is_dir() and nih_download.recognise(Path(folder)):
        files, remarks = nih.write_tables(Path(folder), Path(output))
        return Findings(notes=remarks, written=files)
    return walking.scan(folder, output, overwrite=overwrite)
