"""Training the boundary forest: which patches each tree sees, within a bound on memory."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from medfeat.cores import map_in_threads
from medfeat.data.bag import Bag
from medfeat.data.lesions import outline_planes
from medfeat.data.training import Training, TrainingCase
from medfeat.data.volume import Volume
from medfeat.errors import InputError
from medfeat.filters.channels import CHANNELS, MARGIN, PATCH, channel_bytes
from medfeat.filters.growing import TRIED, grow_tree
from medfeat.filters.tokens import boundary_pixels, cluster_patches, mean_patches
from medfeat.filters.trees import FEATURES, Tree

if TYPE_CHECKING:
    from medfeat.filters.sketch_tokens import SketchTokens

STORE_BYTES = 800 * 2**20
"""The most channels held at once. More views than that are dealt out among the trees."""
MOST_VIEWS = 120_000
"""The most that a fit learns from: a few more than Seff et al. (2015) had."""

_INNER = np.s_[:, MARGIN:-MARGIN, MARGIN:-MARGIN]


class Survey(NamedTuple):
    """The outlines in all training views. A place is a patch's flat index within `shape`."""

    shape: tuple[int, int, int]
    """Views, and the rows and columns of the patches that fit in one."""
    boundary: np.ndarray
    """The places whose centre is on a boundary."""
    patches: np.ndarray
    """The boundary pixels of each of those, as packed bits."""
    near: np.ndarray
    """The places whose centre is on a boundary or touches one, ascending."""


class NoOutlines(InputError):
    """There is no boundary to learn from."""


def train_forest(training: Training, settings: "SketchTokens") -> tuple[list[Tree], np.ndarray]:
    """The sketch tokens of Lim, Zitnick and Dollár (2013): the trees, and each token's picture."""
    rng = np.random.default_rng(training.seed)
    cases = _thinned(_outlined_cases(training), rng, training.notes)
    survey = _survey(cases)
    tokens = cluster_patches(survey.patches, settings.tokens, rng)
    if tokens.max() < settings.tokens:
        training.notes.append(
            f"The outlines gave only {tokens.max()} distinct sketch tokens, not {settings.tokens}."
        )
    quotas = np.ceil(settings.token_share * np.bincount(tokens)).astype(int)
    quotas = quotas.clip(max=settings.patches_per_token)
    views, rows, columns = survey.shape
    negatives = max(settings.negatives_per_view * views, int(quotas.sum()))
    view_bytes = (rows + PATCH - 1) * (columns + PATCH - 1) * CHANNELS
    hands = min(views, math.ceil(views * view_bytes / STORE_BYTES))
    seeds = rng.spawn(settings.trees)

    def grow_hand(hand: int) -> list[Tree]:
        """The trees that learn from every `hands`-th view, starting at view `hand`."""
        shape = (len(range(hand, views, hands)), rows, columns)
        channels = _hand_channels(cases, hand, hands, shape, training.threads)
        held, boundary = _deal(survey.boundary, hand, hands, rows * columns)
        near = _deal(survey.near, hand, hands, rows * columns)[1]
        draw_positives = functools.partial(_draw_positives, boundary, tokens[held], quotas)

        def grow(rng: np.random.Generator) -> Tree:
            places, labels = draw_positives(rng)
            background = _draw_negatives(math.prod(shape), near, negatives, rng)
            corners = np.unravel_index(np.concatenate([places, background]), shape)
            labels = np.pad(labels, (0, len(background)))
            per_tree = settings.features_per == "tree"
            pool = rng.choice(FEATURES, TRIED, replace=False) if per_tree else None
            return grow_tree(
                channels, np.column_stack(corners), labels, rng, leaf=settings.leaf, pool=pool
            )

        return list(map_in_threads(grow, seeds[hand::hands], training.threads))

    trees = [tree for hand in range(min(hands, settings.trees)) for tree in grow_hand(hand)]
    return trees, mean_patches(survey.patches, tokens)


def _outlined_cases(training: Training) -> list[TrainingCase]:
    if not any(case.outlines for case in training.cases):
        raise NoOutlines(
            "The filter 'sketch-tokens' learns from lesions' outlines, so it needs masks, but no "
            "training case has any. Add a 'mask' column to the manifest, or use a pipeline without "
            "this filter, such as 'seff2014'."
        )
    # A lesion without an outline would teach that its boundary is background.
    cases = [c for c in training.cases if c.outlines or not (c.lesions or c.labels.any())]
    if len(cases) < len(training.cases):
        training.notes.append(
            f"Sketch tokens were learned without {len(training.cases) - len(cases)} training "
            "case(s) whose lesions have no mask."
        )
    return cases


