"""Growing a tree on patches of channels without forming their 5,775 features."""

import numpy as np

from medfeat.compiled import kernel
from medfeat.filters.channels import CHANNELS, PATCH
from medfeat.filters.prefetch import prefetch
from medfeat.filters.trees import (
    CELL,
    FEATURES,
    GRID,
    PIXEL_FEATURES,
    Tree,
    pixel_features,
    similarity_features,
)

TRIED = round(FEATURES**0.5)

_ZERO = 255
"""Added to every feature, so that differences of bytes can index a histogram."""
_LEVELS = 2 * _ZERO + 1
_CELL_VALUES = GRID * GRID * CHANNELS


def grow_tree(
    channels: np.ndarray,
    corners: np.ndarray,
    labels: np.ndarray,
    rng: np.random.Generator,
    *,
    leaf: int = 5,
    pool: np.ndarray | None = None,
) -> Tree:
    """A tree of a random forest (Breiman, 2001), split by Gini impurity.

    `channels` is uint8 (views, rows, columns, 11), `corners` (patches, 3) holds each patch's view,
    top row and left column, and label 0 is the background. Each split is the best among 76 features
    drawn from `pool` (by default, all) that leaves at least `leaf` patches on either side.
    """
    views, rows, columns, depth = channels.shape
    pool = np.arange(FEATURES) if pool is None else np.array(pool, np.intp)
    if channels.dtype != np.uint8 or depth != CHANNELS or len(labels) != len(corners) or leaf < 1:
        raise ValueError("Give uint8 channels, a label for every patch and a leaf of 1 or more.")
    if labels.min() < 0 or pool.min() < 0 or pool.max() >= FEATURES:
        raise ValueError("A label or a feature is out of range.")
    fitting = (views, rows - PATCH + 1, columns - PATCH + 1)
    place = np.ravel_multi_index(tuple(corners.T), fitting)  # refuses patches that stick out
    # Every node keeps this order: tokens before background, and each as they lie in memory.
    order = np.lexsort((place, labels == 0))
    strides = np.array([rows * columns * depth, columns * depth, depth, 1])
    addresses, labels = corners[order] @ strides[:3], labels[order].astype(np.uint32)
    store = np.ascontiguousarray(channels).reshape(-1)
    offsets = np.zeros((FEATURES, 2), np.uint32)
    offsets[:PIXEL_FEATURES, 0] = pixel_features() @ strides[1:]
    offsets[PIXEL_FEATURES:] = similarity_features() @ [GRID * depth, depth, 1]
    cells = np.empty((len(labels), _CELL_VALUES), np.uint8)
    _cell_means(store, addresses, strides[1], cells)

    classes = int(labels.max()) + 1
    nodes = np.zeros((2 * len(labels) // leaf + 1, 5), np.intp)
    members = np.arange(len(labels), dtype=np.uint32)
    count = _grow(
        store, addresses, cells, labels, classes, offsets, pool, leaf, rng, members, nodes
    )
    start, stop, feature, threshold, child = nodes[:count].T.copy()

    patches, leaves = stop - start, np.flatnonzero(child == 0)
    leaves = leaves[np.argsort(start[leaves])]
    pairs = leaves.repeat(patches[leaves]) * classes + labels[members]
    pairs, counts = np.unique(pairs[labels[members] > 0], return_counts=True)
    voters, tokens = np.divmod(pairs, classes)
    return Tree(feature, threshold, child, patches, voters, tokens, counts / patches[voters])


@kernel
def _cell_means(store: np.ndarray, addresses: np.ndarray, stride: int, cells: np.ndarray) -> None:
    sums = np.empty(PATCH * CHANNELS, np.uint16)
    for n in range(len(addresses)):
        for y in range(GRID):
            top = addresses[n] + CELL * y * stride
            for i in range(PATCH * CHANNELS):
                sums[i] = (
                    store[np.uintp(top + i)]
                    + store[np.uintp(top + stride + i)]
                    + store[np.uintp(top + 2 * stride + i)]
                )
            for x in range(GRID):
                for c in range(CHANNELS):
                    i = CELL * x * CHANNELS + c
                    total = np.uint16(sums[i] + sums[i + CHANNELS] + sums[i + 2 * CHANNELS] + 4)
                    cells[n, (y * GRID + x) * CHANNELS + c] = total // np.uint16(9)


@kernel
def _grow(
    store: np.ndarray,
    addresses: np.ndarray,
    cells: np.ndarray,
    labels: np.ndarray,
    classes: int,
    offsets: np.ndarray,
    pool: np.ndarray,
    leaf: int,
    rng: np.random.Generator,
    members: np.ndarray,
    nodes: np.ndarray,
) -> int:
    """Fill rows of (start, stop, feature, threshold, child); a node has `members[start:stop]`."""
    size = len(members)
    tried = np.empty(min(TRIED, len(pool)), np.intp)
    gathered = np.empty(len(tried) * size, np.uint16)
    tokens, spare = np.empty(size, np.uint32), np.empty(size, np.uint32)
    totals = np.zeros((2, classes), np.uint32)
    histograms, steps = np.zeros((2, _LEVELS), np.uint32), np.empty((3, _LEVELS), np.uint32)
    squares = np.empty((size + 1, 2), np.intp)
    # Depth first, so that a subtree's patches stay in the cache.
    waiting = np.zeros(len(nodes), np.intp)
    nodes[0, 1], count, pending = size, 1, 1
    while pending:
        pending -= 1
        node = waiting[pending]
        start, stop = nodes[node, 0], nodes[node, 1]
        here = members[start:stop]
        positives = _count_tokens(labels, here, tokens, totals[0])
        if len(here) < 2 * leaf or positives == 0 or totals[0, tokens[0]] == len(here):
            continue
        pixels = _draw(pool, rng, tried)
        values = gathered[: len(tried) * len(here)].reshape(len(tried), len(here))
        _gather(store, addresses, cells, here, offsets, tried, pixels, values)
        best, chosen, cut = 0.0, 0, np.intp(0)
        for k in range(len(tried)):
            purity, level = _best_cut(
                values[k], tokens[:positives], totals, leaf, histograms, steps, spare, squares
            )
            if purity > best:
                best, chosen, cut = purity, k, level
        if best > 0:
            middle = start + _partition(here, values[chosen], cut, spare)
            nodes[node, 2], nodes[node, 3], nodes[node, 4] = tried[chosen], cut - _ZERO, count
            nodes[count, 0], nodes[count, 1] = start, middle
            nodes[count + 1, 0], nodes[count + 1, 1] = middle, stop
            waiting[pending], waiting[pending + 1] = count + 1, count
            count, pending = count + 2, pending + 2
    return count


@kernel
def _count_tokens(
    labels: np.ndarray, members: np.ndarray, tokens: np.ndarray, totals: np.ndarray
) -> int:
    for c in range(len(totals)):
        totals[c] = 0
    for i in range(len(members)):
        tokens[i] = labels[members[i]]
        if tokens[i] == 0:
            return i
        totals[tokens[i]] += 1
    return len(members)


@kernel
def _draw(pool: np.ndarray, rng: np.random.Generator, tried: np.ndarray) -> int:
    """Draw without replacement. Single pixels go first; returns how many they are."""
    pixels, end = 0, len(tried)
    for k in range(len(tried)):
        other = k + int(rng.random() * (len(pool) - k))
        pool[k], pool[other] = pool[other], pool[k]
        if pool[k] < PIXEL_FEATURES:
            tried[pixels] = pool[k]
            pixels += 1
        else:
            end -= 1
            tried[end] = pool[k]
    return pixels


@kernel
def _gather(
    store: np.ndarray,
    addresses: np.ndarray,
    cells: np.ndarray,
    members: np.ndarray,
    offsets: np.ndarray,
    tried: np.ndarray,
    pixels: int,
    values: np.ndarray,
) -> None:
    offset = np.empty((len(tried), 2), np.uint32)
    for k in range(len(tried)):
        offset[k, 0], offset[k, 1] = offsets[tried[k], 0], offsets[tried[k], 1]
    for i in range(len(members)):
        # Waiting for memory is most of training, so ask for a later patch while reading this one.
        member, later = members[i], members[min(i + 2, len(members) - 1)]
        address, ahead = addresses[member], addresses[later]
        for line in range(0, _CELL_VALUES + 64, 64):
            prefetch(cells, later * _CELL_VALUES + line)
        for k in range(pixels):
            prefetch(store, ahead + offset[k, 0])
            values[k, i] = _ZERO + store[np.uintp(address + offset[k, 0])]
        for k in range(np.uintp(pixels), np.uintp(len(tried))):
            values[k, i] = _ZERO + cells[member, offset[k, 0]] - cells[member, offset[k, 1]]


@kernel
def _best_cut(
    values: np.ndarray,
    tokens: np.ndarray,
    totals: np.ndarray,
    leaf: int,
    histograms: np.ndarray,
    steps: np.ndarray,
    ranked: np.ndarray,
    squares: np.ndarray,
) -> tuple[float, np.intp]:
    """The highest sum over both sides of (squared class counts) / size, and the level to cut at.

    Only the patches with tokens need sorting; the background is merely counted.
    """
    size, positives = len(values), len(tokens)
    low, high = values[0], values[0]
    for i in range(size):
        low, high = min(low, values[i]), max(high, values[i])
    for i in range(positives):
        histograms[0, values[i]] += 1
    for i in range(np.uintp(positives), np.uintp(size)):
        histograms[1, values[i]] += 1

    # List the levels that occur, with the tokens and the background up to each.
    levels, with_token, without = 0, 0, 0
    for level in range(np.uintp(low), np.uintp(high + 1)):
        a, b = histograms[0, level], histograms[1, level]
        histograms[0, level] = with_token
        with_token, without = with_token + a, without + b
        at = np.uintp(levels)
        steps[0, at], steps[1, at], steps[2, at] = level, with_token, without
        levels += (a | b) != 0
    for i in range(positives):
        rank = histograms[0, values[i]]
        ranked[rank], histograms[0, values[i]] = tokens[i], rank + 1
    for level in range(np.uintp(low), np.uintp(high + 1)):
        histograms[0, level], histograms[1, level] = 0, 0

    # Move the tokens to the left one by one, keeping both sides' sums of squared counts.
    left = right = np.intp(0)
    for c in range(totals.shape[1]):
        right += np.intp(totals[0, c]) * np.intp(totals[0, c])
        totals[1, c] = 0
    squares[0, 0], squares[0, 1] = left, right
    for i in range(positives):
        moved = np.intp(totals[1, ranked[i]])
        totals[1, ranked[i]] = moved + 1
        left += 2 * moved + 1
        right -= 2 * (totals[0, ranked[i]] - moved) - 1
        squares[i + 1, 0], squares[i + 1, 1] = left, right

    best, chosen = 0.0, 0
    for j in range(levels - 1):
        before = np.intp(steps[2, j])
        after, count = size - positives - before, before + steps[1, j]
        left = squares[steps[1, j], 0] + before * before
        right = squares[steps[1, j], 1] + after * after
        purity = (float(left) * (size - count) + float(right) * count) / (count * (size - count))
        if (purity > best) & (count >= leaf) & (size - count >= leaf):
            best, chosen = purity, j
    return best, np.intp(steps[0, chosen] + steps[0, chosen + 1]) // 2


@kernel
def _partition(members: np.ndarray, values: np.ndarray, cut: np.intp, spare: np.ndarray) -> int:
    """Move the members at or below the cut to the front, keeping the order on both sides."""
    kept = 0
    for i in range(len(members)):
        members[kept] = spare[i - kept] = members[i]
        kept += values[i] <= cut
    for i in range(kept, len(members)):
        members[i] = spare[i - kept]
    return kept
