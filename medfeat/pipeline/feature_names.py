"""The names of a node's features."""

from collections import Counter
from collections.abc import Sequence

from medfeat.errors import ComponentError
from medfeat.pipeline.cache import Cache
from medfeat.pipeline.graph import Node
from medfeat.pipeline.keys import Keys


def feature_names(cache: Cache, nodes: Sequence[Node], keys: Keys) -> list[str]:
    """For the nodes side by side, going by a case that has a bag. Repeats get a number."""
    seen: Counter[str] = Counter()
    names = []
    for name in (name for node in nodes for name in _names(cache, node, keys)):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return names


def _names(cache: Cache, node: Node, keys: Keys) -> Sequence[str]:
    record = next(cache.records(keys.entry(node.key)))
    width = record["values"].shape[2]
    step = node.step
    if not hasattr(step.component, "names"):
        return [f"{step.entry.name}_{place}" for place in range(width)]
    with step.blamed():
        if step.kind == "encoder":
            names = step.component.names(feature_names(cache, node.parents, keys))
        else:
            names = step.component.names(tuple(record["channels"]), tuple(record["size"]))
    if len(names) != width:
        raise ComponentError(f"The {step} gave {width} features but {len(names)} names.")
    return names
