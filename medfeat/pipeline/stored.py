"""How bags, features and annotations lie in the cache."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from medfeat.data.bag import Bag
from medfeat.data.lesions import Lesion
from medfeat.data.training import State
from medfeat.data.volume import Volume
from medfeat.pipeline.cache import Cache
from medfeat.pipeline.graph import Node
from medfeat.pipeline.keys import Keys
from medfeat.pipeline.steps import Step
from medfeat.study.truth import Annotation

UNITS = "units"
"""The part of a sampler's entry that says which bags it made of a case, and what it left out."""
NOTES = "notes"
WINDOWS_A_BLOCK = 2048


def bag_record(bag: Bag) -> dict[str, Any]:
    return {field.name: getattr(bag, field.name) for field in dataclasses.fields(bag)}


def bags(cache: Cache, node: Node, keys: Keys, part: str = "") -> Iterator[Bag]:
    for record in cache.records(keys.entry(node.key, part)):
        record |= {key: tuple(value) for key, value in record.items() if isinstance(value, list)}
        yield Bag(**record)


def blocks(cache: Cache, nodes: Sequence[Node], keys: Keys) -> Iterator[np.ndarray]:
    """The features of these nodes side by side, as (bags, windows, features)."""
    for records in zip(*(cache.records(keys.entry(node.key)) for node in nodes), strict=True):
        yield side_by_side([record["values"] for record in records])


def side_by_side(parts: Sequence[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def state(cache: Cache, node: Node) -> State:
    return cache.get(node.key) if node.learns else {}


def is_fitted(cache: Cache, node: Node) -> bool:
    return cache.has(node.key) and cache.has(notes_key(node))


def notes(cache: Cache, nodes: Iterable[Node]) -> list[str]:
    """What these nodes and all before them said while they were fitted."""
    every = dict.fromkeys(node for end in nodes for node in end.lineage() if node.learns)
    return [note for node in every for note in cache.get(notes_key(node))]


def survey_key(sampler: Step, keys: Keys) -> str:
    """Of what a sampler notes of one case before it learns: its survey, or its measures."""
    return keys.entry(sampler.key, f"measures {keys.truth}" if sampler.adapts else "survey")


def notes_key(node: Node) -> str:
    return Keys("", "", "", 0).entry(node.key, NOTES)


def put_annotation(cache: Cache, keys: Keys, annotation: Annotation) -> None:
    own = (lesion.outline for lesion in annotation.lesions if lesion.outline)
    every = list(dict.fromkeys([*annotation.outlines, *own]))
    places = {id(outline): place for place, outline in enumerate(every)}
    lesions = [
        (item.name, item.centre, item.short_axis_mm, item.label, places.get(id(item.outline)))
        for item in annotation.lesions
    ]
    outlines = [(outline.array, outline.affine) for outline in every]
    cache.put(keys.truth, [lesions, outlines, len(annotation.outlines), annotation.notes])


def annotation(cache: Cache, keys: Keys) -> Annotation:
    if not keys.truth:
        return Annotation()
    lesions, pieces, whole, notes = cache.get(keys.truth)
    outlines = [Volume(*piece) for piece in pieces]
    found = [
        Lesion(name, centre, size, label, None if place is None else outlines[place])
        for name, centre, size, label, place in lesions
    ]
    return Annotation(found, outlines[:whole], notes)
