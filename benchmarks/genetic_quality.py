"""AGA beside sklearn-genetic-opt, and beside random search with as many evaluations."""

import random
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import scale
from sklearn_genetic import GAFeatureSelectionCV

from shortlist import AGA

from . import tables
from .report import print_frame

TABLES = ["breast cancer", "german credit", "heart disease", "bank", "colon"]


def by_f1(folds, **options):
    return AGA(LogisticRegression(), metric="f1", cv=folds, **options)


def fitness(X, y, folds, mask):
    options = {"m": 2, "max_generations": 0, "include": range(mask.sum())}
    return by_f1(folds, **options).fit(X[:, mask], y).score_


def contenders(X, y, seed):
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    ours = by_f1(folds, random_state=seed).fit(X, y)
    # A first generation of that size is a random search.
    blind = by_f1(folds, m=ours.n_evaluations_, max_generations=0, random_state=seed)
    # 25 of the peer's generations already allow it more evaluations than AGA uses.
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 - the peer draws from the global generator
    peer = GAFeatureSelectionCV(
        LogisticRegression(), cv=folds, scoring="f1", generations=25, verbose=False
    )
    masks = {"AGA": ours.support_, "random search": blind.fit(X, y).support_}
    masks["sklearn-genetic-opt"] = np.asarray(peer.fit(X, y).support_, dtype=bool)
    return {name: (mask, fitness(X, y, folds, mask)) for name, mask in masks.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    records = []
    for table, X, y in tables.load(TABLES):
        X, y = scale(tables.one_hot(X)[0]), y.to_numpy()
        for seed in range(3):
            X_train, X_test, y_train, y_test = train_test_split(
                X, y, test_size=0.3, stratify=y, random_state=seed
            )
            for name, (mask, fit) in contenders(X_train, y_train, seed).items():
                model = LogisticRegression().fit(X_train[:, mask], y_train)
                held_out = f1_score(y_test, model.predict(X_test[:, mask]))
                records.append((table, name, held_out, fit, mask.sum()))
    results = pd.DataFrame(records, columns=["table", "search", "held-out F1", "fitness", "size"])
    for figure in results.columns[2:]:
        means = results.pivot_table(figure, "table", "search", sort=False)
        means.loc["mean"] = means.mean()
        print_frame(figure, means, 1 if figure == "size" else 3)
