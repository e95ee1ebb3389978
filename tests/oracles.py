"""Random problems, and slow, plain answers to them that share no code with the package."""

import warnings
from dataclasses import dataclass
from math import comb, log

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats


def random_table(seed, n=120, p=6, family="gaussian", categories=True, collinear=False):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n, p)) + 0.8 * rng.normal(size=(n, 1))
    X = pd.DataFrame(numbers * rng.uniform(0.1, 10, p) + rng.normal(0, 20, p)).add_prefix("v")
    signal = numbers[:, :4] @ rng.choice([-0.6, -0.25, 0.3, 0.7], 4)
    if categories:
        X["shade"] = rng.choice(["red", "green", "blue", "grey"], n)
        X["size"] = rng.choice(["small", "large"], n)
        signal += 0.7 * (X["shade"] == "red").to_numpy()
    if collinear:
        X["sum"] = X["v0"] + 2 * X["v1"]
        X["copy"] = X["v2"]
        if categories:
            X["tone"] = np.where(X["shade"] == "red", "hot", rng.choice(["cool", "cold"], n))
    if family == "gaussian":
        return X, signal + rng.normal(size=n)
    if family == "poisson":
        return X, rng.poisson(np.exp(1 + signal / 3))
    noisy = signal + rng.logistic(size=n)
    cuts = [0.5] if family == "binomial" else [0.33, 0.66]
    return X, np.digitize(noisy, np.quantile(noisy, cuts))


@dataclass
class Refit:
    """Fits any subset from nothing with statsmodels."""

    X: pd.DataFrame
    y: np.ndarray
    family: str = "gaussian"
    weights: np.ndarray | None = None

    def __post_init__(self):
        self.n = len(self.y)
        self.fits = {}
        self.blocks = {
            name: pd.get_dummies(self.X[[name]], drop_first=True).to_numpy(float) for name in self.X
        }

    def fit(self, names):
        key = frozenset(names)
        if key not in self.fits:
            self.fits[key] = self._fit(names)
        return self.fits[key]

    def _fit(self, names):
        exog = np.column_stack([np.ones(self.n), *(self.blocks[name] for name in names)])
        left, values, _ = np.linalg.svd(exog, full_matrices=False)
        exog = left[:, values > 1e-10 * values[0]] * np.sqrt(self.n)
        weights = np.ones(self.n) if self.weights is None else self.weights
        with warnings.catch_warnings(action="ignore"):
            if self.family == "gaussian":
                return sm.WLS(self.y, exog, weights).fit()
            if self.family == "multinomial":
                return sm.MNLogit(self.y, exog).fit(disp=False, tol=1e-12)
            family = sm.families.Binomial() if self.family == "binomial" else sm.families.Poisson()
            return sm.GLM(self.y, exog, family, var_weights=weights).fit(tol=1e-12)

    def n_params(self, names):
        return self.fit(names).params.size

    def p_value(self, smaller, larger):
        small, large = self.fit(smaller), self.fit(larger)
        df = self.n_params(larger) - self.n_params(smaller)
        if self.family == "gaussian":
            return large.compare_f_test(small)[1]
        return stats.chi2.sf(2 * (large.llf - small.llf), df)

    def criterion(self, name, names, n_forced=0):
        """Lower is better."""
        fit, k = self.fit(names), self.n_params(names)
        if name == "adj_r2":
            return fit.ssr / (self.n - k) / (self.fit([]).ssr / (self.n - 1)) - 1
        if name == "cp":
            return fit.ssr / self.fit(list(self.X)).scale - self.n + 2 * k
        value = -2 * fit.llf + k * (2 if name == "aic" else log(self.n))
        choices = comb(self.X.shape[1] - n_forced, len(names) - n_forced)
        return value + 2 * log(choices) * (name == "ebic")

    def moves(self, chosen, action):
        """Each (name, subset) one move away, redundant additions aside."""
        if action == "drop":
            return [(c, [other for other in chosen if other != c]) for c in self.X if c in chosen]
        grown = [(c, [*chosen, c]) for c in self.X if c not in chosen]
        limit = self.n * (2 if self.family == "multinomial" else 1)
        return [(c, s) for c, s in grown if self.n_params(chosen) < self.n_params(s) < limit]

    def redundant(self, chosen):
        drops = self.moves(chosen, "drop")
        return [(c, s) for c, s in drops if self.n_params(s) == self.n_params(chosen)]


