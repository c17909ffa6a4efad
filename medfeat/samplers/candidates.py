"""The candidate generator: a forest ranks every blob of a scan, and the best are kept."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from medfeat.classifiers.tree_growing import Tree, bin_features, grow_tree, join_trees
from medfeat.classifiers.tree_walking import forest_probabilities
from medfeat.cores import map_in_threads
from medfeat.data.lesions import Lesion
from medfeat.data.training import State, Training, TrainingCase
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.samplers.blob_features import centred, describe_blobs
from medfeat.samplers.blobs import Tile, find_blobs, tiles

TREES, INTERIM_TREES = 200, 25
FEATURES_A_SPLIT = 32
BLOBS_A_LESION = 3
NEGATIVES = 16_000
"""About how many false blobs a fit learns from, shared among its scans."""
POINT_RADIUS_MM, UNSURE_MM = 5.0, 15.0
"""Around a lesion of unknown outline and size: what counts as a hit, and what as neither."""
MOST_THREADS = 4
"""Each thread holds a tile, of up to 1 GB."""
_BATCH = 1024


class Survey(NamedTuple):
    """All the blobs of a scan, the strongest first."""

    positions: np.ndarray
    features: np.ndarray
    strengths: np.ndarray


def survey(volume: Volume, window: tuple[float, float], step: float, threads: int = 1) -> Survey:
    """Find and describe the blobs of a scan, on a grid `step` millimetres apart."""

    def search(tile: Tile) -> list[Survey]:
        blobs = find_blobs(volume, tile, window)
        parts = []
        for batch in _batches(len(blobs.peaks)):
            points = centred(blobs, blobs.peaks[batch])
            indices = volume.lps_to_index(blobs.grid.index_to_lps(points))
            positions = volume.index_to_lps(indices.clip(0, np.array(volume.array.shape) - 1))
            parts.append(Survey(positions, describe_blobs(blobs, points), blobs.strengths[batch]))
        return parts

    searched = map_in_threads(search, tiles(volume, step), min(threads, MOST_THREADS))
    columns = zip(*(part for parts in searched for part in parts), strict=True)
    found = Survey(*map(np.concatenate, columns))
    order = np.argsort(-found.strengths, kind="stable")
    return Survey(*(column[order] for column in found))


def fit_generator(surveys: Iterable[Survey], training: Training) -> State:
    """Learn to tell lesions from other blobs, in one pass over a survey of each training case.

    A scan has too many false blobs to keep. Half of those kept are drawn at random, and half are
    the ones that most deceive a small forest grown on the scans so far.
    """
    random = np.random.default_rng(training.seed)
    share = int(np.clip(NEGATIVES / 2 / len(training.cases), 10, 500))
    lesions: list[np.ndarray] = []
    others: list[np.ndarray] = []
    interim, learned_from = None, 0
    for found, case in zip(surveys, training.cases, strict=True):
        hits, false = _label(found.positions, case)
        lesions += [found.features[hit[:BLOBS_A_LESION]] for hit in hits if len(hit)]
        false = false[np.argsort(random.exponential(size=len(false)) / found.strengths[false] ** 3)]
        others.append(found.features[false[:share]])
        if len(lesions) > 1.5 * learned_from and len(false):
            interim, learned_from = _grow(lesions, others, INTERIM_TREES, training), len(lesions)
        rest = found.features[false[share:]]
        if interim is not None:
            scores = _scores(rest, interim, training.threads)
            rest = rest[np.argsort(-scores, kind="stable")[:share]]
        others.append(rest[:share].copy())
    if not lesions or not any(map(len, others)):
        raise InputError(
            "The training scans give the candidate generator nothing to learn from: it needs blobs "
            "both in lesions and elsewhere. Check the masks and sampler.window, or give "
            "--candidates."
        )
    known = sum(len(case.lesions) for case in training.cases)
    if len(lesions) < 0.9 * known:
        training.notes.append(
            f"Only {len(lesions)} of {known} training lesions make a blob that the candidate "
            "generator can see. Centre sampler.window on their density, or give --candidates."
        )
    return {"forest": _grow(lesions, others, TREES, training)}


def best_candidates(
    found: Survey, state: State, most: int, separation: float, threads: int = 1
) -> np.ndarray:
    """LPS positions, the likeliest first, no two of them nearer than `separation` millimetres."""
    scores = _scores(found.features, state.get("forest", {}), threads)
    waiting = found.positions[np.argsort(-scores, kind="stable")]
    chosen = np.empty((most, 3))
    count = 0
    for position in waiting:
        if not count or np.linalg.norm(chosen[:count] - position, axis=1).min() >= separation:
            chosen[count] = position
            count += 1
            if count == most:
                break
    return chosen[:count]


def _label(positions: np.ndarray, case: TrainingCase) -> tuple[list[np.ndarray], np.ndarray]:
    """The blobs in each lesion, and those that are surely in none."""
    hits, unsure = [], np.zeros(len(positions), bool)
    for lesion in case.lesions:
        inside, near = _in_and_near(positions, lesion)
        hits.append(np.flatnonzero(inside))
        unsure |= near
    for outline in case.outlines:
        unsure |= outline.nearest(positions)
    return hits, np.flatnonzero(~unsure)


def _in_and_near(positions: np.ndarray, lesion: Lesion) -> tuple[np.ndarray, np.ndarray]:
    if lesion.outline is not None:
        inside = lesion.outline.nearest(positions)
        return inside, inside
    distances = np.linalg.norm(positions - lesion.centre, axis=1)
    radius = lesion.short_axis_mm / 2 if lesion.short_axis_mm > 0 else POINT_RADIUS_MM
    return distances <= radius, distances <= max(UNSURE_MM, 2 * radius)


def _grow(
    lesions: list[np.ndarray], others: list[np.ndarray], trees: int, training: Training
) -> State:
    """Each tree sees a bootstrap of the lesions and a fifth of the others; both weigh alike."""
    rows, true = np.concatenate(lesions + others), sum(map(len, lesions))
    binned, labels = bin_features(rows), (np.arange(len(rows)) < true).astype(int)
    drawn = max(true, (len(rows) - true) // 5)

    def grow(number: int) -> Tree:
        random = np.random.default_rng([training.seed, number])
        picks = np.r_[random.integers(true, size=true), random.integers(true, len(rows), drawn)]
        weights = np.bincount(picks, minlength=len(rows)) * np.where(labels, drawn / true, 1)
        return grow_tree(binned, labels, weights, FEATURES_A_SPLIT, random)

    return join_trees(list(map_in_threads(grow, range(trees), training.threads)), rows.shape[1])


def _scores(features: np.ndarray, forest: State, threads: int) -> np.ndarray:
    def score(batch: slice) -> np.ndarray:
        return forest_probabilities(features[batch], forest)[:, 1]

    return np.concatenate(list(map_in_threads(score, _batches(len(features)), threads)))


def _batches(count: int) -> Iterator[slice]:
    """Few enough rows to stay in the processor's cache; one empty batch if there are none."""
    return (slice(start, start + _BATCH) for start in range(0, max(count, 1), _BATCH))
