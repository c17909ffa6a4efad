"""Growing a random forest on features cut into at most 256 bins."""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from medfeat.classifiers.binning import column_pieces, count_edges_below
from medfeat.compiled import kernel
from medfeat.cores import map_in_threads
from medfeat.data.training import State

_BINS = 256


class Binned(NamedTuple):
    codes: np.ndarray
    """(features, rows) uint8."""
    lowest: np.ndarray
    """(features, bins) float32: the least value in each bin."""
    highest: np.ndarray


class Tree(NamedTuple):
    """Laid out as `forest_probabilities` describes."""

    feature: np.ndarray
    threshold: np.ndarray
    child: np.ndarray
    leaves: np.ndarray


def grow_forest(
    x: np.ndarray,
    labels: np.ndarray,
    patients: np.ndarray,
    trees: int = 500,
    seed: int = 0,
    threads: int = 1,
) -> State:
    """The forest of Breiman (2001), on balanced bootstrap samples (Chen et al., 2004)."""
    binned = bin_features(x)
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    owners = [np.unique(patients[rows], return_inverse=True)[1] for rows in members]

    def grow(number: int) -> Tree:
        random = np.random.default_rng([seed, number])
        weights = _balanced_bootstrap(_even_patients(members, owners, random), len(x), random)
        return grow_tree(binned, labels, weights, math.isqrt(x.shape[1]), random)

    return join_trees(list(map_in_threads(grow, range(trees), threads)), x.shape[1])


def bin_features(x: np.ndarray) -> Binned:
    """A bin for each distinct value, or beyond 256 of them for each run of equally many."""
    rows, features = x.shape
    edges = np.full((2, features, _BINS), np.inf, np.float32)
    binned = Binned(np.empty((features, rows), np.uint8), edges[0], edges[1])
    for part, columns in column_pieces(x):
        _bound_bins(np.sort(columns), binned.lowest[part], binned.highest[part])
        count_edges_below(columns, binned.highest[part], binned.codes[part])
    return binned


