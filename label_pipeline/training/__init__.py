"""From stored labels to a trained model. Nothing here imports scikit-learn."""

from label_pipeline.training.portfolio import Portfolio, long_short_portfolio
from label_pipeline.training.scoring import (
    TrainableOnly,
    label_auc,
    model_scores,
    out_of_sample_scores,
)
from label_pipeline.training.splits import PurgedKFold, WalkForward
from label_pipeline.training.weights import uniqueness_weights

__all__ = [
    "Portfolio",
    "PurgedKFold",
    "TrainableOnly",
    "WalkForward",
    "label_auc",
    "long_short_portfolio",
    "model_scores",
    "out_of_sample_scores",
    "uniqueness_weights",
]
