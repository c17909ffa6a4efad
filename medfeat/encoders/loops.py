"""The encoders' compiled loops. Matrix products are left to NumPy, which is faster at them."""

import numpy as np

from medfeat.compiled import kernel


@kernel
def _moments(windows: np.ndarray, sums: np.ndarray, out: np.ndarray) -> None:
    """The means and then the deviations, with float64 `sums` (2, features) to work in."""
    count, features = windows.shape
    for f in range(features):
        sums[0, f] = sums[1, f] = 0
    for window in range(count):
        for f in range(features):
            sums[0, f] += windows[window, f]
    for f in range(features):
        sums[0, f] /= count
        out[f] = sums[0, f]
    for window in range(count):
        for f in range(features):
            difference = windows[window, f] - sums[0, f]
            sums[1, f] += difference * difference
    for f in range(features):
        out[np.uint64(features + f)] = np.sqrt(sums[1, f] / count)


@kernel
def fill_moments(block: np.ndarray, out: np.ndarray) -> None:
    sums = np.empty((2, block.shape[2]))
    for bag in range(len(block)):
        _moments(block[bag], sums, out[bag])


@kernel
def fill_three_planes(views: np.ndarray, out: np.ndarray) -> None:
    """`out` is (bags, 7 * features), in the order of the names of `ThreePlanes`."""
    bags, count, features = views.shape
    sums = np.empty((2, features))
    for bag in range(bags):
        own, pooled = views[bag], out[bag]
        axial, coronal, sagittal = own[count // 6], own[3 * count // 6], own[5 * count // 6]
        least, most = pooled[3 * features :], pooled[4 * features :]
        for f in range(features):
            pooled[f] = axial[f]
            least[f] = min(axial[f], coronal[f], sagittal[f])
            most[f] = max(axial[f], coronal[f], sagittal[f])
        _moments(own[: max(1, count // 3)], sums, pooled[features:])
        _moments(own, sums, pooled[5 * features :])


@kernel
def fill_standardised(x: np.ndarray, mean: np.ndarray, scale: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(x)):
        for f in range(len(mean)):
            out[row, f] = (x[row, f] - mean[f]) * scale[f]


@kernel
def least_words(products: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For (bags, words, windows): each window's first word of least offset minus product."""
    bags, words, windows = products.shape
    chosen, least = np.zeros((bags, windows), np.int32), np.empty(windows, products.dtype)
    for bag in range(bags):
        for window in range(windows):
            least[window] = np.inf
        for word in range(words):
            offset = offsets[word]
            for window in range(windows):
                value = offset - products[bag, word, window]
                lower = np.int32(value < least[window])
                chosen[bag, window] = max(chosen[bag, window], np.int32(word * lower))
                least[window] = min(least[window], value)
    return chosen


@kernel
def move_rows(x: np.ndarray, found: np.ndarray, nearest: np.ndarray, sums: np.ndarray) -> None:
    """Give each row to the word `found`, taking it from the sum of its `nearest` so far."""
    for row in range(len(x)):
        new, old = found[row], nearest[row]
        if new != old:
            nearest[row] = new
            for f in range(x.shape[1]):
                sums[new, f] += x[row, f]
            if old >= 0:
                for f in range(x.shape[1]):
                    sums[old, f] -= x[row, f]


@kernel
def add_residuals(x: np.ndarray, nearest: np.ndarray, centres: np.ndarray, out: np.ndarray) -> None:
    """To `out` (bags, words, features), each window's difference from its centre."""
    for bag in range(len(x)):
        for window in range(x.shape[1]):
            word = np.uint64(nearest[bag, window])
            for f in range(x.shape[2]):
                out[bag, word, f] += x[bag, window, f] - centres[word, f]


@kernel
def fill_gradients(
    mass: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    scales: np.ndarray,
    out: np.ndarray,
) -> None:
    """From each bag's weighted sums: the signed roots of the gradients for means and deviations.

    They fill the end of each row of `out`.
    """
    words, features = means.shape
    for bag in range(len(mass)):
        for word in range(words):
            weight = mass[bag, word]
            at = out.shape[1] - (2 * words - word) * features
            shifts, spreads = out[bag, at:], out[bag, at + words * features :]
            for f in range(features):
                shift = (first[bag, word, f] - weight * means[word, f]) * scales[0, word, f]
                shifts[f] = np.copysign(np.sqrt(abs(shift)), shift)
            for f in range(features):
                mean, total = means[word, f], first[bag, word, f]
                spread = second[bag, word, f] - mean * (2 * total - weight * mean)
                spread = (spread - weight * variances[word, f]) * scales[1, word, f]
                spreads[f] = np.copysign(np.sqrt(abs(spread)), spread)
