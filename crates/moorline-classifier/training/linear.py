"""Fits the linear model of src/linear.rs by logistic regression, and exports it."""

import math
from typing import Any

import numpy as np
from features import MIN_TOKENS, MODEL
from scipy.optimize import minimize
from scipy.sparse import csr_matrix

FEATURES = 1 << 20
WEIGHT_SCALE, BIAS_SCALE = 32, 8
REGULARIZATION = 0.3
# A feature of fewer sentences than this gets no weight.
MIN_SENTENCES = 3


class Windows:
    """The windows of one and two sentences in some examples, as src/scorer.rs forms them."""

    def __init__(self, examples: list[list[Any]]) -> None:
        """Takes each example's texts as the `features` example gives them."""
        features: list[Any] = []
        windows: list[list[int]] = []
        lengths: list[int] = []
        counts = []
        for texts in examples:
            windows_before = len(windows)
            for text in texts:
                for index, sentence in enumerate(text):
                    at = len(features)
                    features.append(sentence["features"])
                    lengths.append(len(sentence["rows"]))
                    if lengths[at] >= MIN_TOKENS:
                        windows.append([at])
                    if index > 0:
                        windows.append([at - 1, at])
            counts.append(len(windows) - windows_before)
        # How many windows each example has.
        self.counts = np.array(counts)
        # Which features each sentence has.
        self.features = sparse(features, [1] * len(features), FEATURES)
        # How much each sentence counts in each window.
        shares = [2 / math.sqrt(8 + sum(lengths[at] for at in window)) for window in windows]
        self.shares = sparse(windows, shares, len(features))


def sparse(rows: list[Any], values: list[Any], width: int) -> Any:
    """A matrix in which each row has its one value at the given columns."""
    sizes = [len(row) for row in rows]
    cells = np.repeat(np.array(values, dtype=np.float32), sizes)
    return csr_matrix((cells, np.concatenate(rows), np.cumsum([0, *sizes])), shape=(len(rows), width))


def fit(windows: Windows, labels: list[bool], example_weights: list[float]) -> Any:
    """Returns a weight for each feature. The first is the bias."""
    used = np.flatnonzero(np.bincount(windows.features.indices, minlength=FEATURES) >= MIN_SENTENCES)
    features = windows.features[:, used]
    has_windows = windows.counts > 0
    counts = windows.counts[has_windows]
    starts = np.cumsum(counts) - counts
    poisoned = np.array(labels)[has_windows]
    importance = np.array(example_weights)[has_windows]

    def loss(parameters: Any) -> tuple[float, Any]:
        """The odds that an example is poisoned are the sum of its windows' odds."""
        bias, weights = parameters[0], parameters[1:]
        odds = np.exp(np.clip(windows.shares @ (features @ weights.astype(np.float32)) + bias, -30, 30))
        total = np.add.reduceat(odds, starts)
        losses = np.log1p(np.where(poisoned, 1 / total, total))
        slopes = odds * np.repeat(importance * np.where(poisoned, -1 / total, 1) / (1 + total), counts)
        gradient = features.T @ (windows.shares.T @ slopes.astype(np.float32)) + REGULARIZATION * weights
        return losses @ importance + REGULARIZATION / 2 * weights @ weights, np.r_[slopes.sum(), gradient]

    start = np.r_[-4, np.zeros(len(used))]
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
    weights = np.zeros(FEATURES)
    weights[used] = fitted[1:]
    weights[0] = fitted[0]
    return weights


def export(weights: Any) -> None:
    numbers = np.r_[weights[0] * BIAS_SCALE, weights[1:] * WEIGHT_SCALE]
    (MODEL / "linear.bin").write_bytes(numbers.round().clip(-127, 127).astype(np.int8).tobytes())
