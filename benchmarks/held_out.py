"""Score a selection on held-out rows, by the better of LightGBM and a linear model."""

import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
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
    return kind(verbose=-1, n_jobs=-1, **options)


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


def score(model, X, y):
    """R², or the area under the ROC curve; of several classes, its mean over them."""
    if not is_classes(y):
        return r2_score(y, model.predict(X))
    chances = model.predict_proba(X)
    if chances.shape[1] == 2:
        return roc_auc_score(y, chances[:, 1])
    return roc_auc_score(y, chances, multi_class="ovr")


def best_score(columns, X, X_test, y, y_test):
    if not len(columns):
        return 0.5 if is_classes(y) else 0.0
    X, X_test = (plain(each.loc[:, X.columns.isin(columns)]) for each in (X, X_test))
    return max(score(model.fit(X, y), X_test, y_test) for model in (booster(y), linear(y)))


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
