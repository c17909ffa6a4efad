"""The 31-channel histogram of oriented gradients."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from medfeat.compiled import kernel
from medfeat.errors import InputError

DIRECTIONS = 18
ORIENTATIONS = 9
VALUES = DIRECTIONS + ORIENTATIONS + 4

_TAN_10, _TAN_30, _TAN_50, _TAN_70 = np.tan(np.radians([10, 30, 50, 70])).astype(np.float32)
_CLIP = np.float32(0.2)


def felzenszwalb_hog(images: np.ndarray, cell: int = 9) -> np.ndarray:
    """HOG of Felzenszwalb et al. (2010), as in VLFeat's UoCTTI variant.

    Takes (..., rows, columns) with values from 0 to 1 and gives float32 (..., cell rows, cell
    columns, 31): 18 directions, 9 orientations without sign, and 4 measures of texture.
    """
    *batch, rows, columns = images.shape
    grid = cell_grid((rows, columns), cell)
    flat = np.ascontiguousarray(images, np.float32).reshape(-1, rows * columns)
    features = np.empty((len(flat), grid[0] * grid[1], VALUES), np.float32)
    _describe(flat, columns, *grid, *_voting_plan(rows, columns, cell), features)
    return features.reshape(*batch, *grid, VALUES)


def cell_grid(size: tuple[int, int], cell: int) -> tuple[int, int]:
    """How many cells lie down and across an image."""
    if cell < 1 or min(size) < max(3, cell - cell // 2):
        raise InputError(
            f"Cells of {cell} pixels do not fit a window of {size[0]} x {size[1]} pixels. "
            "Use smaller cells or a larger window."
        )
    return (size[0] + cell // 2) // cell, (size[1] + cell // 2) // cell


@functools.lru_cache(maxsize=8)
def _voting_plan(rows: int, columns: int, cell: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's first bin, and its shares for the four cells whose centres surround it.

    Votes are kept by the corner where those cells meet, so that a pixel's four are adjacent.
    """
    corners, shares = [], []
    for length in (rows, columns):
        corner, after = np.divmod((np.arange(length) + 0.5) / cell + 0.5, 1)
        share = np.column_stack([1 - after, after])
        share[[0, -1]] = 0
        corners.append(corner.astype(np.int32))
        shares.append(share.astype(np.float32))
    across = cell_grid((rows, columns), cell)[1] + 1
    first_bin = (corners[0][:, None] * across + corners[1]) * DIRECTIONS
    return first_bin.ravel(), np.einsum("ya,xb->yxab", *shares).ravel()


@kernel
def _describe(
    images: np.ndarray,
    columns: int,
    down: int,
    across: int,
    first_bin: np.ndarray,
    shares: np.ndarray,
    features: np.ndarray,
) -> None:
    # Every row but the first and last, as one run; the pixels at the sides have no shares.
    run = images.shape[1] - 2 * columns
    magnitudes = np.empty(run, np.float32)
    bins = np.empty(run, np.uint32)
    votes = np.empty((down + 1) * (across + 1) * DIRECTIONS * 4, np.float32)
    energy = np.empty((down + 2, across + 2), np.float32)
    factors = np.empty((down + 1, across + 1), np.float32)
    for n in range(len(images)):
        _gradients(images[n], columns, first_bin[columns:], magnitudes, bins)
        _vote(magnitudes, bins, shares[4 * columns :], votes)
        _gather_cells(votes, down, across, features[n], energy)
        _normalise(features[n], energy, factors)


@kernel
def _gradients(
    image: np.ndarray, columns: int, first_bin: np.ndarray, magnitudes: np.ndarray, bins: np.ndarray
) -> None:
    left, right, below = image[columns - 1 :], image[columns + 1 :], image[2 * columns :]
    for i in range(len(bins)):
        gx, gy = right[i] - left[i], below[i] - image[i]
        magnitudes[i] = np.sqrt(gx * gx + gy * gy)
        x, y = abs(gx), abs(gy)
        steep = np.int32(
            np.int32(y > _TAN_10 * x) + (y > _TAN_30 * x) + (y > _TAN_50 * x) + (y > _TAN_70 * x)
        )
        downwards = gy < 0
        # Turning by half a circle puts the tie of a vertical gradient in bin 4 or 13.
        turned = np.int32(9 - steep) if (-gx if downwards else gx) < 0 else steep
        direction = np.int32(turned + 9) if downwards else turned
        bins[i] = first_bin[i] + (np.int32(0) if direction == DIRECTIONS else direction)


