"""A table for each family, with what `fit` needs to be told of it."""

import numpy as np
import pandas as pd
from scipy.special import expit

FAMILIES = ("negative_binomial", "gamma", "tweedie", "ordinal", "cox", "trials")


def draw(rng, family, eta):
    """The target, and its other parts."""
    n, mean = len(eta), np.exp(eta)
    if family == "negative_binomial":
        return rng.poisson(mean * rng.gamma(2, 1.5, n)), {}
    if family == "gamma":
        return mean * rng.gamma(2, 50, n), {}
    if family == "tweedie":
        return np.sqrt(mean) * rng.gamma(rng.poisson(np.sqrt(mean)), 30), {}
    if family == "ordinal":
        return np.digitize(eta + rng.logistic(size=n), [-1, 0.3, 2]), {}
    if family == "trials":
        trials = rng.integers(1, 9, n)
        return rng.binomial(trials, expit(eta)) / trials, {"trials": trials}
    time, end = np.ceil(20 * rng.exponential(size=(2, n)) / [mean, np.full(n, 0.4)])
    return np.minimum(time, end), {"event": time <= end}


def table(family, seed=0, n=200, p=5):
    """Correlated columns, of which the first two and the category act."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2).add_prefix("v")
    X["kind"] = rng.choice(["a", "b", "c"], n)
    eta = 0.7 * X["v0"] - 0.5 * X["v1"] + 0.5 * (X["kind"] == "b")
    y, parts = draw(rng, family, eta.to_numpy())
    return X, pd.Series(y, name="y"), parts


def named(family):
    return "binomial" if family == "trials" else family


def follow_up(seed=0, n=120):
    """With ties, late entry, strata, weights and groups."""
    X, y, parts = table("cox", seed, n, 2)
    rng = np.random.default_rng([seed, 1])
    entry = np.floor(y * rng.random(n) * (rng.random(n) < 0.5))
    others = {
        "site": rng.choice(["x", "y"], n),
        "w": rng.integers(1, 4, n) / 2,
        "g": np.arange(n) // 4,
    }
    return X.assign(start=entry, stop=y, died=parts["event"].astype(int), **others)
