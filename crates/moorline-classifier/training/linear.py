"""Fits the linear model of src/linear.rs by logistic regression, and exports it."""

from typing import Any

import numpy as np
from features import MODEL
from scipy.optimize import minimize
from scipy.sparse import csr_matrix

FEATURES = 1 << 20
WEIGHT_SCALE, BIAS_SCALE, PENALTY_SCALE = 32, 8, 16
REGULARIZATION = 1.0
# A feature of fewer sentences than this gets no weight.
MIN_SENTENCES = 3


def fit(examples: list[tuple[list[Any], bool, float]]) -> None:
    """Takes each example's sentences as the `features` example gives them, its label and its weight."""
    examples = [example for example in examples if example[0]]
    sentences = [sentence for example in examples for sentence in example[0]]
    sizes = [len(sentence["features"]) for sentence in sentences]
    values = np.repeat([PENALTY_SCALE / sentence["penalty"] for sentence in sentences], sizes).astype(np.float32)
    columns = np.concatenate([sentence["features"] for sentence in sentences])
    used = np.flatnonzero(np.bincount(columns, minlength=FEATURES) >= MIN_SENTENCES)
    matrix = csr_matrix((values, columns, np.cumsum([0, *sizes])), shape=(len(sentences), FEATURES))[:, used]
    counts = np.array([len(example[0]) for example in examples])
    starts = np.cumsum(counts) - counts
    poisoned = np.array([example[1] for example in examples])
    importance = np.array([example[2] for example in examples])

    def loss(parameters: Any) -> tuple[float, Any]:
        """The odds that an example is poisoned are the sum of its sentences' odds."""
        bias, weights = parameters[0], parameters[1:]
        odds = np.exp(np.clip(matrix @ weights.astype(np.float32) + bias, -30, 30))
        total = np.add.reduceat(odds, starts)
        losses = np.log1p(np.where(poisoned, 1 / total, total))
        slopes = odds * np.repeat(importance * np.where(poisoned, -1 / total, 1) / (1 + total), counts)
        gradient = matrix.T @ slopes.astype(np.float32) + REGULARIZATION * weights
        return losses @ importance + REGULARIZATION / 2 * weights @ weights, np.r_[slopes.sum(), gradient]

    start = np.r_[-4, np.zeros(len(used))]
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 120}).x
    numbers = np.zeros(FEATURES)
    numbers[used] = fitted[1:] * WEIGHT_SCALE
    numbers[0] = fitted[0] * BIAS_SCALE
    (MODEL / "linear.bin").write_bytes(numbers.round().clip(-127, 127).astype(np.int8).tobytes())