def _thinned(
    cases: list[TrainingCase], rng: np.random.Generator, notes: list[str]
) -> list[TrainingCase]:
    """At most MOST_VIEWS. Lesions may take half of them, however rare they are."""
    true = np.concatenate([case.labels for case in cases]) > 0
    views = next((len(bag.planes) for case in cases for bag in case.inputs()), 1)
    room = max(2, MOST_VIEWS // views)
    if len(true) <= room:
        return cases
    notes.append(f"Sketch tokens were learned from {room:,} candidates or lesions drawn at random.")
    lesions, others = (rng.permutation(np.flatnonzero(kind)) for kind in (true, ~true))
    kept = np.zeros(len(true), bool)
    kept[np.concatenate([lesions[: room // 2], others, lesions[room // 2 :]])[:room]] = True

    def part(case: TrainingCase, chosen: np.ndarray) -> TrainingCase:
        return replace(
            case,
            inputs=lambda: itertools.compress(case.inputs(), chosen),
            labels=case.labels[chosen],
        )

    ends = np.cumsum([len(case.labels) for case in cases])
    return list(map(part, cases, np.split(kept, ends[:-1])))


def _survey(cases: Sequence[TrainingCase]) -> Survey:
    views, sizes = 0, set()
    boundary, patches, near = [], [], []
    for case in cases:
        boxes = np.array([_box(outline) for outline in case.outlines]).reshape(-1, 2, 3)
        for bag in case.inputs():
            rows, columns = (length - PATCH + 1 for length in bag.planes.shape[2:])
            sizes.add((rows, columns))
            if min(rows, columns) < 1 or len(sizes) > 1:
                raise InputError(
                    f"The filter 'sketch-tokens' learns from views of one size, at least {PATCH} "
                    f"pixels each way, but met one of {bag.planes.shape[2]} x "
                    f"{bag.planes.shape[3]}. Change the sampler's size."
                )
            nearby = list(itertools.compress(case.outlines, _reaches(bag, boxes)))
            if nearby and (numbers := outline_planes(bag, nearby)).any():
                edges, first = boundary_pixels(numbers), views * rows * columns
                boundary.append(first + np.flatnonzero(edges[_INNER]))
                cut = sliding_window_view(edges, (PATCH, PATCH), axis=(1, 2))[edges[_INNER]]
                patches.append(np.packbits(cut.reshape(-1, PATCH * PATCH), axis=1))
                touching = ndimage.maximum_filter(edges, (1, 3, 3))
                near.append(first + np.flatnonzero(touching[_INNER]))
            views += len(bag.planes)
    if not any(map(len, boundary)):
        raise NoOutlines(
            "The filter 'sketch-tokens' found no lesion's outline within the training views. Check "
            "with 'medfeat check' that the candidates lie on the masks, or use larger views."
        )
    return Survey((views, *sizes.pop()), *map(np.concatenate, (boundary, patches, near)))


def _box(outline: Volume) -> np.ndarray:
    """The least and the greatest LPS position in it."""
    ends = [(-1, length) for length in outline.array.shape]
    corners = outline.index_to_lps(np.array(list(itertools.product(*ends))))
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def _reaches(bag: Bag, boxes: np.ndarray) -> np.ndarray:
    """Which boxes the views may touch. Most candidates lie far from every lesion."""
    if bag.geometry is None:
        return np.ones(len(boxes), bool)
    rows, columns = bag.planes.shape[2:]
    corners = [(1, 0, 0), (1, rows, 0), (1, 0, columns), (1, rows, columns)] @ bag.geometry
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    return ((boxes[:, 0] <= high) & (boxes[:, 1] >= low)).all(axis=1)


def _hand_channels(
    cases: Sequence[TrainingCase], hand: int, hands: int, shape: tuple[int, int, int], threads: int
) -> np.ndarray:
    def dealt() -> Iterator[np.ndarray]:
        seen = 0
        for case in cases:
            for bag in case.inputs():
                views = bag.select(("intensity",)).as_float().planes[:, 0]
                yield views[(hand - seen) % hands :: hands]
                seen += len(views)

    store = np.empty((shape[0], shape[1] + PATCH - 1, shape[2] + PATCH - 1, CHANNELS), np.uint8)
    filled = 0
    for channels in map_in_threads(channel_bytes, dealt(), threads):
        store[filled : filled + len(channels)] = np.moveaxis(channels, 1, 3)[_INNER]
        filled += len(channels)
    return store


def _deal(
    places: np.ndarray, hand: int, hands: int, per_view: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which of the places lie in a hand's views, and their numbers within that hand."""
    view, pixel = np.divmod(places, per_view)
    held = view % hands == hand
    return held, view[held] // hands * per_view + pixel[held]


def _draw_positives(
    places: np.ndarray, tokens: np.ndarray, quotas: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    order = rng.permutation(len(tokens))
    order = order[np.argsort(tokens[order].astype(np.uint16), kind="stable")]
    ranked = tokens[order]
    drawn = order[np.arange(len(order)) - np.searchsorted(ranked, ranked) < quotas[ranked]]
    return places[drawn], tokens[drawn]


def _draw_negatives(
    places: int, near: np.ndarray, wanted: int, rng: np.random.Generator
) -> np.ndarray:
    free = places - len(near)
    ranks = np.sort(rng.choice(free, min(wanted, free), replace=False, shuffle=False))
    # The n-th free place lies further on by the number of excluded ones before it.
    return ranks + np.searchsorted(near - np.arange(len(near)), ranks, side="right")
