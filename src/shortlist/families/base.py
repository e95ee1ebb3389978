"""What a family must tell of itself. A subclass with a `name` is known by that name at once."""

from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Block
from shortlist.data.target import Target
from shortlist.families.expansion import Expansion, by_rows

FAMILIES: dict[str, type["Family"]] = {}


@dataclass(frozen=True)
class Totals:
    """Sums over the rows that do not depend on the fit."""

    n_rows: float
    """As many as the rows are worth, which their weights may make a fraction."""
    weight: float
    log_weights: float
    sums: Array
    """The weighted sums of `Family.row_constants`."""


class Family:
    """A kind of target, with its likelihood. An instance belongs to one target.

    `eta` is the linear predictor, equations by rows. `y` is the quantity, the class's position,
    or rows by parts. `params` are the intercept, then `extra`, then the columns' coefficients.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    """As it starts a sentence: "Poisson" model."""
    is_named_for_someone: ClassVar[bool] = False
    task: ClassVar[str] = "regression"
    kind: ClassVar[str | None] = None
    """That of the `Outcomes` that it takes, if it takes any."""
    ratio_name: ClassVar[str | None] = None
    """What the exponential of a coefficient is called, if it means something."""
    takes_offset: ClassVar[bool] = False
    is_least_squares: ClassVar[bool] = False
    """Whether cross-products alone give every fit."""
    has_dispersion: ClassVar[bool] = False
    """Whether `dispersion` can be other than 1."""
    has_t_tests: ClassVar[bool] = False
    has_column_for_each_class: ClassVar[bool] = False
    """Whether results are frames, with a column for each class but the first."""
    fused_loss: ClassVar[str | None] = None
    """The loss of `shortlist.kernels.newton` that stands in for `derivatives`, if there is one."""
    has_bounds: ClassVar[bool] = False
    """Whether `divergence_factor` holds. Without bounds every candidate is fitted."""
    has_log_link: ClassVar[bool] = False
    has_likelihood: ClassVar[bool] = True
    is_row_separable: ClassVar[bool] = True
    """Whether the loss adds across blocks of rows."""
    is_coupled: ClassVar[bool] = False
    """Whether only `expand` knows the whole curvature, and `derivatives` does not."""

    default_scoring: str = "r2"
    n_intercepts: int = 1
    """Parameters of the model with no columns, as AIC counts them."""
    n_equations: int = 1
    """Coefficients for each column."""
    extra: Array = np.empty(0)
    """The values of its own parameters, such as cut points."""
    is_expected: bool = False
    """Whether `expand` gives the expected curvature and holds `extra` still, as errors need."""

    def __init_subclass__(cls, is_listed: bool = True) -> None:
        if is_listed and "name" in vars(cls):
            FAMILIES[cls.name] = cls

    def __init__(self, target: Target) -> None:
        self.target = target

    @classmethod
    def of(cls, target: Target, power: float | None) -> "Family":
        if power is not None:
            raise ValueError(f"power= is for family='tweedie', not {cls.name}. Leave it out.")
        return cls(target)

    @classmethod
    def is_default_for(cls, target: Target) -> bool:
        """Whether family="auto" means this one."""
        return False

    @property
    def noun(self) -> str:
        """`title` inside a sentence."""
        return self.title if self.is_named_for_someone else self.title[0].lower() + self.title[1:]

    @property
    def n_leading(self) -> int:
        """Rows of `params` before the columns'."""
        return 1 + len(self.extra)

    def but(self, **changes: Any) -> Self:
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def at(self, params: Array) -> Self:
        """With the `extra` of this fit."""
        return self.but(extra=params[1 : self.n_leading, 0]) if len(self.extra) else self

    def predictor(self, params: Array, X: Array, offset: Array | None) -> Array:
        eta = (X @ params[self.n_leading :] + params[0]).T
        return eta if offset is None else eta + offset

    def started(self, totals: Totals) -> Self:
        """With a first guess of `extra`."""
        return self

    def warm_start(self, changes: Array) -> Array:
        """Of a neighbouring fit's changes to `extra`, what is safe to start from."""
        return changes

    def arranged(self, block: Block) -> tuple[Self, Array | slice]:
        """Ready to `expand` on these rows, once they are in the order that it gives."""
        return self, slice(None)

    def comparable(self, block: Block) -> Array | None:
        """X less what the likelihood cannot see, where that is more than a constant."""
        return None

    def shown_leading(self) -> tuple[list[str], Array]:
        """The coefficients that come before the columns', as mixes of the leading `params`."""
        return ["Intercept"], np.eye(1, self.n_leading)

    def figures(self) -> dict[str, float]:
        """Its own parameters that are no coefficients, by name."""
        return {}

    def check_range(self, lowest: float, highest: float) -> None:
        """Refuse values of the target that cannot occur."""

    def mean(self, eta: Array) -> Array:
        """In the shape of `eta`."""
        raise NotImplementedError

    def link(self, mean: Array) -> Array:
        raise NotImplementedError

    def variance(self, mean: Array) -> Array:
        """Up to the dispersion."""
        raise NotImplementedError

    def deviances(self, y: Array, eta: Array) -> Array:
        """One a row: twice the log-likelihood that a perfect fit would gain."""
        raise NotImplementedError

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """Of half the deviances in eta: the slopes, and the expected curvatures.

        The slopes have the shape of `eta`. The curvatures are equations by equations by rows.
        """
        raise NotImplementedError

    def expand(self, y: Array, eta: Array, weights: Array, floor: float) -> Expansion:
        """For one equation. An outcome whose weighted chance is under `floor` is impossible."""
        slopes, curvatures = self.derivatives(y, eta)
        return by_rows(
            lambda: weights @ self.deviances(y, eta) / 2,
            slopes[0],
            curvatures[0, 0],
            weights,
            floor,
        )

    def weighted_derivatives(self, block: Block, eta: Array) -> tuple[Array, Array]:
        slopes, curvatures = self.derivatives(block.response, eta)
        if block.weights is None:
            return slopes, curvatures
        return slopes * block.weights, curvatures * block.weights

    def stepped(self, step: Array) -> Self:
        """With this step added to `extra`, or as much of it as is safe."""
        return self.but(extra=self.extra + step)

    def row_losses(self, block: Block, eta: Array) -> Array:
        """Each row's weighted part of a loss that can be compared between fits.

        To be `arranged` on these rows beforehand may save time.
        """
        losses = self.held_out_deviances(block.response, eta) / 2
        return losses if block.weights is None else losses * block.weights

    def reaches(self, reach: Array) -> Array:
        """The largest share by which a unit of each parameter changes a mean.

        It is given the largest absolute value of each one's column.
        """
        return reach

    def divergence_factor(self, change: Array) -> Array:
        """For `shortlist.models.glm_bounds`, where no mean changes by more than this share.

        Twice the divergence between two sets of means is at most this many times their
        chi-squared distance. This one is for chances and counts under their canonical links.
        """
        return 1 + np.minimum(change, 1) * (1 + 2 * np.minimum(change, 1)) / 3

    def curvature_roots(self, y: Array, eta: Array, least: Array) -> Array:
        """Vectors whose outer products add up to each row's curvature: ways by equations by rows.

        An outcome whose chance is under `least` counts as impossible.
        """
        return np.sqrt(self.derivatives(y, eta)[1]) * (self.misses(y, eta)[0] >= least)

    def misses(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """For each way in which a row can be wrong: its chance, and the way for eta to lower it.

        The shapes are ways by rows, and ways by equations by rows.
        """
        slopes, curvatures = self.derivatives(y, eta)
        return (np.abs(slopes) + curvatures[0]) / 2, -np.sign(slopes)[None]

    def saturated(self, y: Array) -> Array:
        """Each row's log-likelihood in a perfect fit, or the part of it that no fit changes."""
        return np.zeros(len(y))

    def row_constants(self, y: Array, offset: Array) -> Array:
        """What `Totals.sums` adds up. The first is `saturated`."""
        return np.array([self.saturated(y), y, offset])

    def sums(self, block: Block) -> Array:
        """`Totals.sums` of some rows."""
        weights = np.ones(len(block.y)) if block.weights is None else block.weights
        offset = np.zeros(len(block.y)) if block.offset is None else block.offset
        return self.row_constants(block.response, offset) @ weights

    def null_fit(self, totals: Totals) -> tuple[Array, float | None]:
        """The intercepts and the deviance with no columns; or a start for them, and None."""
        y, offset = totals.sums[1:3] / totals.weight
        return self.link(np.array([y])) - offset, None

    def n_events(self, totals: Totals) -> float:
        """How often the rarest outcome occurs, where that limits what can be tested."""
        return np.inf

    def sample_size(self, totals: Totals) -> float:
        """The n of BIC."""
        return totals.n_rows

    def least_loss(self, totals: Totals) -> float:
        """The loss of a perfect fit, where the loss is not half the deviance."""
        return 0.0

    def log_likelihood(self, deviance: float, totals: Totals) -> float:
        return totals.sums.item(0) - deviance / 2

    def deviance_at(self, log_likelihood: Array, totals: Totals) -> Array:
        """The inverse of `log_likelihood`, never too low. A family's own must take arrays."""
        if type(self).log_likelihood is Family.log_likelihood:
            return 2 * (totals.sums[0] - log_likelihood)
        likelihood: Any = self.log_likelihood
        low, high = np.full((2, *log_likelihood.shape), 300.0)
        low *= -1
        for _ in range(50):
            middle = (low + high) / 2
            is_low = likelihood(np.exp(middle), totals) >= log_likelihood
            low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
        return np.exp(high)

    def squared_residuals(self, y: Array, eta: Array) -> Array:
        """Pearson's."""
        mean = self.mean(eta)[0]
        return (y - mean) ** 2 / (self.variance(mean) + 1e-300)

    def held_out_deviances(self, y: Array, eta: Array) -> Array:
        """Deviances that can be compared between fits."""
        return self.deviances(y, eta)

    def average(self, y: Array, weights: Array) -> float:
        """The best constant prediction."""
        return float(weights @ y / weights.sum())

    def dispersion(self, pearson: float, df_residual: float) -> float:
        """What tests and errors are scaled by, given Pearson's statistic."""
        return pearson / df_residual if self.has_dispersion else 1.0

    def predictions(self, eta: Array) -> Array:
        """What `model_.predict` gives."""
        return self.mean(eta)[0]

    def describe(self, scale: float) -> str:
        scaled = f"; tests are scaled by its dispersion, {scale:.3g}" * (scale != 1)
        return f"{self.title} model of {self.target.name}{scaled}."

    def in_statsmodels(
        self, y: Any, X: Any, weights: Array | None, offset: Array | None, scale: float,
        **errors: Any,
    ) -> Any:  # fmt: skip
        """statsmodels' result. `scale` is our fit's dispersion, and `errors` go to its `fit`."""
        import statsmodels.api as sm

        model = sm.GLM(y, X, self.statsmodels_family(sm), offset=offset, var_weights=weights)
        wrapper = model.fit(**errors)
        result = wrapper._results
        if scale != 1 and result.scale == 1 and not errors:
            # With scale="X2", statsmodels would also divide the log-likelihood by the dispersion.
            dispersion = result.pearson_chi2 / result.df_resid
            result.cov_params_default = dispersion * result.normalized_cov_params
            result.cov_type = "quasi-likelihood"
        return wrapper

    def statsmodels_family(self, sm: Any) -> Any:
        """`sm` is `statsmodels.api`."""
        raise NotImplementedError(f"statsmodels has no {self.name} family.")
