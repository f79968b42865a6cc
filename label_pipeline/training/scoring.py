"""Fitting and scoring scikit-learn-style models on rows whose label may be 0 or null."""

from copy import deepcopy
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from label_pipeline.training.panel import (
    Floats,
    Ints,
    TrainOn,
    as_floats,
    row_count,
    rows_to_train_on,
    take_rows,
)
from label_pipeline.training.splits import PanelSplitter


def model_scores(model: Any, X: Any) -> Floats:
    """One number a row, higher for a higher label: the expected label, if the model can tell."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X) @ as_floats(model.classes_), np.float64)
    if hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(X), np.float64)
        return margins if margins.ndim == 1 else margins[:, -1] - margins[:, 0]
    return as_floats(model.predict(X))


def label_auc(model: Any, X: Any, y: Any) -> float:
    """For `scoring=`: of all pairs of rows with different labels, the share ranked rightly.

    0.5 is chance, and with two classes this is the ROC AUC. Zeros count as the middle class, since
    leaving them out would choose test rows by their future. Rows without a label are skipped.
    """
    label = as_floats(y)
    classes = np.sort(pd.unique(label[~np.isnan(label)]))
    if not 2 <= len(classes) <= 3:
        raise ValueError(f"label_auc needs two or three classes in y; there are {len(classes)}.")
    scores = model_scores(model, X)
    ranked = [np.sort(scores[label == value]) for value in classes]
    if any(np.isnan(group[-1]) for group in ranked):
        raise ValueError("The model scored a labelled row as NaN.")
    right = pairs = 0
    for lower, higher in combinations(ranked, 2):
        # Counted from both sides, so that a tie is half right.
        right += int(lower.searchsorted(higher, "left").sum())
        right += int(lower.searchsorted(higher, "right").sum())
        pairs += 2 * len(lower) * len(higher)
    return right / pairs


def out_of_sample_scores(
    model: Any, X: Any, y: Any, cv: PanelSplitter, **fit_params: Any
) -> "pd.Series[float]":
    """`model_scores` of every test row by date and symbol, from a copy fitted for its fold.

    A fit parameter with one value a row, such as `sample_weight`, is cut to the training rows.
    """
    if not isinstance(cv, PanelSplitter):
        raise ValueError(f"cv must be a WalkForward or a PurgedKFold; got {cv!r}.")
    for name in _per_row(fit_params, X):
        cv.check_rows(name, fit_params[name])
    rows, scores = [], []
    for train, test in cv.split(X, y):
        rows.append(test)
        scores.append(model_scores(_fitted(model, X, y, train, fit_params), take_rows(X, test)))
    return pd.Series(np.concatenate(scores), cv.keys(np.concatenate(rows)), name="model_score")


class TrainableOnly:
    """A model that drops the rows not to train on, and whose `score` is `label_auc`.

    A search's final refit bypasses the splitter, and would otherwise meet zeros and nulls.
    """

    def __init__(self, estimator: Any, train_on: TrainOn) -> None:
        self.estimator, self.train_on = estimator, train_on

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        rows = np.flatnonzero(rows_to_train_on(y, self.train_on))
        self.estimator_ = _fitted(self.estimator, X, y, rows, fit_params)
        return self

    def score(self, X: Any, y: Any) -> float:
        return label_auc(self, X, y)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        inner = self.estimator.get_params() if deep else {}
        own = {"estimator": self.estimator, "train_on": self.train_on}
        return own | {f"estimator__{name}": value for name, value in inner.items()}

    def set_params(self, **params: Any) -> Self:
        self.estimator = params.pop("estimator", self.estimator)
        self.train_on = params.pop("train_on", self.train_on)
        self.estimator.set_params(**{k.removeprefix("estimator__"): v for k, v in params.items()})
        return self

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()

    def __getattr__(self, name: str) -> Any:
        if name not in ("predict", "predict_proba", "decision_function", "classes_"):
            raise AttributeError(f"TrainableOnly has no {name!r}; the fitted model is estimator_.")
        return getattr(self.__dict__.get("estimator_", self.estimator), name)

    def __repr__(self) -> str:
        return f"TrainableOnly({self.estimator!r}, train_on={self.train_on!r})"


def _per_row(params: dict[str, Any], X: Any) -> list[str]:
    arrays = (name for name, value in params.items() if isinstance(value, pd.Series | np.ndarray))
    return [n for n in arrays if n.endswith("sample_weight") or len(params[n]) == row_count(X)]


def _fitted(model: Any, X: Any, y: Any, rows: Ints, params: dict[str, Any]) -> Any:
    cut = {name: take_rows(params[name], rows) for name in _per_row(params, X)}
    # A plain copy would keep what a warm-started model has already learned, test rows included.
    fresh = model.__sklearn_clone__() if hasattr(model, "__sklearn_clone__") else deepcopy(model)
    fresh.fit(take_rows(X, rows), take_rows(y, rows), **params | cut)
    return fresh
