"""From a score to a fixed-horizon label."""

import math

import numpy as np

from label_pipeline.core.batch import Floats
from label_pipeline.core.jit import bare_kernel, subroutine

# 25.25 / 25 - 1 comes out a hair above 0.01, and is still a move of exactly 1%.
TOLERANCE = 1e-12


def classify_in_place(scores: Floats, thresholds: Floats) -> Floats:
    """Overwrite bar-by-symbol `scores` with their labels under one threshold a bar."""
    if scores.flags.f_contiguous:
        _classify_by_symbol(scores.T, thresholds)
    else:
        _classify_by_bar(scores, thresholds)
    return scores


@subroutine
def classify(score: float, threshold: float) -> float:
    """1 above the threshold, -1 below its negative, else 0; a negative one swaps the signs."""
    edge = abs(threshold) + TOLERANCE
    side = math.copysign(1.0, score) * (-1.0 if threshold < 0 else 1.0)
    within = 0.0 if abs(score) <= edge else np.nan
    return side if abs(score) > edge else within


@bare_kernel
def _classify_by_bar(scores: Floats, thresholds: Floats) -> None:
    for i in range(scores.shape[0]):
        threshold = thresholds[i]
        for j in range(scores.shape[1]):
            scores[i, j] = classify(scores[i, j], threshold)


@bare_kernel
def _classify_by_symbol(scores: Floats, thresholds: Floats) -> None:
    for j in range(scores.shape[0]):
        for i in range(scores.shape[1]):
            scores[j, i] = classify(scores[j, i], thresholds[i])
