"""Real tables with a shuffled copy of each column as noise, and tables with planted effects."""

from functools import partial

import numpy as np
import pandas as pd

from .tables import TABLES, from_folder, from_r

NOISE = "noise:"
MORE = {
    "hotel rates": (
        partial(from_r, "modeldata", "hotel_rates"),
        "avg_price_per_room",
        ["arrival_date"],
    ),
    "deliveries": (partial(from_r, "modeldata", "deliveries"), "time_to_delivery", []),
    "leaves": (partial(from_r, "modeldata", "leaf_id_flavia"), "species", []),
    "lending club": (partial(from_r, "modeldata", "lending_club"), "Class", []),
    "diamonds": (partial(from_r, "ggplot2", "diamonds"), "price", []),
    "email": (partial(from_r, "openintro", "email"), "spam", ["time"]),
    "lymphoma": (partial(from_folder, "lymphoma.csv"), "class", []),
    "meats": (partial(from_r, "modeldata", "meats"), "fat", ["water", "protein"]),
    "chemical yield": (partial(from_r, "modeldata", "chem_proc_yield"), "yield", []),
    "liver injury": (partial(from_r, "modeldata", "hepatic_injury_qsar"), "class", []),
    "tissues": (partial(from_r, "dslabs", "tissue_gene_expression"), "y", []),
    "Alzheimer's": (partial(from_r, "modeldata", "ad_data"), "Class", []),
    "cells": (partial(from_r, "modeldata", "cells"), "class", ["case"]),
    "concrete": (partial(from_r, "modeldata", "concrete"), "compressive_strength", []),
    "attrition": (partial(from_r, "modeldata", "attrition"), "Attrition", []),
}


def real(name, rng):
    read, target, others = (TABLES | MORE)[name]
    X = read().dropna(subset=target).drop(columns=others).reset_index(drop=True)
    y = X.pop(target)
    if pd.api.types.is_numeric_dtype(y) and y.nunique() > 10:
        y = np.log(y) if name in ("ames", "diamonds", "hitters") else y.astype(float)
    else:
        y = pd.Series(pd.factorize(y, sort=True)[0])
    if name == "madelon":
        # All but its 20 known columns are noise already.
        return X.rename(columns={c: NOISE + c for c in X.columns.delete(MADELON)}), y
    shuffled = {NOISE + c: X[c].to_numpy()[rng.permutation(len(X))] for c in X}
    return pd.concat([X, pd.DataFrame(shuffled)], axis=1), y


MADELON = [28, 48, 64, 105, 128, 153, 241, 281, 318, 336, 338, 378, 433, 442, 451, 453, 455, 472]
MADELON += [475, 493]


def _frame(rng, n, n_real, n_noise):
    names = [f"x{i}" for i in range(n_real)] + [f"{NOISE}{i}" for i in range(n_noise)]
    values = rng.normal(size=(n, len(names)))
    return pd.DataFrame(values, columns=names), values.T


def curves(n, rng):
    X, x = _frame(rng, n, 5, 95)
    signal = np.sin(2 * x[0]) + np.abs(x[1]) + (x[2] > 0.5) + x[3] / 2 + 2 * np.exp(-(x[4] ** 2))
    return X, pd.Series(signal + rng.normal(size=n))


def lines(n, rng):
    X, x = _frame(rng, n, 6, 44)
    return X, pd.Series(np.linspace(1, 0.3, 6) @ x[:6] + rng.normal(size=n))


def pairs(n, rng):
    X, x = _frame(rng, n, 5, 195)
    signal = 1.5 * np.sign(x[0] * x[1]) + x[2] * x[3] + x[4]
    return X, pd.Series((signal + rng.logistic(size=n) > 0).astype(int))


def categories(n, rng):
    X, x = _frame(rng, n, 2, 30)
    codes = {"town": 300, "kind": 8, f"{NOISE}street": 1000, f"{NOISE}shop": 25}
    codes = {name: rng.integers(count, size=n) for name, count in codes.items()}
    signal = x[0] + np.abs(x[1]) + rng.normal(size=300)[codes["town"]] / 2 + (codes["kind"] % 3) / 2
    X = X.assign(**{name: np.char.add("level ", own.astype(str)) for name, own in codes.items()})
    return X, pd.Series(signal + rng.normal(size=n))


PLANTED = {
    "curves, 400 rows": partial(curves, 400),
    "curves, 3,000 rows": partial(curves, 3000),
    "lines, 300 rows": partial(lines, 300),
    "pairs, 3,000 rows": partial(pairs, 3000),
    "pairs, 1,000 rows": partial(pairs, 1000),
    "categories, 6,000 rows": partial(categories, 6000),
}


def noisy(name, seed):
    """Text is categorical, as LightGBM needs it."""
    rng = np.random.default_rng(seed)
    X, y = PLANTED[name](rng) if name in PLANTED else real(name, rng)
    text = X.select_dtypes(exclude=["number", "bool"]).columns
    return X.astype(dict.fromkeys(text, "category")), y
