"""Seeds: one `random_state` fixes everything, and global generators are left alone."""

from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np

from shortlist.learners.estimators import cloned
from shortlist.resampling.fitting import is_ours

SEED_RANGE = 2**31 - 1


def as_seed(random_state: Any) -> int:
    """A whole number from a seed, a generator, which is not advanced, or None, for a new one."""
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(deepcopy(random_state).randint(SEED_RANGE))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(deepcopy(random_state)).integers(SEED_RANGE))
    raise ValueError(
        f"random_state={random_state!r} must be a whole number of at least 0, or None."
    )


def seeded(estimator: Any, *seed: int, is_member: bool = False) -> Any:
    """A clone in which every `random_state` of None, at any depth, has a seed.

    Our own estimators have a seed by default, so each member of a resampling gets a new one.
    """
    estimator = cloned(estimator)
    rng, params = np.random.default_rng(seed), estimator.get_params()
    for name, value in params.items():
        owner, _, own_name = name.rpartition("__")
        if own_name == "random_state" and value is None:
            estimator.set_params(**{name: int(rng.integers(SEED_RANGE))})
        elif own_name == "random_state" and is_member and is_ours(params.get(owner, estimator)):
            new = (as_seed(value) + int(rng.integers(SEED_RANGE))) % SEED_RANGE
            estimator.set_params(**{name: new})
        elif hasattr(value, "split") and getattr(value, "random_state", 0) is None:
            estimator.set_params(**{name: seeded_splitter(value, int(rng.integers(SEED_RANGE)))})
    return estimator


def seeded_splitter(splitter: Any, seed: int) -> Any:
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter = deepcopy(splitter)
        splitter.random_state = seed
    return splitter
