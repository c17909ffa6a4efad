"""Walking an export of many patients and drafting its manifest."""

import os
import re
from collections import Counter
from pathlib import Path

from medfeat.errors import InputError
from medfeat.readers.dicom.files import File, members, walk
from medfeat.readers.dicom.kinds import Kind, is_directory
from medfeat.readers.dicom.survey import Survey, survey
from medfeat.registry.reading import unreadable
from medfeat.study.scan_dicom import dicom_cases
from medfeat.study.scan_files import OtherFiles
from medfeat.study.scan_findings import Findings, Found
from medfeat.study.scan_manifest import check_replaceable, write_manifest
from medfeat.study.scan_patients import name_patients_by_path
from medfeat.study.scan_volumes import pair_masks

_OWN_OUTPUTS = tuple(os.sep + name for name in ("PREDICTIONS.txt", "CHECKED.txt", "pseudonyms.csv"))


def scan(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
) -> Findings:
    """Find the scans, masks, recordings and pictures in a folder or zip, and draft a manifest.

    `overwrite` replaces an earlier draft, but never a manifest that someone has filled in.
    """
    if output is None:
        return find_cases(folder)
    manifest = Path(output)
    check_replaceable(manifest)
    findings = find_cases(folder, ignore=manifest)
    if not findings.rows:
        reasons = "".join(f"\n- {item}" for item in findings.set_aside[:10])
        raise InputError(
            f"{folder} holds no scan, video or picture that can be read. "
            f"Give the folder that holds the export.{reasons}"
        )
    write_manifest(findings, manifest, overwrite)
    findings.written.append(manifest)
    return findings


def find_cases(folder: str | os.PathLike[str], *, ignore: Path | None = None) -> Findings:
    """A row for each scan and mask, recording or picture. Of scans, only headers are read."""
    path, findings = Path(os.path.abspath(folder)), Findings()  # noqa: PTH100 (keeps links)
    if not path.exists():
        raise InputError(f"{folder} does not exist. Give the folder that holds the export.")
    path = path.parent if path.name.upper() == "DICOMDIR" and path.is_file() else path
    root = path if path.is_dir() else path.parent
    closed: list[str] = []
    try:
        files = list(walk(path, closed=closed)) if path.is_dir() else [File(str(path))]
    except OSError as error:
        raise unreadable(path, error) from error
    for name in closed:
        findings.put_aside(name, "This folder cannot be opened; check its permissions.")
    ignored = ignore and str(ignore.absolute())
    outputs = {file.folder for file in files if file.name.endswith(_OWN_OUTPUTS)} - {str(path)}
    for name in sorted(outputs):
        findings.put_aside(name, "medfeat wrote this folder.", routine=True)
    within = tuple(name + os.sep for name in outputs)
    on_disk = survey(f for f in files if f.name != ignored and not f.name.startswith(within))
    others = _other_files(on_disk, root, findings)
    name_patients_by_path(others.found, root, findings)
    surveys: dict[Path | None, Survey] = {None: on_disk}
    for archive in others.archives:
        try:
            surveys[archive] = inside = survey(members(archive))
            if inside.others:
                findings.put_aside(
                    archive, f"files in it that are not DICOM: {len(inside.others)}."
                )
        except InputError as error:
            findings.put_aside(archive, error)
    found = dicom_cases(surveys, findings) + others.found
    pair_masks(others.masks, [item for item in found if item.grid], root, findings)
    findings.set_aside.sort(key=lambda item: (item.routine, item.path))
    findings.rows = _rows(found)
    columns = findings.columns
    findings.rows = [{column: row[column] for column in columns} for row in findings.rows]
    if unnamed := sum(not row["patient"] for row in findings.rows):
        findings.note(f"Fill in 'patient' where it is empty ({unnamed} of {len(findings.rows)}).")
    return findings


def _other_files(on_disk: Survey, root: Path, findings: Findings) -> OtherFiles:
    others = OtherFiles(root, findings)
    broken = {file for series in on_disk.series for file in series.broken}
    for file in on_disk.others:
        if file not in broken:
            others.add(Path(file.name))
    directories = filter(is_directory, on_disk.aside.get(Kind.NO_IMAGE, ()))
    with_images = {header.file.folder for series in on_disk.series for header in series.headers}
    others.finish({Path(header.file.folder) for header in directories}, {*map(Path, with_images)})
    return others


def _rows(found: list[Found]) -> list[dict[str, str]]:
    rows = []
    for item in sorted(found, key=lambda item: (_numbers_as_numbers(item.name), item.path)):
        for number, (mask, segment) in enumerate(item.masks or [(item.unfit or "", "")], 1):
            ending = f"-{segment or f'mask{number}'}" if len(item.masks) > 1 else ""
            rows.append(
                {
                    "case": item.name + ending,
                    "patient": item.patient,
                    "label": "",
                    "path": str(item.path),
                    "series": item.series,
                    "mask": str(mask),
                    "segment": segment,
                    "sequence": item.sequence,
                }
            )
    taken, repeats = {row["case"] for row in rows}, Counter[str]()
    for row in rows:
        name = row["case"]
        repeats[name] += 1
        while repeats[name] > 1 and row["case"] in taken:
            row["case"] = f"{name}-{repeats[name]}"
            repeats[name] += row["case"] in taken
        taken.add(row["case"])
    return rows


def _numbers_as_numbers(text: str) -> list[str | int]:
    parts = re.split(r"(\d+)", text.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
