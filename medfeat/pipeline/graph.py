"""Steps joined into a graph, in which pipelines and folds share whatever they have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from medfeat.pipeline.digests import digest
from medfeat.pipeline.steps import Step, Steps


@dataclass(frozen=True, eq=False)
class Node:
    """A step with everything before it and, if it learns, what it learns from."""

    step: Step
    parents: tuple["Node", ...]
    key: str
    learns: bool
    """If so, its state is the cache's entry `key`."""

    @cached_property
    def level(self) -> int:
        """How many fits must follow one another before this node can be applied."""
        return max((parent.level for parent in self.parents), default=0) + self.learns

    @property
    def sampler(self) -> "Node":
        return self.parents[0].sampler if self.parents else self

    @property
    def gives_bags(self) -> bool:
        return self.step.kind in ("sampler", "filter")

    def lineage(self) -> Iterator["Node"]:
        """Everything before this node, in order of use and each once, and then itself."""
        yield from dict.fromkeys(node for parent in self.parents for node in parent.lineage())
        yield self


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}

    def add(self, steps: Steps, lesson: Callable[[Step], str | None]) -> Node:
        """The classifier's node. `lesson` digests what a step learns from; None if it does not."""

        def node(step: Step, *parents: Node) -> Node:
            learned = lesson(step)
            key = digest(step.key, [parent.key for parent in parents], learned)
            return self._nodes.setdefault(key, Node(step, parents, key, learned is not None))

        bags = node(steps.sampler)
        for step in steps.filters:
            bags = node(step, bags)
        features = [node(step, bags) for step in steps.descriptors]
        if steps.encoder:
            features = [node(steps.encoder, *features)]
        return node(steps.classifier, *features)
