"""How often `assess` confirms noise, and how often it confirms a real effect beside that noise.

Each design gives X, a signal on the scale of the linear predictor, and keywords for `assess`. The
column "real" has the effect, unless `strength` is 0, and the columns "noise..." have none.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from scipy.signal import lfilter
from sklearn.model_selection import TimeSeriesSplit

from shortlist import StepwiseSelector, assess

N_ROWS, N_NOISE = 900, 8
FAMILIES = ("gaussian", "binomial", "multinomial", "poisson")
FURTHER = ("cox", "negative_binomial", "gamma", "tweedie", "ordinal", "trials")
EVERY = FAMILIES + FURTHER


def table(real, noise):
    return pd.DataFrame(noise).add_prefix("noise").assign(real=real)


def plain(rng, strength, n=N_ROWS):
    X = table(rng.normal(size=n), rng.normal(size=(n, N_NOISE)))
    return X, strength * X["real"].to_numpy() / 2, {}


def many_levels(rng, strength):
    """The effect is a category's too, so that noise is also tested beside one."""
    X, codes = plain(rng, 0)[0], rng.integers(0, 280, N_ROWS)
    X["real"] = np.char.add("level ", codes.astype(str))
    return X, 1.5 * strength * rng.normal(size=280)[codes], {}


def number_beside_many_levels(rng, strength):
    X, signal, _ = plain(rng, strength)
    return (
        X.assign(noise0=np.char.add("level ", rng.integers(0, 280, N_ROWS).astype(str))),
        signal,
        {},
    )


