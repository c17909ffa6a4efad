"""Histograms of oriented gradients."""

import math
from functools import lru_cache

import numpy as np

from medfeat.compiled import kernel
from medfeat.data.bag import check_window_values
from medfeat.descriptors.tally import RUN, Plan, cover, plan_boxes, tally
from medfeat.descriptors.windows import Windows
from medfeat.errors import InputError


def hog_features(
    image: np.ndarray,
    cell: int = 15,
    orientations: int = 9,
    block: int = 2,
    windows: Windows | None = None,
) -> np.ndarray:
    """The HOG of Dalal and Triggs (2005), with unsigned angles and no interpolation.

    Returns float32 (windows, features); a row unfolds to (channels, block rows, block columns,
    block, block, orientations). uint8 pixels are divided by 255 and others taken as they are. The
    default window is the whole image.
    """
    if not (cell >= 2 and 2 <= orientations <= 180 and block >= 1):
        raise InputError("HOG needs cells of 2 pixels or more, 2 to 180 orientations and a block.")
    windows = Windows.at(image.shape) if windows is None else windows
    fits = min(windows.size) // block
    setting = f"its cell to {fits} or less" if fits >= 2 else None
    windows.require(max(3, cell * block), f"HOG with blocks of {block} cells of {cell}", setting)
    down, across = windows.size[0] // cell, windows.size[1] // cell
    shape = (down - block + 1, across - block + 1, block * block * orientations)
    check_window_values(len(windows), windows.shape[1] * math.prod(shape))
    plan, origins, cotangents = _plan(windows, cell, orientations)
    pixels = windows.pixels(image, np.float32)
    white = 255 if image.dtype == np.uint8 else 1
    span = white if image.dtype == np.uint8 else max(float(np.ptp(pixels)), 1)
    if not math.isfinite(span):
        raise InputError("The image holds values that are not finite numbers.")

    # Votes are whole numbers, so that sums shared between windows are exact.
    scale = np.float32(2**30 / span)
    columns = windows.shape[3]
    codes, votes = np.empty(len(pixels), np.uint16), np.empty(len(pixels), np.int32)
    _gradients(
        pixels, plan.runs, columns, cotangents, scale, np.empty(RUN, np.float32), codes, votes
    )
    cells = tally(codes, plan, votes).reshape(-1, down, across, orientations)
    _add_borders(pixels, columns, origins, *windows.size, cell, scale, cells)
    means = cells.astype(np.float32).reshape(len(cells), -1)
    means *= np.float32(1 / (float(scale) * white * cell * cell))
    blocks = np.empty((len(cells), *shape), np.float32)
    _gather_blocks(means, across, block, blocks)
    _normalise(blocks)
    np.minimum(blocks, np.float32(0.2), out=blocks)
    _normalise(blocks)
    return blocks.reshape(len(windows), -1)


def _normalise(blocks: np.ndarray) -> None:
    blocks *= 1 / np.sqrt(np.vecdot(blocks, blocks) + np.float32(1e-10))[..., None]


@lru_cache(maxsize=32)
def _plan(windows: Windows, cell: int, orientations: int) -> tuple[Plan, np.ndarray, np.ndarray]:
    """A box for every cell, without the window's outermost pixels, whose gradients differ."""
    _, covered = cover(windows, (1, 1, 1, 1))
    origins = windows.origins()
    ys, xs = (np.arange(0, side + 1, cell).clip(1, side - 1) for side in windows.size)
    cells = np.stack(np.broadcast_arrays(ys[:-1, None], xs[:-1], ys[1:, None], xs[1:]), axis=-1)
    boxes = (np.tile(origins, 2)[:, None, None] + cells).reshape(-1, 4)
    cotangents = 1 / np.tan(np.pi * np.arange(1, orientations) / orientations)
    plan = plan_boxes(windows.shape, boxes, orientations, covered)
    return plan, origins, cotangents.round(12).astype(np.float32)


@kernel
def _gradients(
    pixels: np.ndarray,
    runs: np.ndarray,
    columns: int,
    cotangents: np.ndarray,
    scale: np.float32,
    slopes: np.ndarray,
    codes: np.ndarray,
    votes: np.ndarray,
) -> None:
    index = np.uint64
    for run in range(len(runs)):
        start, length = runs[run, 0], runs[run, 1] - runs[run, 0]
        for i in range(length):
            gx = pixels[index(start + i + 1)] - pixels[index(start + i - 1)]
            gy = pixels[index(start + i + columns)] - pixels[index(start + i - columns)]
            votes[index(start + i)] = np.int32(np.sqrt(gx * gx + gy * gy) * scale)
            slopes[i] = gx / gy if gy != 0 else np.float32(np.inf)
            codes[index(start + i)] = 0
        # The cotangent falls from 0 to 180 degrees, so the bin is the number of limits passed.
        for k in range(len(cotangents)):
            limit = cotangents[k]
            for i in range(length):
                codes[index(start + i)] += slopes[i] <= limit


@kernel
def _add_borders(
    pixels: np.ndarray,
    columns: int,
    origins: np.ndarray,
    height: int,
    width: int,
    cell: int,
    scale: np.float32,
    cells: np.ndarray,
) -> None:
    """A window's outer rows have only a horizontal gradient, its outer columns a vertical one."""
    index = np.uint64
    _, down, across, orientations = cells.shape
    for box in range(len(cells)):
        origin = origins[box, 0] * columns + origins[box, 1]
        for y in range(0, down * cell, height - 1):
            for c in range(across):
                total = 0
                for x in range(max(1, c * cell), min(width - 1, (c + 1) * cell)):
                    at = origin + y * columns + x
                    total += int(abs(pixels[index(at + 1)] - pixels[index(at - 1)]) * scale)
                cells[box, y // cell, c, 0] += total
        for x in range(0, across * cell, width - 1):
            for c in range(down):
                total = 0
                for y in range(max(1, c * cell), min(height - 1, (c + 1) * cell)):
                    at = origin + y * columns + x
                    gy = pixels[index(at + columns)] - pixels[index(at - columns)]
                    total += int(abs(gy) * scale)
                cells[box, c, x // cell, orientations // 2] += total


@kernel
def _gather_blocks(means: np.ndarray, across: int, block: int, blocks: np.ndarray) -> None:
    index = np.uint64
    length = blocks.shape[3] // block
    orientations = length // block
    for box in range(len(blocks)):
        for y in range(blocks.shape[1]):
            for x in range(blocks.shape[2]):
                for row in range(block):
                    source = ((y + row) * across + x) * orientations
                    for i in range(length):
                        blocks[box, y, x, index(row * length + i)] = means[box, index(source + i)]
