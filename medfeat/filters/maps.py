"""Boundary maps: a packed forest's votes at every pixel, without forming any pixel's features."""

import itertools

import numpy as np

from medfeat.compiled import kernel
from medfeat.data.training import State
from medfeat.errors import InputError
from medfeat.filters.channels import CHANNELS, channel_bytes
from medfeat.filters.packing import PLANE, PLANES, ROW, TILE, WHOLE_SHARE
from medfeat.filters.prefetch import prefetch

_RUN = 2688
"""TILE * ROW in whole vectors: a tile's pixels as one run, with the margins between its rows."""
_BATCH = 32
"""Tiles that go down one tree while it is in the cache."""
_BLOCK = 32


def boundary_maps(views: np.ndarray, forest: State) -> np.ndarray:
    """SumMap and MaxMap of Seff et al. (2015): the sum and the largest of the tokens' chances.

    Takes (views, rows, columns) from 0 to 1 and gives float32 (views, 2, rows, columns).
    """
    roots, nodes, first_votes, votes = _checked(forest)
    count, rows, columns = views.shape
    maps = np.empty((count, 2, rows, columns), np.float32)
    tiles = np.zeros((min(count, _BATCH), PLANES, PLANE), np.uint8)
    planes = tiles[:, :CHANNELS, : ROW * ROW].reshape(-1, CHANNELS, ROW, ROW)
    counts = np.zeros((_BLOCK, _count_classes(votes) // 32 * 32 + 32), np.uint32)
    for start in range(0, count, _BATCH):
        channels = channel_bytes(views[start : start + _BATCH])
        for top, left in itertools.product(range(0, rows, TILE), range(0, columns, TILE)):
            part = channels[:, :, top : top + ROW, left : left + ROW]
            planes[: len(part), :, : part.shape[2], : part.shape[3]] = part
            for tile in tiles[: len(part)]:
                _add_means(tile)
            target = maps[start : start + _BATCH, :, top : top + TILE, left : left + TILE]
            batch, _, height, width = target.shape
            flat = tiles[:batch].reshape(batch, -1)
            reached = _descend(flat, height, width, roots, nodes, first_votes)
            for view in range(batch):
                target[view] = _tally(reached[view], votes, counts).reshape(2, height, width)
    return maps


def _checked(forest: State) -> list[np.ndarray]:
    """The forest's arrays. They may come from a file, and kernels check no bounds."""
    kinds = {"roots": np.intp, "nodes": np.uint64, "first_votes": np.uint32, "votes": np.uint32}
    arrays = [np.ascontiguousarray(forest[name], kind).reshape(-1) for name, kind in kinds.items()]
    for array in arrays:
        array.flags.writeable = False  # on our own views: one compiled version serves every state
    roots, nodes, first_votes, votes = arrays
    if not (
        len(roots) > 1
        and roots[0] == 0
        and (np.diff(roots) > 0).all()
        and roots[-1] == len(nodes) == len(first_votes)
        and first_votes.max() < len(votes)
        and votes[-1] & 1 == 0
        and _stays_inside(roots, nodes)
    ):
        raise InputError("The boundary forest is damaged. Train the model again.")
    return arrays


@kernel
def _unpack(node: np.uint64) -> tuple[np.intp, np.intp, np.intp]:
    word = np.intp(node)
    return word & 0x1FFFF, word >> 17 & 0x1FFFF, word >> 34 & 0x3FFFFFFF


@kernel
def _stays_inside(roots: np.ndarray, nodes: np.ndarray) -> bool:
    """Whether every node reads within the tile, and leads onwards within its tree."""
    faults, last = np.intp(0), PLANES * PLANE - _RUN
    for t in range(len(roots) - 1):
        tree = nodes[roots[t] : roots[t + 1]]
        for n in range(len(tree)):
            first, second, link = _unpack(tree[n])
            onwards, within = link - 255 - (n << 9), (len(tree) << 9) - link - 256
            faults |= (last - first) | (last - second) | onwards | within  # keeps any minus sign
    return bool(faults >= 0)


@kernel
def _count_classes(votes: np.ndarray) -> np.intp:
    highest = np.uint16(0)
    for i in range(len(votes)):
        highest = max(highest, np.uint16(votes[i]))
    return np.intp(highest >> 1) + 1


@kernel
def _add_means(tile: np.ndarray) -> None:
    """Store the mean of each 3 x 3 cell at its top left pixel."""
    sums = np.empty(ROW * ROW, np.uint16)
    for c in range(CHANNELS):
        plane, means = tile[c], tile[CHANNELS + c]
        for i in range(ROW * ROW):
            sums[i] = plane[i] + plane[i + 1] + plane[i + 2]
        for i in range(ROW * (ROW - 2)):
            means[i] = np.uint16(sums[i] + sums[i + ROW] + sums[i + 2 * ROW] + 4) // np.uint16(9)


@kernel
def _descend(
    tiles: np.ndarray,
    rows: int,
    columns: int,
    roots: np.ndarray,
    nodes: np.ndarray,
    first_votes: np.ndarray,
) -> np.ndarray:
    """(tiles, trees, pixels): where the votes of each pixel's leaf begin, or 0 if it has none."""
    reached = np.empty((len(tiles), len(roots) - 1, rows * columns), np.uint32)
    early = np.empty(min(_RUN, (rows * ROW + 127) // 128 * 128), np.uint8)
    places, at = np.empty(rows * columns, np.uint32), np.empty(_RUN, np.uint32)
    queue = np.empty((3, len(places)), np.uint32)
    pixels, here, after = queue[0], queue[1], queue[2]
    for i in range(len(places)):
        places[i] = i // columns * ROW + i % columns
    for t, view in np.ndindex(len(roots) - 1, len(tiles)):
        tile = tiles[view]
        tree, starts = nodes[roots[t] : roots[t + 1]], first_votes[roots[t] :]
        _take_busy_splits(tile, tree, early)
        for i in range(len(places)):
            pixels[i], after[i] = places[i], early[places[i]]
        # A step for each pixel in turn: the loads overlap, and there is no branch to miss. Those
        # that stopped at a leaf are dropped in a loop of its own, where they hold up no load.
        waiting, steps = np.uintp(len(places)), 1
        while waiting:
            for _ in range(steps):
                for i in range(waiting):
                    pixel, node = pixels[i], after[i]
                    first, second, link = _unpack(tree[node])
                    a, b = tile[first + pixel], tile[second + pixel]
                    here[i], after[i] = node, np.intp(link + a - b) >> 9
            kept = np.uintp(0)
            for i in range(waiting):
                pixel, node = pixels[i], after[i]
                moved = node != here[i]
                at[pixel], pixels[kept], after[kept] = node, pixel, node
                kept += np.uintp(moved)
            waiting, steps = kept, 2
        for i in range(len(places)):
            reached[view, t, i] = starts[at[places[i]]]
    return reached


@kernel
def _take_busy_splits(tile: np.ndarray, tree: np.ndarray, at: np.ndarray) -> None:
    """Take all pixels at once, in vectors of bytes, as far as the nodes whose number fits a byte.

    These few are the busiest, and make up most of an average pixel's path.
    """
    for i in range(len(at)):
        at[i] = 0
    for n in range(min(len(tree), 255)):
        first, second, link = _unpack(tree[n])
        low, high = (link - 255) >> 9, (link + 255) >> 9
        if low == high or high > 255:
            continue
        threshold = (high << 9) - 1 - link
        if threshold < 0:  # ask the opposite question, so that differences need no sign
            first, second, low, high, threshold = second, first, high, low, -1 - threshold
        node, limit, no, yes = np.uint8(n), np.uint8(threshold), np.uint8(low), np.uint8(high)
        _split(at, node, tile[first:], tile[second:], limit, no, yes)


@kernel
def _split(
    at: np.ndarray,
    node: np.uint8,
    first: np.ndarray,
    second: np.ndarray,
    limit: np.uint8,
    no: np.uint8,
    yes: np.uint8,
) -> None:
    # A kernel of its own, so that the compiler sees only bytes and takes 32 at a time.
    for i in range(len(at)):
        child = yes if np.uint8(max(first[i], second[i]) - second[i]) > limit else no
        at[i] = child if at[i] == node else at[i]


@kernel
def _tally(reached: np.ndarray, votes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Add up the leaves' votes in whole numbers, a block of pixels at a time; `counts` stays 0."""
    trees, pixels = reached.shape
    maps = np.empty((2, pixels), np.float32)
    queue = np.empty((trees * _BLOCK, 2), np.uint32)
    scale = 1 / (WHOLE_SHARE * trees)
    for start in range(0, pixels, _BLOCK):
        size, waiting = min(_BLOCK, pixels - start), np.uintp(0)
        for tree in range(trees):
            for p in range(size):
                first = reached[tree, np.uintp(start + p)]
                queue[waiting, 0], queue[waiting, 1] = first, p
                waiting += np.uintp(first != 0)
                prefetch(votes, first)
        # Leaves differ in their number of votes, so take one from each in turn.
        while waiting:
            kept = np.uintp(0)
            for n in range(waiting):
                at, pixel = queue[n, 0], queue[n, 1]
                vote = votes[at]
                counts[pixel, vote >> 1 & 0x7FFF] += vote >> 16
                queue[kept, 0], queue[kept, 1] = at + 1, pixel
                kept += np.uintp(vote & 1)
            waiting = kept
        for p in range(size):
            total = highest = np.uint32(0)
            for c in range(counts.shape[1]):
                count, counts[p, c] = counts[p, c], 0
                total, highest = np.uint32(total + count), max(highest, count)
            maps[0, start + p], maps[1, start + p] = min(total * scale, 1.0), highest * scale
    return maps
