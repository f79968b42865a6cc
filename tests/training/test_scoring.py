import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from label_pipeline.training import (
    PurgedKFold,
    TrainableOnly,
    WalkForward,
    label_auc,
    out_of_sample_scores,
    uniqueness_weights,
)
from tests.training import plain

pytestmark = pytest.mark.filterwarnings("error")
ECHO = SimpleNamespace(predict=lambda X: X)


@pytest.fixture
def data(prices):
    """Test dates hold zeros and nulls, and the feature tells much of the label."""
    labels = plain.tail_labels(prices, 7)
    noise = np.random.default_rng(0).normal(0, 0.5, len(labels))
    X = pd.DataFrame({"hint": labels["label"].fillna(0).astype(float) + noise})
    return labels, X, labels["label"]


def test_label_auc_equals_plain_versions(labels):
    scores = np.random.default_rng(0).integers(0, 9, len(labels)).astype(float)
    label, tails = labels["label"], labels["trainable"]
    assert label_auc(ECHO, scores, label) == pytest.approx(plain.ordered_auc(scores, label))
    expected = roc_auc_score(label[tails], scores[tails])
    assert label_auc(ECHO, scores[tails], label[tails]) == pytest.approx(expected)
    with pytest.raises(ValueError, match="two or three classes"):
        label_auc(ECHO, scores, scores)
    with pytest.raises(ValueError, match="NaN"):
        label_auc(ECHO, scores * np.nan, label)


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier(), LinearRegression()])
@pytest.mark.parametrize("train_on", ["tails", "labelled"])
def test_cross_val_score_copes_with_zeros_and_nulls(data, model, train_on):
    labels, X, y = data
    cv = WalkForward(labels, 2, train_on=train_on)
    expected = [plain.ordered_auc(X["hint"].iloc[test], y.iloc[test]) for _, test in cv.split()]
    assert all(y.iloc[test].hasnans for _, test in cv.split())
    found = cross_val_score(model, X, y, cv=cv, scoring=label_auc)
    assert found == pytest.approx(expected, abs=1e-3)


def test_cross_validate_takes_weights(data):
    labels, X, y = data
    found = cross_validate(
        LogisticRegression(),
        X,
        y,
        cv=PurgedKFold(labels, 3, embargo=2),
        scoring={"auc": label_auc},
        params={"sample_weight": uniqueness_weights(labels)},
        return_estimator=True,
    )
    assert (found["test_auc"] > 0.9).all()
    assert [model.classes_.tolist() for model in found["estimator"]] == [[-1, 1]] * 3


def test_a_search_refits_on_trainable_rows_only(data):
    labels, X, y = data
    model = TrainableOnly(make_pipeline(StandardScaler(), LogisticRegression()), "tails")
    grid = {"estimator__logisticregression__tol": [1e-3, 1e-5]}
    search = GridSearchCV(model, grid, cv=WalkForward(labels, 2))
    search.fit(X, y, logisticregression__sample_weight=uniqueness_weights(labels))
    search = pickle.loads(pickle.dumps(search))
    assert search.best_score_ > 0.9
    assert search.best_estimator_.estimator_[0].n_samples_seen_ == labels["trainable"].sum()
    assert search.best_params_.popitem()[1] == search.best_estimator_.estimator_[1].tol
    assert search.classes_.tolist() == [-1, 1] and search.predict_proba(X).shape == (len(X), 2)


def test_out_of_sample_scores_equal_a_plain_loop(data):
    labels, X, y = data
    weights, expected = uniqueness_weights(labels), []
    for train, test in plain.walk_forward(labels, 3):
        model = LogisticRegression().fit(X.iloc[train], y.iloc[train], weights.iloc[train])
        score = 2 * model.predict_proba(X.iloc[test])[:, 1] - 1
        expected.append(labels.iloc[test].assign(p=score).set_index(["date", "symbol"])["p"])
    model, cv = LogisticRegression(), WalkForward(labels, 3)
    found = out_of_sample_scores(model, X, y, cv, sample_weight=weights)
    pd.testing.assert_series_equal(found, pd.concat(expected), check_names=False)
    assert not hasattr(model, "coef_")
    with pytest.raises(ValueError, match="sample_weight is not in the order"):
        out_of_sample_scores(model, X, y, cv, sample_weight=weights[::-1])
    with pytest.raises(ValueError, match="cv must be"):
        out_of_sample_scores(model, X, y, 5)


def test_a_random_walk_is_unpredictable_unless_the_split_leaks():
    """Nearest neighbours find a stock's adjacent days, whose labels share most of their horizon."""
    prices = plain.random_walk(pd.bdate_range("2015", periods=520), 100)
    past = {f"past_{n}": np.log(prices).diff(n).stack() / n**0.5 for n in range(40, 201, 40)}
    data = plain.tail_labels(prices, 20).join(pd.DataFrame(past), on=["date", "symbol"]).dropna()
    X, y, trainable = data[list(past)].to_numpy(), data["label"], data["trainable"].to_numpy()

    def auc(cv):
        return cross_val_score(KNeighborsClassifier(3), X, y, cv=cv, scoring=label_auc).mean()

    def unpurged(cv):
        tests = [test for _, test in cv.split(X)]
        return [(np.setdiff1d(np.flatnonzero(trainable), test), test) for test in tests]

    k_fold = PurgedKFold(data, 30, embargo=20)
    assert auc(WalkForward(data, 10)) == pytest.approx(0.5, abs=0.025)
    assert auc(k_fold) == pytest.approx(0.5, abs=0.025)
    assert auc(unpurged(k_fold)) > 0.55
    assert auc(unpurged(KFold(shuffle=True, random_state=0))) > 0.65
