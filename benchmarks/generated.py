"""Tables with a known answer."""

import numpy as np


def planted(n, p, k, *, correlation=0.5, noise=1.0, seed=0):
    """Columns correlated with their neighbours; k of them, evenly spaced, add up to y."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(p, n))
    for j in range(1, p):
        X[j] = correlation * X[j - 1] + np.sqrt(1 - correlation**2) * X[j]
    signal = X[:: p // k][:k].sum(axis=0)
    return np.ascontiguousarray(X.T), signal + noise * rng.normal(size=n)


def planted_classes(n, p, k, *, seed=0):
    X, signal = planted(n, p, k, noise=0, seed=seed)
    return X, (signal / 2 + np.random.default_rng(seed + 1).logistic(size=n) > 0).astype(int)