def grow_tree(
    binned: Binned, labels: np.ndarray, weights: np.ndarray, tries: int, random: np.random.Generator
) -> Tree:
    """Split the rows of positive weight by Gini, trying `tries` features, until leaves are pure."""
    rows = np.flatnonzero(weights).astype(np.uint32)
    nodes, classes = 2 * len(rows), labels.max() + 1
    tree = Tree(
        np.empty(nodes, np.int32),
        np.zeros(nodes, np.float32),
        np.empty(nodes, np.int32),
        np.empty((len(rows), classes), np.float32),
    )
    work = (
        np.arange(len(binned.codes)),
        np.empty((nodes, 3), np.int64),
        np.empty(tries * len(rows), np.uint8),
        np.zeros(_BINS * classes),
        np.zeros(_BINS // 64, np.uint64),
        np.empty((2, classes)),
    )
    examples = (rows, labels[rows].astype(np.uint32), weights[rows].astype(np.float64))
    nodes = _grow(*binned, *examples, tries, int(random.integers(1 << 62)), *work, *tree)
    lengths = (nodes, nodes, nodes, nodes // 2 + 1)
    return Tree(*(part[:length].copy() for part, length in zip(tree, lengths, strict=True)))


def join_trees(trees: list[Tree], features: int) -> State:
    roots = np.cumsum([0, *(len(tree.feature) for tree in trees[:-1])])
    firsts = np.cumsum([0, *(len(tree.leaves) for tree in trees[:-1])])
    moved = [
        tree._replace(child=tree.child + np.where(tree.feature < 0, first, root).astype(np.int32))
        for tree, root, first in zip(trees, roots, firsts, strict=True)
    ]
    joined = Tree(*map(np.concatenate, zip(*moved, strict=True)))
    return joined._asdict() | {
        "roots": roots.astype(np.int32),
        "features": np.array([features], np.int32),
    }


def _even_patients(
    members: list[np.ndarray], owners: list[np.ndarray], random: np.random.Generator
) -> list[np.ndarray]:
    """Each class's rows from as many patients as the rarest class has, or at least half its own.

    A patient's rows are alike, so the class with more patients would claim more of the space.
    """
    counts = [owner.max() + 1 for owner in owners]
    return [
        rows[random.permutation(count)[owner] < max(min(counts), count / 2)]
        for rows, owner, count in zip(members, owners, counts, strict=True)
    ]


def _balanced_bootstrap(
    members: list[np.ndarray], total: int, random: np.random.Generator
) -> np.ndarray:
    """A weight for every row, such that the classes weigh the same.

    Weights alone do not balance trees with pure leaves: their votes follow the numbers of distinct
    rows. So every class gives as many distinct rows as a bootstrap of the smallest does. A class
    under a tenth of the largest is weighted up instead, lest it starve the others.
    """
    sizes = [len(rows) for rows in members]
    common = max(min(sizes), max(sizes) // 10)
    repeats = {
        size: np.unique(random.integers(size, size=size), return_counts=True)[1] * (common / size)
        for size in sorted({min(size, common) for size in sizes})
    }
    weights = np.zeros(total)
    for rows in members:
        drawn = repeats[min(len(rows), common)]
        weights[random.choice(rows, len(drawn), replace=False)] = drawn
    return weights


@kernel
def _bound_bins(ordered: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> None:
    rows = ordered.shape[1]
    for f in range(len(ordered)):
        distinct = 1
        for i in range(1, rows):
            distinct += ordered[f, i] != ordered[f, i - 1]
        share = (distinct + _BINS - 1) // _BINS
        current, held = 0, 1
        lowest[f, 0] = ordered[f, 0]
        for i in range(1, rows):
            if ordered[f, i] != ordered[f, i - 1]:
                if held == share:
                    highest[f, current] = ordered[f, i - 1]
                    current, held = current + 1, 0
                    lowest[f, current] = ordered[f, i]
                held += 1
        highest[f, current] = ordered[f, rows - 1]


@kernel
def _grow(
    codes: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    tries: int,
    seed: int,
    order: np.ndarray,
    waiting: np.ndarray,
    gathered: np.ndarray,
    histogram: np.ndarray,
    occupied: np.ndarray,
    sides: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    leaves: np.ndarray,
) -> int:
    """Fill the tree's arrays and return its number of nodes."""
    index = np.uint64
    features, classes = len(codes), leaves.shape[1]
    totals, left = sides[0], sides[1]
    random = index(seed)
    waiting[0, 0], waiting[0, 1], waiting[0, 2] = 0, 0, len(rows)
    depth, nodes, leaf = 1, 1, 0
    while depth:
        depth -= 1
        node, start, stop = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
        size = stop - start
        for k in range(classes):
            totals[k] = 0
        total, mixed = 0.0, False
        for i in range(start, stop):
            totals[labels[i]] += weights[i]
            total += weights[i]
            mixed |= labels[i] != labels[start]

        best, best_feature, below, above = -1.0, -1, 0, 0
        drawn = 0
        while mixed and best_feature < 0 and drawn < features:
            # Gather first, so that the reads from memory overlap. If every feature drawn is
            # constant here, another is drawn.
            batch = tries if drawn == 0 else 1
            for j in range(batch):
                random = random * index(6364136223846793005) + index(1442695040888963407)
                pick = np.int64((random >> index(32)) * index(features - drawn - j) >> index(32))
                f = order[drawn + j + pick]
                order[drawn + j + pick], order[drawn + j] = order[drawn + j], f
                for i in range(size):
                    gathered[index(j * size + i)] = codes[index(f), rows[index(start + i)]]
            for j in range(batch):
                for i in range(size):
                    code = index(gathered[index(j * size + i)])
                    at = code * index(classes) + labels[index(start + i)]
                    histogram[at] += weights[index(start + i)]
                    occupied[code >> index(6)] |= index(1) << (code & index(63))
                for k in range(classes):
                    left[k] = 0
                # Gini is lowest where the sum over both sides of squares / weight is highest.
                purity, product, previous = -2.0, 1.0, 0
                for word in range(len(occupied)):
                    bits = occupied[word]
                    occupied[word] = 0
                    while bits:
                        current = 64 * word + np.int64(trailing_zeros(bits))  # type: ignore[call-arg]
                        bits &= bits - index(1)
                        if purity > best * product and purity > 0:
                            best, best_feature = purity / product, order[drawn + j]
                            below, above = previous, current
                        weight, squares, other_squares = 0.0, 0.0, 0.0
                        for k in range(classes):
                            held = left[k] + histogram[index(current * classes + k)]
                            histogram[index(current * classes + k)] = 0
                            left[k] = held
                            weight += held
                            squares += held * held
                            other_squares += (totals[k] - held) * (totals[k] - held)
                        purity = squares * (total - weight) + other_squares * weight
                        product, previous = weight * (total - weight), current
            drawn += batch

        feature[node] = best_feature
        if best_feature < 0:
            child[node] = leaf
            for k in range(classes):
                leaves[leaf, k] = totals[k] / total
            leaf += 1
            continue
        low, high = highest[best_feature, below], lowest[best_feature, above]
        halfway = np.float32((np.float64(low) + high) / 2)
        threshold[node] = halfway if halfway < high else low
        middle = start
        for i in range(start, stop):
            if codes[best_feature, rows[i]] <= below:
                rows[i], rows[middle] = rows[middle], rows[i]
                labels[i], labels[middle] = labels[middle], labels[i]
                weights[i], weights[middle] = weights[middle], weights[i]
                middle += 1
        child[node] = nodes
        waiting[depth, 0], waiting[depth, 1], waiting[depth, 2] = nodes + 1, middle, stop
        waiting[depth + 1, 0], waiting[depth + 1, 1], waiting[depth + 1, 2] = nodes, start, middle
        depth, nodes = depth + 2, nodes + 2
    return nodes
