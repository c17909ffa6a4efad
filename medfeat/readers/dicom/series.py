"""The files of one series."""

from dataclasses import dataclass, field

from medfeat.errors import InputError
from medfeat.readers.dicom.files import File
from medfeat.readers.dicom.header import Header, damaged
from medfeat.readers.dicom.kinds import Kind


@dataclass(eq=False)
class Series:
    """The images of one series that are of one kind: CT slices, or videos and pictures."""

    kind: Kind
    headers: list[Header] = field(default_factory=list)
    broken: list[File] = field(default_factory=list)
    """Files that are cut short and belong to it, or may."""
    spare: int = 0
    """Cut files of which there is also a whole copy."""

    @property
    def uid(self) -> str:
        return self.headers[0].series_uid

    @property
    def number(self) -> str:
        number = self.headers[0].tags.number("SeriesNumber")
        return "" if number is None else f"{number:.0f}"

    @property
    def files(self) -> list[File]:
        return list(dict.fromkeys([*(header.file for header in self.headers), *self.broken]))

    def check_whole(self) -> None:
        if not self.broken:
            return
        problem = str(damaged(self.broken[0]))
        if self.broken[0] not in (header.file for header in self.headers):
            problem += " If it is no slice of this series, remove it."
        if others := self.broken[1:]:
            problem += f" {len(others)} more are damaged too, such as {others[0]}."
        raise InputError(problem)
