"""Gradient boosting (Friedman, 2001) of oblivious trees, which ask one question at each depth.

Such trees are a strong restraint on a few hundred lesions, and are scored without branching.
"""

from typing import NamedTuple

import numpy as np

from medfeat.classifiers.binning import column_pieces, count_edges_below
from medfeat.classifiers.decisions import class_probabilities, memberships
from medfeat.compiled import kernel
from medfeat.data.training import State
from medfeat.numerics import damaged, stored

BINS = 32
ROW_SHARE = 0.5
"""About how many of the rows choose a tree's questions; those with large errors always do."""
_QUANTILE_ROWS = 20_000
_SCORED_ROWS = 64


class Schedule(NamedTuple):
    trees: int
    depth: int
    rate: float
    tried: int
    """Features drawn for each question."""
    penalty: float = 3.0
    """The L2 penalty on a leaf's value, in rows of weight 1."""


def boost(
    x: np.ndarray, labels: np.ndarray, weights: np.ndarray, schedule: Schedule, seed: int = 0
) -> State:
    """Newton steps on the weighted cross-entropy, from logits of zero."""
    random = np.random.default_rng(seed)
    codes, edges = _binned(x)
    targets = memberships(labels, labels.max() + 1)
    logits = np.zeros(targets.shape, np.float32)
    weights = weights.astype(np.float32)
    # As one complex number, a row's error and curvature are summed in one step.
    moments = np.empty(targets.shape, np.complex64)
    questions = np.empty((schedule.trees, schedule.depth, 2), np.int32)
    leaves = np.empty((schedule.trees, 2**schedule.depth, len(targets)), np.float32)
    for tree in range(schedule.trees):
        chances = class_probabilities(logits.T).T[-len(targets) :]
        errors = (targets - chances) * weights
        moments.real, moments.imag = errors, chances * (1 - chances) * weights
        # Sampling by the size of the error (Ibragimov and Gusev, 2019) skips what is learned.
        sizes = np.abs(errors).sum(axis=0) + 1e-12
        shares = np.minimum(sizes * (ROW_SHARE / sizes.mean()), 1)
        rows = np.flatnonzero(random.random(len(x)) < shares)
        drawn = moments.take(rows, axis=1) * (1 / shares[rows])
        tried = random.integers(len(codes), size=(schedule.depth, schedule.tried))
        _choose_questions(codes, rows, drawn, tried, schedule.penalty, questions[tree])
        _step(
            codes, questions[tree], moments, schedule.penalty, schedule.rate, leaves[tree], logits
        )
    features, bins = np.moveaxis(questions, 2, 0)
    return {
        "features": features.copy(),
        "thresholds": edges[features, bins],
        "leaves": leaves,
        "width": x.shape[1],
    }


def boosted_logits(rows: np.ndarray, state: State) -> np.ndarray:
    """(rows, outputs). Bit d of a row's leaf is whether its feature d exceeds threshold d."""
    features = stored(state, "features", (None, None), np.int32)
    trees, depth = features.shape
    thresholds = stored(state, "thresholds", features.shape)
    leaves = stored(state, "leaves", (trees, 2**depth, None))
    width = rows.shape[1]
    if width != state.get("width") or not 0 <= features.min() <= features.max() < width:
        raise damaged("features")
    logits = np.zeros((leaves.shape[2], len(rows)))
    _add_leaves(np.ascontiguousarray(rows, np.float32), features, thresholds, leaves, logits)
    if not np.isfinite(logits).all():
        raise damaged("leaves")
    return logits.T


