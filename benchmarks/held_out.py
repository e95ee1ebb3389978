"""Score a selection on held-out rows, by the better of LightGBM and a linear model."""

import os

import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def is_classes(y):
    return y.dtype.kind != "f"


def as_stated(y):
    """Many class codes would pass for a quantity."""
    return pd.Series(y, dtype="category") if is_classes(y) else y


def split(X, y, seed):
    """The training X, the test X, and the same of y."""
    return train_test_split(
        X, y, test_size=0.3, random_state=seed, stratify=y if is_classes(y) else None
    )


def booster(y, **options):
    kind = lightgbm.LGBMClassifier if is_classes(y) else lightgbm.LGBMRegressor
    return kind(verbose=-1, n_jobs=int(os.environ.get("OMP_NUM_THREADS", -1)), **options)


def linear(y):
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
        sparse_threshold=0,
    )
    model = LogisticRegression(max_iter=300) if is_classes(y) else RidgeCV(np.logspace(-2, 4, 13))
    return make_pipeline(columns, model)


def plain(X):
    """With names that LightGBM takes."""
    return X.set_axis([f"c{i}" for i in range(X.shape[1])], axis=1)


def predicted(model, X, y):
    return model.predict_proba(X) if is_classes(y) else model.predict(X)


def score_of(predictions, y):
    """R², or the area under the ROC curve; of several classes, its mean over those that occur."""
    if not is_classes(y):
        return r2_score(y, predictions)
    is_own = np.asarray(y)[:, None] == np.arange(predictions.shape[1])
    counts, rank_sums = is_own.sum(axis=0), (rankdata(predictions, axis=0) * is_own).sum(axis=0)
    pairs = counts * (len(y) - counts)
    return np.mean((rank_sums - counts * (counts + 1) / 2)[pairs > 0] / pairs[pairs > 0])


def score(model, X, y):
    return score_of(predicted(model, X, y), y)


def best_predictions(columns, X, X_test, y, y_test):
    if not len(columns):
        shape = (len(y_test), y.nunique()) if is_classes(y) else len(y_test)
        return np.full(shape, y_test.mean())
    X, X_test = (plain(each.loc[:, X.columns.isin(columns)]) for each in (X, X_test))
    both = [predicted(model.fit(X, y), X_test, y) for model in (booster(y), linear(y))]
    return max(both, key=lambda own: score_of(own, y_test))


def best_score(columns, X, X_test, y, y_test):
    return score_of(best_predictions(columns, X, X_test, y, y_test), y_test)


def as_numbers(X):
    codes = {name: X[name].cat.codes for name in X.select_dtypes("category")}
    X = X.assign(**codes).astype(float)
    return X.fillna(X.median())


def top_k(X, y):
    """LightGBM's columns by gain, as many as cross-validate best on a ladder of sizes."""
    gains = booster(y, importance_type="gain").fit(plain(X), y).feature_importances_
    order = np.argsort(-gains)
    sizes = [k for k in (2, 4, 8, 12, 16, 24, 32, 48, 64) if k < len(order)]
    scores = [
        cross_val_score(booster(y), plain(X.iloc[:, order[:k]]), y, cv=3, scoring=score).mean()
        for k in sizes
    ]
    return list(X.columns[order[: sizes[np.argmax(scores)]]])
