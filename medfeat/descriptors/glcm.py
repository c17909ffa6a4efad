"""Haralick's features of grey-level co-occurrence matrices."""

import math
from functools import lru_cache

import numpy as np

from medfeat.compiled import kernel
from medfeat.descriptors.tally import Plan, cover, plan_boxes, tally
from medfeat.descriptors.windows import Windows
from medfeat.errors import InputError

_MOST_COUNTERS = 1 << 23
_N_LOG_N = np.arange(1 << 15) * np.log2(np.arange(1 << 15).clip(1))


def glcm_features(
    image: np.ndarray,
    levels: int = 8,
    distance: int = 1,
    windows: Windows | None = None,
    *,
    quantised: bool = False,
) -> np.ndarray:
    """The 13 features of Haralick et al. (1973), as Zwanenburg et al. (2020) define them.

    Returns float32 (windows, channels * 13), averaged over four directions, in the order of
    `medfeat.descriptors.texture.HARALICK`. The image is uint8, or if `quantised` holds the levels
    from 1 to `levels`. Only pairs inside the mask of `windows` count. The default window is the
    whole image.
    """
    if not (2 <= levels <= 256 and distance >= 1):
        raise InputError("GLCM needs 2 to 256 levels and a distance of at least 1.")
    windows = Windows.at(image.shape) if windows is None else windows
    fits = min(windows.size) - 1
    setting = f"its distance to {fits} or less" if fits > 0 else None
    windows.require(distance + 1, f"GLCM at distance {distance}", setting)
    if quantised:
        if not np.isin(image[..., windows.inside()], np.arange(1, levels + 1)).all():
            raise InputError(f"A quantised image holds whole numbers from 1 to {levels}.")
        image = (image.clip(1, levels) - 1).astype(np.uint8)
    pixels = windows.pixels(image, np.uint8)
    codes = np.empty(len(pixels), np.uint16)
    bins = levels * (levels + 1) // 2
    batch = max(1, _MOST_COUNTERS // (bins * windows.shape[1]))
    parts = []
    for start in range(0, len(windows), batch):
        part = windows.part(start, start + batch)
        sums = np.zeros((len(part) * part.shape[1], 14))
        for plan, first, second in _plans(part, distance, bins):
            _pair_codes(pixels, plan.runs, first, second, 256 if quantised else levels, codes)
            _add_features(tally(codes, plan), np.empty((3, 2 * levels), np.int64), _N_LOG_N, sums)
        if not sums[:, 13].all():
            raise InputError(
                f"A window has no two pixels {distance} apart inside the field. Use a smaller "
                "distance or a larger sampler.size."
            )
        parts.append(sums[:, :13] / sums[:, 13:])
    return np.concatenate(parts, dtype=np.float32).reshape(len(windows), -1)


@lru_cache(maxsize=32)
def _plans(windows: Windows, distance: int, bins: int) -> list[tuple[Plan, int, int]]:
    """A plan for each direction, with the flat offsets of a pair from its box's top left."""
    inside = windows.inside()
    rows, columns = inside.shape
    d = distance
    plans = []
    for pair in (((0, 0), (0, d)), ((0, 0), (d, d)), ((0, 0), (d, 0)), ((0, d), (d, 0))):
        down, across = map(max, *pair)
        boxes, covered = cover(windows, (0, 0, down, across))
        height, width = rows - down, columns - across
        for y, x in pair:
            covered[..., :height, :width] &= inside[y : y + height, x : x + width]
        first, second = (y * columns + x for y, x in pair)
        plans.append((plan_boxes(windows.shape, boxes, bins, covered), first, second))
    return plans


@kernel
def _pair_codes(
    pixels: np.ndarray, runs: np.ndarray, first: int, second: int, levels: int, codes: np.ndarray
) -> None:
    """Each pair's place in the lower triangle, which is all there is to a symmetric matrix."""
    index, short = np.uint64, np.uint16
    scale = short(levels)
    for run in range(len(runs)):
        start = runs[run, 0]
        for i in range(runs[run, 1] - start):
            a, b = pixels[index(start + first + i)], pixels[index(start + second + i)]
            # NumPy's functions keep to 16 bits, where Numba's operators would widen to 64.
            high = np.right_shift(np.multiply(np.maximum(a, b), scale), short(8))
            low = np.right_shift(np.multiply(np.minimum(a, b), scale), short(8))
            row = np.right_shift(np.multiply(high, np.add(high, short(1))), short(1))
            codes[index(start + i)] = np.add(row, low)


@kernel
def _n_log_n(count: int, table: np.ndarray) -> float:
    return table[np.uint64(count)] if count < len(table) else count * math.log2(count)


@kernel
def _add_features(counts: np.ndarray, work: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Add the features of each triangle of counts to `out`, and 1 to its last column."""
    index = np.uint64
    levels = work.shape[1] // 2
    marginal, sums, gaps = work[0], work[1], work[2]
    for box in range(len(counts)):
        for k in range(2 * levels):
            marginal[k] = sums[k] = gaps[k] = 0
        pairs, squares, logs, at = 0, 0, 0.0, 0
        for high in range(levels):
            row = 0
            for low in range(high + 1):
                count = int(counts[box, index(at + low)])
                if count:
                    row += count
                    marginal[low] += count
                    sums[index(high + low)] += count
                    gaps[index(high - low)] += count
                    squares += count * count
                    logs += _n_log_n(count, table)
            at += high + 1
            # A count on the diagonal fills one cell twice; any other fills two cells once.
            squares += int(counts[box, index(at - 1)]) ** 2
            marginal[high] += row
            pairs += row
        if pairs == 0:
            continue

        level_sum, gap_sum, contrast, closeness = 0, 0, 0, 0.0
        marginal_logs, sum_logs, gap_logs = 0.0, 0.0, 0.0
        for k in range(levels):
            level_sum += k * marginal[k]
            gap_sum += k * gaps[k]
            contrast += k * k * gaps[k]
            closeness += gaps[k] / (1 + k * k)
            marginal_logs += _n_log_n(marginal[k], table)
            gap_logs += _n_log_n(gaps[k], table)
            sum_logs += _n_log_n(sums[2 * k], table) + _n_log_n(sums[2 * k + 1], table)
        mean, mean_gap = level_sum / (2 * pairs), gap_sum / pairs
        variance, sum_variance, gap_variance = 0.0, 0.0, 0.0
        for k in range(levels):
            variance += (k - mean) ** 2 * marginal[k]
            gap_variance += (k - mean_gap) ** 2 * gaps[k]
            sum_variance += (2 * k - 2 * mean) ** 2 * sums[2 * k]
            sum_variance += (2 * k + 1 - 2 * mean) ** 2 * sums[2 * k + 1]
        whole = _n_log_n(pairs, table)
        entropy = (whole - logs + (pairs - gaps[0])) / pairs
        marginal_entropy = (_n_log_n(2 * pairs, table) - marginal_logs) / (2 * pairs)
        information = 2 * marginal_entropy - entropy

        out[box, 0] += squares / (2.0 * pairs * pairs)
        out[box, 1] += contrast / pairs
        out[box, 2] += 1 - contrast / variance if variance > 0 else 1.0
        out[box, 3] += variance / (2 * pairs)
        out[box, 4] += closeness / pairs
        out[box, 5] += 2 * mean + 2
        out[box, 6] += sum_variance / pairs
        out[box, 7] += (whole - sum_logs) / pairs
        out[box, 8] += entropy
        out[box, 9] += gap_variance / pairs
        out[box, 10] += (whole - gap_logs) / pairs
        if variance > 0:
            out[box, 11] -= information / marginal_entropy
            out[box, 12] += math.sqrt(max(0.0, 1 - math.exp(-2 * information)))
        out[box, 13] += 1