def groups(rng, strength):
    """Half of the noise is constant within a group, and so is half of the real column's spread."""
    codes = np.arange(N_ROWS) // 15
    noise = rng.normal(size=(N_ROWS, N_NOISE))
    noise[:, ::2] = rng.normal(size=(60, N_NOISE // 2))[codes]
    real = (rng.normal(size=60)[codes] + rng.normal(size=N_ROWS)) / 2**0.5
    return table(real, noise), strength * real + rng.normal(size=60)[codes], {"groups": codes}


def groups_not_given(rng, strength):
    return *groups(rng, strength)[:2], {}


def few_stores(rng, strength):
    """The noise describes 15 stores, and nobody says so."""
    codes, real = rng.integers(0, 15, N_ROWS), rng.normal(size=N_ROWS)
    X = table(real, rng.normal(size=(15, N_NOISE))[codes])
    return X, strength * real / 2 + rng.normal(size=15)[codes], {}


def panel(rng, strength):
    """30 firms in 30 years, and nobody says so. Half of the noise describes each."""
    firms, years = np.divmod(np.arange(N_ROWS), 30)
    by_firm, by_year = rng.normal(size=(2, 30, N_NOISE // 2 + 1))
    X = table(rng.normal(size=N_ROWS), np.hstack([by_firm[firms, 1:], by_year[years, 1:]]))
    return X, strength * X["real"].to_numpy() + by_firm[firms, 0] + by_year[years, 0], {}


def survey_weights(rng, strength):
    return *plain(rng, strength)[:2], {"sample_weight": 800 * rng.lognormal(0, 0.5, N_ROWS)}


def class_weights(rng, strength):
    X, signal, _ = plain(rng, 1.5 * strength)
    return X, signal - 2.5, {"sample_weight": lambda y: 1 / np.bincount(y)[y]}


def series(rng, memory):
    values = lfilter([1], [1, -memory], rng.normal(size=(N_ROWS + 100, N_NOISE + 2)), axis=0)[100:]
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    return table(values[:, 0], values[:, 2:]), values[:, 1]


def autocorrelated(rng, strength):
    X, errors = series(rng, 0.9)
    return X, strength * X["real"].to_numpy() + errors, {"time": np.arange(N_ROWS)}


def random_walks(rng, strength):
    X, errors = series(rng, 1)
    return X, strength * X["real"].to_numpy() + errors, {"cv": TimeSeriesSplit(5)}


def faint_trend(rng, strength):
    """Every column and the target drift a little along the rows, and nobody says so."""
    trend = np.arange(N_ROWS) / N_ROWS * 2
    values = np.outer(trend, rng.normal(size=N_NOISE + 1)) + rng.normal(size=(N_ROWS, N_NOISE + 1))
    return table(values[:, 0], values[:, 1:]), strength * values[:, 0] / 2 + trend, {}


def seasons(rng, strength):
    time = np.arange(N_ROWS)
    waves = np.sin(time[:, None] * 2 * np.pi / 12 + rng.uniform(0, 2 * np.pi, N_NOISE + 2))
    values = waves[:, 1:] + rng.normal(size=(N_ROWS, N_NOISE + 1))
    X = table(values[:, 0], values[:, 1:])
    return X, strength * X["real"].to_numpy() / 2 + waves[:, 0], {"time": time}


def skewed_spread(rng, strength):
    """The errors' variance grows with the first noise column, and their mean does not."""
    X, signal, _ = plain(rng, strength)
    X["noise0"] = rng.lognormal(0, 1, N_ROWS)
    return X, signal, {"spread": X["noise0"].to_numpy() / 2}


def rare_events(rng, strength):
    X, signal, _ = plain(rng, 2.5 * strength)
    X["noise0"], X["noise1"] = rng.random(N_ROWS) < 0.05, rng.choice(list("abcdefgh"), N_ROWS)
    return X, signal - 3.5, {}


def overdispersed(rng, strength):
    X, signal, _ = plain(rng, strength)
    return X, signal + 1 + np.log(rng.gamma(0.5, 2, N_ROWS)), {}


def heavy_tails(rng, strength):
    X = table(rng.normal(size=N_ROWS), rng.standard_t(1.5, (N_ROWS, N_NOISE)))
    return X, strength * X["real"].to_numpy(), {"tails": 2}


def copied_rows(rng, strength):
    return *plain(rng, 2 * strength, N_ROWS // 5)[:2], {"copies": 5}


DESIGNS = {
    "Independent rows": (plain, ("gaussian",)),
    "A category of 280 levels": (number_beside_many_levels, EVERY),
    "The same, with the effect in the category": (many_levels, ("gaussian",)),
    "60 groups of 15 rows": (groups, EVERY),
    "The same, without `groups=`": (groups_not_given, ("gaussian",)),
    "Columns of 15 stores, without `groups=`": (few_stores, ("gaussian",)),
    "A panel, without `groups=` or `time=`": (panel, ("gaussian",)),
    "Survey weights of about 800": (survey_weights, EVERY),
    "Class weights": (class_weights, ("binomial",)),
    "Autocorrelation of 0.9": (autocorrelated, ("gaussian", "binomial", "poisson")),
    "Random walks": (random_walks, EVERY),
    "A faint shared trend, without `time=`": (faint_trend, ("gaussian", "binomial")),
    "A shared season": (seasons, ("gaussian",)),
    "Variance that grows with a skewed column": (
        skewed_spread,
        ("gaussian", "poisson", "negative_binomial", "gamma", "tweedie"),
    ),
    "Rare events": (rare_events, ("binomial", "poisson", "cox")),
    "Overdispersed counts": (overdispersed, ("poisson", "negative_binomial", "trials")),
    "Heavy tails": (heavy_tails, EVERY),
    "Each row five times": (copied_rows, ("gaussian",)),
}


def target(rng, family, signal, spread=1.0, tails=None):
    """The target, and its other parts."""
    n = len(signal)
    if family == "gaussian":
        return signal + spread * (rng.standard_t(tails, n) if tails else rng.normal(size=n)), {}
    if family in ("binomial", "multinomial", "ordinal"):
        cuts = [0] if family == "binomial" else [-0.7, 0.7]
        return np.digitize(signal + rng.logistic(size=n), cuts), {}
    if family == "trials":
        trials = rng.integers(1, 11, n)
        return rng.binomial(trials, special.expit(signal)) / trials, {"trials": trials}
    if family == "cox":
        time, end = rng.exponential(np.exp(-signal)), rng.exponential(2, n)
        return np.minimum(time, end), {"event": time < end}
    # A factor whose mean is 1 spreads the values and leaves their mean alone.
    mean = np.exp(signal) * (1 if np.isscalar(spread) else rng.gamma(1 / spread, spread))
    if family == "tweedie":
        return rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean)), {}
    mean = mean if family == "poisson" else mean * rng.gamma(2, 0.5, n)
    return mean + 1e-12 if family == "gamma" else rng.poisson(mean), {}


def confirmed(design, family, strength, seed, **settings):
    """Whether any noise was confirmed, and whether the real column was."""
    rng = np.random.default_rng([seed, int(strength)])
    X, signal, options = DESIGNS[design][0](rng, strength)
    y, parts = target(rng, family, signal, options.pop("spread", 1.0), options.pop("tails", None))
    rows = (
        rng.permutation(np.tile(np.arange(len(y)), options.pop("copies")))
        if "copies" in options
        else slice(None)
    )
    if callable(options.get("sample_weight")):
        options["sample_weight"] = options["sample_weight"](y)
    # The score plays no part here, and this one exists for a fold of any classes.
    scoring = "accuracy" if family in ("binomial", "multinomial") else None
    with warnings.catch_warnings(action="ignore"):
        selector = StepwiseSelector(family="binomial" if family == "trials" else family)
        options = {"cv": 2, "scoring": scoring} | options | settings | parts
        known = {
            role: options[role] for role in options.keys() & {"groups", "sample_weight", *parts}
        }
        # Only a pick can be confirmed, and on noise there mostly is none.
        if not selector.fit(X.iloc[rows], y[rows], **known).selected_features_:
            return False, False
        result = assess(selector, X.iloc[rows], y[rows], **options)
    names = {name for name in result.selected if result.verdict(name) == "confirmed"}
    return bool(names - ({"real"} if strength else set())), "real" in names


def rates(design, family, seeds):
    """Noise alone, noise beside the effect, and the effect. Among walks none is to be found."""
    with Parallel(-1) as parallel:
        runs = [
            np.mean(parallel(delayed(confirmed)(design, family, s, seed) for seed in seeds), axis=0)
            for s in ((0,) if design == "Random walks" else (0, 1))
        ]
    shares = [runs[0][0], *(share for run in runs[1:] for share in run)]
    return " / ".join(f"{100 * share:g}%" for share in np.round(shares, 3))


if __name__ == "__main__":
    # The tests' constants were set on other seeds, those under 100.
    first, count = map(int, sys.argv[1:3]) if len(sys.argv) > 1 else (1000, 200)
    cell, wanted = partial(rates, seeds=range(first, first + count)), sys.argv[3:] or EVERY
    print(f"| design | {' | '.join(wanted)} |\n|---|{'---|' * len(wanted)}")
    for design, (_, families) in DESIGNS.items():
        cells = [cell(design, family) if family in families else "" for family in wanted]
        if any(cells):
            print(f"| {design} | {' | '.join(cells)} |", flush=True)