def first_lowest(options, key):
    values = [key(option) for option in options]
    lowest = min(values)
    return next(o for o, v in zip(options, values, strict=True) if v <= lowest + 1e-8 * abs(lowest))


def stepwise_by_p_value(refit, direction, enter, leave):
    chosen, path = list(refit.X) if direction == "backward" else [], []
    while True:
        length = len(path)
        if direction != "backward" and (adds := refit.moves(chosen, "add")):
            name, subset = first_lowest(adds, lambda m, c=chosen: refit.p_value(c, m[1]))
            if (p := refit.p_value(chosen, subset)) < enter:
                path.append(("add", name, p))
                chosen = subset
        if direction != "forward" and (idle := refit.redundant(chosen)):
            name, chosen = idle[-1]
            path.append(("drop", name, np.nan))
        elif direction != "forward" and (drops := refit.moves(chosen, "drop")):
            name, subset = first_lowest(drops, lambda m, c=chosen: -refit.p_value(m[1], c))
            if (p := refit.p_value(subset, chosen)) > leave:
                path.append(("drop", name, p))
                chosen = subset
        if len(path) == length:
            return path


def stepwise_by_criterion(refit, direction, criterion, max_features=None):
    chosen, path = list(refit.X) if direction == "backward" else [], []
    actions = {"forward": ["add"], "backward": ["drop"], "both": ["drop", "add"]}[direction]
    while True:
        if "drop" in actions and (idle := refit.redundant(chosen)):
            action, (name, subset) = "drop", idle[-1]
        else:
            allowed = [a for a in actions if a == "drop" or len(chosen) != max_features]
            moves = [(None, None, chosen)]
            moves += [(a, *move) for a in allowed for move in refit.moves(chosen, a)]
            action, name, subset = first_lowest(moves, lambda m: refit.criterion(criterion, m[2]))
        if action is None:
            return path
        chosen = subset
        path.append((action, name, refit.criterion(criterion, chosen)))


def sandwich_p_value(y, others, tested, groups, family=None):
    """The score test, with each group's leverage from the whole hat matrix."""
    null = sm.GLM(y, sm.add_constant(others), family or sm.families.Gaussian()).fit(tol=1e-13)
    roots = np.sqrt(null.family.variance(null.mu))[:, None]
    hat = (exog := null.model.exog * roots) @ np.linalg.pinv(exog)
    own = tested * roots - hat @ (tested * roots)
    scores, kept = [], []
    for rows in (groups == group for group in np.unique(groups)):
        scores.append((y - null.mu)[rows] @ (own / roots)[rows])
        kept.append(
            1 - np.trace(own[rows].T @ hat[rows][:, rows] @ own[rows]) / (own[rows] ** 2).sum()
        )
    scores, k = np.array(scores), tested.shape[1]
    statistic = scores.sum(axis=0) @ np.linalg.solve(scores.T / kept @ scores, scores.sum(axis=0))
    return stats.beta.sf(statistic / len(scores), k / 2, (len(scores) - k) / 2)


def jackknife_p_value(y, others, tested, groups):
    """Least squares' t test of one column, with each group's score inflated by its leverage."""
    own = sm.OLS(tested, sm.add_constant(others)).fit().resid
    own /= np.linalg.norm(own)
    exog = sm.add_constant(np.column_stack([others, tested]))
    hat = exog @ np.linalg.pinv(exog)
    errors, by_group = y - hat @ y, own * (groups == np.unique(groups)[:, None])
    shares = (by_group**2).sum(axis=1)
    scores = by_group @ errors / (1 - np.diag(by_group @ hat @ by_group.T) / shares)
    t = own @ y / np.sqrt(max(scores @ scores, np.mean(errors**2)))
    return 2 * stats.t.sf(abs(t), min(1 / (shares @ shares), len(shares) - 1))
