"""Pairing NIfTI and NRRD masks with their scans by the usual ways of naming them."""

import re
from collections import defaultdict
from pathlib import Path

from medfeat.study.scan_findings import Findings, Found

_MASK_WORDS = re.compile(
    r"(masks?|segs?|segmentations?|labels?|labelmaps?|gt|rois?|[gcp]tv[np]?)(tr|ts)?"
)
_IMAGE_WORDS = re.compile(r"(images?|imgs?|imaging|volumes?|vol|scans?|ct|dicom|dcm)(tr|ts)?")
_ENDING = re.compile(r"\.(nii|hdr|img|nrrd|nhdr)(\.gz)?$", re.IGNORECASE)


def stem(path: Path) -> str:
    """Its name without the format's ending."""
    name, count = _ENDING.subn("", path.name)
    return name if count or path.is_dir() else path.stem


def is_named_as_mask(path: Path, root: Path) -> bool:
    relative = path.relative_to(root)
    # A folder such as 'Liver segmentation study' holds scans too.
    roles = [name.casefold() for name in relative.parts[:-1]]
    roles = [role for role in roles if _MASK_WORDS.fullmatch(role) or _IMAGE_WORDS.fullmatch(role)]
    in_masks = bool(roles and _MASK_WORDS.fullmatch(roles[-1]))
    return in_masks or any(
        _MASK_WORDS.fullmatch(w.rstrip("0123456789")) for w in _words(stem(path))
    )


def pair_masks(masks: list[Path], scans: list[Found], root: Path, findings: Findings) -> None:
    by_name: dict[tuple[str, ...], list[Found]] = defaultdict(list)
    by_folder: dict[Path, list[Found]] = defaultdict(list)
    for scan in scans:
        folder, own = _name(scan.path, root)
        by_name[folder + own].append(scan)
        if own[-1:] == ("0000",):  # The channel, as nnU-Net names its images.
            by_name[folder + own[:-1]].append(scan)
        for above in (scan.path, *scan.path.parents):
            by_folder[above].append(scan)
    drawn_in_dicom = {scan for scan in scans if scan.masks}
    for mask in masks:
        folder, own = _name(mask, root)
        shortened = (by_name.get(folder + own[:length]) for length in _lengths(own))
        matching = next(filter(None, shortened), [])
        if not matching and not re.search(r"\d", "".join(own)):
            in_masks = mask.parent != root and _MASK_WORDS.fullmatch(mask.parent.name.casefold())
            beside = by_folder[mask.parent.parent if in_masks else mask.parent]
            # Among scans that are named one by one, another name means another scan.
            matching = [scan for scan in beside if not own or not scan.path.is_file()]
            matching = matching if len(beside) == 1 else []
        if len(matching) != 1:
            findings.put_aside(
                mask,
                "It is named like a mask, but after no single scan; write it into the 'mask' "
                "column of its scan.",
            )
        elif matching[0] in drawn_in_dicom:
            findings.put_aside(mask, "Its scan has a DICOM mask, which was listed instead.")
        else:
            matching[0].attach(mask, findings)


def _lengths(words: tuple[str, ...]) -> range:
    """How far a mask's name may be cut to find its scan. A bare number tells scans apart, unless it
    follows a word such as 'node' or 'reader'."""
    shortest = len(words)
    while shortest and not words[shortest - 1].isdigit():
        shortest -= 1
    if shortest > 2 and words[shortest - 2].isalpha():
        shortest -= 2
    return range(len(words), shortest - 1, -1)


def _name(path: Path, root: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The words of its folders and of its own name, less those that only say scan or mask."""

    def telling(text: str) -> tuple[str, ...]:
        words = (re.sub(r"^[a-z]+(?=\d+$)", _unless_role, word) for word in _words(text))
        return tuple(word for word in words if not _is_role(word))

    if path == root:
        return (), ()
    return telling(" ".join(path.relative_to(root).parts[:-1])), telling(stem(path))


def _unless_role(match: re.Match[str]) -> str:
    return "" if _is_role(match[0]) else match[0]


def _is_role(word: str) -> bool:
    return bool(_MASK_WORDS.fullmatch(word) or _IMAGE_WORDS.fullmatch(word))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