def _binned(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes (features, rows), and edges (features, BINS) that a code counts below its value."""
    codes = np.empty(x.shape[::-1], np.uint8)
    edges = np.full((x.shape[1], BINS), np.inf, np.float32)
    for part, columns in column_pieces(x):
        ordered = np.sort(columns[:, :: 1 + len(x) // _QUANTILE_ROWS])
        places = np.arange(1, BINS) * (ordered.shape[1] - 1) // BINS
        edges[part, :-1] = ordered[:, places] / 2 + ordered[:, places + 1] / 2
        count_edges_below(columns, edges[part], codes[part])
    return codes, edges


@kernel
def _choose_questions(
    codes: np.ndarray,
    rows: np.ndarray,
    moments: np.ndarray,
    tried: np.ndarray,
    penalty: float,
    questions: np.ndarray,
) -> None:
    """At each depth, the feature and bin that most lower the loss over all leaves together."""
    firsts = np.zeros(len(rows), np.uint32)  # where the bins of each row's leaf begin
    sums = np.empty(BINS << (len(tried) - 1), np.complex64)
    gains, running = np.empty(BINS, np.float32), np.empty((2, BINS), np.float32)
    for depth in range(len(tried)):
        best = -1.0
        for feature in tried[depth]:
            column = codes[feature]
            gains[:] = 0
            for output in range(len(moments)):
                own = moments[output]
                sums[: BINS << depth] = 0
                for at in range(len(rows)):
                    sums[firsts[at] + column[np.uint64(rows[at])]] += own[at]
                for first in range(0, BINS << depth, BINS):
                    _add_gains(sums[first : first + BINS], np.float32(penalty), running, gains)
            for code in range(BINS - 1):
                if gains[code] > best:
                    best = gains[code]
                    questions[depth, 0], questions[depth, 1] = feature, code
        column = codes[questions[depth, 0]]
        for at in range(len(rows)):
            firsts[at] += ((column[rows[at]] > questions[depth, 1]) << depth) * BINS


@kernel
def _add_gains(
    sums: np.ndarray, penalty: np.float32, running: np.ndarray, gains: np.ndarray
) -> None:
    error = curve = np.float32(0)
    for code in range(BINS):
        error, curve = error + sums[code].real, curve + sums[code].imag
        running[0, code], running[1, code] = error, curve
    for code in range(BINS):
        left, right = running[0, code], error - running[0, code]
        gains[code] += left * left / (running[1, code] + penalty)
        gains[code] += right * right / (curve - running[1, code] + penalty)


@kernel
def _step(
    codes: np.ndarray,
    questions: np.ndarray,
    moments: np.ndarray,
    penalty: float,
    rate: float,
    leaves: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Set one tree's leaves from all rows, and add them to the logits."""
    leaf = np.zeros(logits.shape[1], np.uint32)
    for depth in range(len(questions)):
        column, code = codes[questions[depth, 0]], questions[depth, 1]
        for row in range(len(leaf)):
            leaf[row] += (column[row] > code) << depth
    for output in range(len(logits)):
        sums = np.zeros(len(leaves), np.complex128)
        for row in range(len(leaf)):
            sums[leaf[row]] += moments[output, row]
        for node in range(len(leaves)):
            leaves[node, output] = rate * sums[node].real / (sums[node].imag + penalty)
        for row in range(len(leaf)):
            logits[output, row] += leaves[leaf[row], output]


@kernel
def _add_leaves(
    rows: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    logits: np.ndarray,
) -> None:
    columns = np.empty((rows.shape[1], min(len(rows), _SCORED_ROWS)), np.float32)
    leaf = np.empty(_SCORED_ROWS, np.uint32)
    for start in range(0, len(rows), _SCORED_ROWS):
        # With a feature's values side by side, one instruction asks many rows.
        count = min(_SCORED_ROWS, len(rows) - start)
        for feature in range(len(columns)):
            for row in range(count):
                columns[feature, row] = rows[np.uint64(start + row), feature]
        for tree in range(len(features)):
            for row in range(count):
                leaf[row] = 0
            for depth in range(features.shape[1]):
                asked, threshold = np.uint32(features[tree, depth]), thresholds[tree, depth]
                for row in range(count):
                    leaf[row] |= np.uint32((columns[asked, row] > threshold) << depth)
            for output in range(len(logits)):
                for row in range(count):
                    logits[output, np.uint64(start + row)] += leaves[tree, leaf[row], output]
