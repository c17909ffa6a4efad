"""What a walk through an export finds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from medfeat.data.volume import Volume
from medfeat.errors import InputError, NotAScan
from medfeat.readers.masks import open_drawings, paint

_ALWAYS = ("case", "patient", "label", "path")
_AS_NEEDED = ("series", "mask", "segment", "sequence")
COLUMNS = _ALWAYS + _AS_NEEDED


class SetAside(NamedTuple):
    path: Path
    """A file, or the folder that holds several."""
    reason: str
    routine: bool = False
    """Every export has such files, and nothing is wrong with them."""
    lost: bool = False
    """It would have been a case, or a case's mask, had it been readable."""

    def __str__(self) -> str:
        return self.reason if str(self.path) in self.reason else f"{self.path}: {self.reason}"


@dataclass
class Findings:
    rows: list[dict[str, str]] = field(default_factory=list)
    """By manifest column, with absolute paths."""
    set_aside: list[SetAside] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Guesses that the user should check, and what is left to fill in."""
    written: list[Path] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return [*_ALWAYS, *(name for name in _AS_NEEDED if any(r.get(name) for r in self.rows))]

    def put_aside(self, path: Path | str, reason: object, routine: bool = False) -> None:
        lost = isinstance(reason, InputError) and not isinstance(reason, NotAScan)
        self.set_aside.append(SetAside(Path(path), str(reason), routine, lost))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


@dataclass(eq=False)
class Found:
    """A scan, a recording or a picture, before it becomes rows."""

    name: str
    path: Path
    patient: str = ""
    series: str = ""
    sequence: str = ""
    grid: Volume | None = None
    """Of a scan: all but its voxels."""
    masks: list[tuple[Path, str]] = field(default_factory=list)
    """A file and a segment, or no segment for all; each makes a row."""
    unfit: Path | None = None
    """A mask that cannot be placed. Listed without it, the scan would pass for free of lesions."""

    def attach(self, mask: Path, findings: Findings) -> None:
        """Add a mask that can be placed: whole if possible, and otherwise segment by segment."""
        assert self.grid is not None
        drawings, refusal = [], None
        try:
            drawings = list(open_drawings(mask, self.grid))
            paint(drawings, self.grid)
            self.masks.append((mask, ""))
            return
        except InputError as error:
            refusal = error
        segments = [one.choice(label) for one in drawings for label in one.segments]
        refused = []
        for segment in segments if len(segments) > 1 else ():
            try:
                paint(drawings, self.grid, segment)
                self.masks.append((mask, segment))
            except InputError as error:
                refused.append(error)
        if len(segments) <= 1 or len(refused) == len(segments):
            findings.put_aside(mask, str(refusal))
            self.unfit = mask
            findings.note(
                "Some masks do not fit their scans. A scan with no other mask is listed with it, "
                "to be refused until you correct or empty that cell."
            )
            return
        findings.note("Masks whose segments cannot be read together have a row for each segment.")
        for reason in dict.fromkeys(map(str, refused)):
            findings.put_aside(mask, reason.partition(" Choose one")[0])