@intrinsic
def _add_four(typing: Any, votes: Any, bin_: Any, shares: Any, pixel: Any, magnitude: Any) -> Any:
    """`votes[bin_] += magnitude * shares[pixel]` on rows of four, which Numba leaves scalar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        four = ir.VectorType(ir.FloatType(), 4)

        def row(n: int) -> Any:
            array = context.make_array(signature.args[n])(context, builder, arguments[n])
            return builder.gep(builder.bitcast(array.data, four.as_pointer()), [arguments[n + 1]])

        factor = four(None)
        for lane in range(4):
            factor = builder.insert_element(factor, arguments[4], ir.IntType(32)(lane))
        target, added = row(0), builder.fmul(factor, builder.load(row(2), align=4))
        builder.store(builder.fadd(builder.load(target, align=4), added), target, align=4)

    return types.void(votes, types.intp, shares, types.intp, types.float32), generate


@kernel
def _vote(magnitudes: np.ndarray, bins: np.ndarray, shares: np.ndarray, votes: np.ndarray) -> None:
    for i in range(len(votes)):
        votes[i] = 0
    for i in range(len(bins)):
        _add_four(votes, bins[i], shares, i, magnitudes[i])  # type: ignore[call-arg]


@kernel
def _gather_cells(
    votes: np.ndarray, down: int, across: int, cells: np.ndarray, energy: np.ndarray
) -> None:
    """Fill each cell's 27 sums, and the energies with their border repeated."""
    corner = 4 * DIRECTIONS
    for y in range(down):
        for x in range(across):
            cell = cells[y * across + x]
            upper = votes[(y * (across + 1) + x) * corner :]
            lower = upper[(across + 1) * corner :]
            for k in range(DIRECTIONS):
                cell[k] = (upper[4 * k + 3] + upper[corner + 4 * k + 2]) + (
                    lower[4 * k + 1] + lower[corner + 4 * k]
                )
            total = np.float32(0)
            for k in range(ORIENTATIONS):
                folded = cell[k] + cell[k + ORIENTATIONS]
                cell[DIRECTIONS + k] = folded
                total += folded * folded
            energy[y + 1, x + 1] = total
        energy[y + 1, 0], energy[y + 1, across + 1] = energy[y + 1, 1], energy[y + 1, across]
    for x in range(across + 2):
        energy[0, x], energy[down + 1, x] = energy[1, x], energy[down, x]


@kernel
def _normalise(cells: np.ndarray, energy: np.ndarray, factors: np.ndarray) -> None:
    down, across = factors.shape[0] - 1, factors.shape[1] - 1
    for y in range(down + 1):
        for x in range(across + 1):
            block = energy[y, x] + energy[y, x + 1] + energy[y + 1, x] + energy[y + 1, x + 1]
            factors[y, x] = np.float32(1) / np.sqrt(block + np.float32(1e-4))
    for y in range(down):
        for x in range(across):
            cell = cells[y * across + x]
            a, b, c, d = factors[y, x], factors[y, x + 1], factors[y + 1, x], factors[y + 1, x + 1]
            for j, factor in enumerate((a, b, c, d)):
                texture = np.float32(0)
                for k in range(ORIENTATIONS):
                    texture += _clipped(factor * cell[DIRECTIONS + k])
                cell[DIRECTIONS + ORIENTATIONS + j] = texture * np.float32(DIRECTIONS**-0.5)
            for k in range(DIRECTIONS + ORIENTATIONS):
                h = cell[k]
                total = (_clipped(a * h) + _clipped(b * h)) + (_clipped(c * h) + _clipped(d * h))
                cell[k] = np.float32(0.5) * total


@kernel
def _clipped(value: np.float32) -> np.float32:
    return _CLIP if value > _CLIP else value
