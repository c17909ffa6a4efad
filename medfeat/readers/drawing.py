"""What a mask file holds, whatever its format, before it is put on a scan's grid."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator

from medfeat.data.volume import Volume


class Drawing(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        """Stands for the file in messages."""
        self.segments: dict[int, str] = {}
        """Names that are safe to show, by label."""
        self.hidden_names: dict[int, str] = {}
        """Names that repeat the patient's identity. They may be asked for, but are never shown."""
        self.notes: list[str] = []
        self.may_be_empty = True

    @abstractmethod
    def pieces(self, labels: Collection[int]) -> Iterator[Volume]:
        """Blocks of these labels, each on a grid of its own and none of them empty."""

    def labels_for(self, segment: str) -> list[int]:
        """By name, else by name in other capitals, else by number. `#3` is always a number."""
        names = [*self.segments.items(), *self.hidden_names.items()]
        for same in (str, str.casefold):
            if labels := [label for label, name in names if same(name) == same(segment)]:
                return labels
        return [label for label in self.segments if segment.removeprefix("#") == str(label)]

    def choice(self, label: int) -> str:
        """What `segment` must say to pick this label alone."""
        name = self.segments[label]
        return name if self.labels_for(name) == [label] else f"#{label}"
