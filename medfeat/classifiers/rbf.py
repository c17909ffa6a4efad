"""Support vector machines with a Gaussian kernel."""

import math
from collections.abc import Iterator

import numpy as np

from medfeat.classifiers.newton import Linear
from medfeat.classifiers.squared_hinge import fit_squared_hinge

EXACT_ROWS = 6000
LANDMARKS = 1500


def fit_rbf(
    x: np.ndarray, members: np.ndarray, costs: np.ndarray, gamma: float, seed: int, share: float = 1
) -> tuple[np.ndarray, Linear]:
    """The vectors to compare new rows with, and a linear model on those similarities.

    Up to `EXACT_ROWS` rows this is the SVM of Cortes and Vapnik (1995). Beyond, where its cost
    grows with the square of the rows, the kernel is approximated (Williams and Seeger, 2001).
    A fit to a `share` of a study takes that share of the landmarks, and so as many a patient.
    """
    if len(x) > EXACT_ROWS:
        return _fit_on_landmarks(x, members, costs, gamma, seed, math.ceil(share * LANDMARKS))
    from sklearn.svm import SVC

    gram = np.empty((len(x), len(x)))
    for part, values in _kernel_pieces(x, x, gamma):
        gram[part] = values
    coefficients, intercepts = np.zeros(members.shape, np.float32), []
    for output, (inside, cost) in enumerate(zip(members, costs, strict=True)):
        machine = SVC(kernel="precomputed", random_state=0).fit(gram, inside, sample_weight=cost)
        coefficients[output, machine.support_] = machine.dual_coef_[0]
        intercept = machine.intercept_[0]
        if np.allclose(np.abs(coefficients[output]), cost, rtol=1e-4, atol=0):
            # With every row inside the margin a range of intercepts fits, and libsvm's rounding
            # picks one of its ends. The middle favours neither class.
            scores = gram @ coefficients[output]
            intercept = -(scores[inside].max() + scores[~inside].min()) / 2
        intercepts.append(intercept)
    used = coefficients.any(axis=0)
    return x[used], Linear(coefficients.compress(used, axis=1), np.array(intercepts, np.float32))


def similarities(x: np.ndarray, vectors: np.ndarray, gamma: float) -> np.ndarray:
    """(rows, vectors). A dot product for each, since a matrix product rounds by batch size."""
    products = np.empty((len(x), len(vectors)), np.float32)
    step = max(4, (1 << 16) // x.shape[1])
    for at in range(0, len(vectors), step):
        products[:, at : at + step] = np.vecdot(x[:, None], vectors[at : at + step])
    return _gaussian(products, x, vectors, gamma)


def _gaussian(products: np.ndarray, x: np.ndarray, vectors: np.ndarray, gamma: float) -> np.ndarray:
    products *= 2
    products -= np.vecdot(x, x)[:, None]
    products -= np.vecdot(vectors, vectors)
    products *= gamma
    return np.exp(products.clip(-40, 0, out=products), out=products)


def _kernel_pieces(
    x: np.ndarray, vectors: np.ndarray, gamma: float
) -> Iterator[tuple[slice, np.ndarray]]:
    for part in (slice(at, at + 512) for at in range(0, len(x), 512)):
        yield part, _gaussian(x[part] @ vectors.T, x[part], vectors, gamma)


def _fit_on_landmarks(
    x: np.ndarray, members: np.ndarray, costs: np.ndarray, gamma: float, seed: int, count: int
) -> tuple[np.ndarray, Linear]:
    chances = costs.sum(axis=0) / costs.sum()
    vectors = x[np.random.default_rng(seed).choice(len(x), count, replace=False, p=chances)]
    gram = _gaussian(vectors @ vectors.T, vectors, vectors, gamma)
    strengths, axes = np.linalg.eigh(gram.astype(np.float64))
    kept = strengths > 1e-6 * strengths[-1]
    whitening = (axes[:, kept] / np.sqrt(strengths[kept])).astype(np.float32)
    mapped = np.empty((len(x), whitening.shape[1]), np.float32)
    for part, values in _kernel_pieces(x, vectors, gamma):
        mapped[part] = values @ whitening
    mean = mapped.mean(axis=0, dtype=np.float64).astype(np.float32)
    mapped -= mean
    coefficients, intercepts = fit_squared_hinge(mapped, members, costs)
    return vectors, Linear(coefficients @ whitening.T, intercepts - coefficients @ mean)
