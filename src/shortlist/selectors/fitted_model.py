"""The model fitted on the chosen terms, under statsmodels' names and conventions."""

from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from shortlist._types import Array
from shortlist.data.checks import listed
from shortlist.data.design import Block, Derivation
from shortlist.data.encoding import Encoder, level_label
from shortlist.data.rows import Sample, finite_column
from shortlist.data.shapes import Shaped
from shortlist.data.table import Table, as_table
from shortlist.data.target import Target
from shortlist.display.summary import Grid, PValue
from shortlist.families import Family
from shortlist.models.effects import Effect
from shortlist.models.protocols import Estimates


@dataclass(frozen=True, repr=False)
class FittedModel:
    """A linear or generalised linear model.

    Results are Series by coefficient name; for the multinomial family they are frames with a
    column for each class but the first. An aliased column has NaN throughout. Tests and
    intervals take no account of how the terms were chosen.
    """

    estimates: Estimates
    encoding: Encoder
    target: Target
    feature_names: list[str]
    column_names: list[str]
    term_names: list[str]
    spreads: Array
    """The standard deviation of each encoded column in training."""
    nobs: int
    has_offset: bool
    derivation: Derivation | None
    effects: dict[str, Effect]
    """Of its curves and pairs, by name."""

    def __repr__(self) -> str:
        return f"<{self.family} model of {self.target.name!r}, {self.df_model} coefficients>"

    @property
    def family(self) -> str:
        return self._family.name

    @property
    def classes(self) -> list[Any] | None:
        """The classes in the order of `predict`. Of two, the second is the event."""
        return self.target.classes

    @property
    def names(self) -> list[str]:
        """The coefficients'. The intercept, or an ordinal model's cut points, come first."""
        return [*self._family.shown_leading()[0], *self.column_names]

    @property
    def params(self) -> Any:
        params, first = self.estimates.params, self._family.n_leading
        return self._labelled(np.vstack([self._mixes @ params[:first], params[first:]]))

    @property
    def bse(self) -> Any:
        covariance, q = self.estimates.covariance, self._family.n_equations
        mixes, first = np.kron(self._mixes, np.eye(q)), self._family.n_leading * q
        leading = np.vecdot(mixes @ covariance[:first, :first], mixes)
        return self._labelled(
            np.sqrt(np.append(leading, covariance.diagonal()[first:])).reshape(-1, q)
        )

    @property
    def theta(self) -> float:
        """Of a negative binomial model, whose variance is mean + mean² / theta."""
        if "theta" not in (figures := self._family.figures()):
            raise AttributeError(f"Only negative binomial models have theta, not {self.family}.")
        return figures["theta"]

    @property
    def tvalues(self) -> Any:
        return self.params / self.bse

    @property
    def pvalues(self) -> Any:
        """Two-sided, from the t distribution for least squares or groups, and else the normal."""
        return 2 * special.stdtr(self._df_test, -abs(self.tvalues))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Lower (column 0) and upper (column 1) limits of the 1 - alpha intervals."""
        margin = self.bse * -special.stdtrit(self._df_test, alpha / 2)
        limits = self.params - margin, self.params + margin
        return pd.DataFrame(dict(enumerate(map(_by_class_and_name, limits))))

    @property
    def cov_type(self) -> str:
        """It is "classical"; "robust" with weights, "clustered" with groups, "none" for a lasso."""
        return self.estimates.errors

    @property
    def is_firth(self) -> bool:
        """Whether the classes separate, so that the coefficients are Firth's."""
        return bool(self.estimates.separating)

    @property
    def df_model(self) -> int:
        return self.estimates.df

    @property
    def df_resid(self) -> int:
        return self.nobs - self._n_params

    @property
    def scale(self) -> float:
        """The error variance, or the dispersion of overdispersed counts, or 1."""
        return self.estimates.scale

    @property
    def deviance(self) -> float:
        """The residual sum of squares, for least squares."""
        return self.estimates.deviance

    @property
    def llf(self) -> float:
        return self._log_likelihood(self.deviance)

    @property
    def llnull(self) -> float:
        return self._log_likelihood(self.estimates.null_deviance)

    @property
    def aic(self) -> float:
        return -2 * self.llf + 2 * self._n_params

    @property
    def bic(self) -> float:
        return -2 * self.llf + log(self._family.sample_size(self.estimates.totals)) * self._n_params

    @property
    def rsquared(self) -> float:
        """The share of deviance explained: R², or McFadden's pseudo R² for classes."""
        return 1 - self.deviance / self.estimates.null_deviance

    @property
    def rsquared_adj(self) -> float:
        return (
            1
            - self._error_variance
            * (self.estimates.totals.n_rows - 1)
            / self.estimates.null_deviance
        )

    @property
    def fvalue(self) -> float:
        explained = np.float64(self.estimates.null_deviance - self.deviance)
        with np.errstate(divide="ignore"):
            return float(explained / (self.df_model or np.nan) / self._error_variance)

    @property
    def f_pvalue(self) -> float:
        return float(special.fdtrc(self.df_model, self._df_error, self.fvalue))

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The expected target, the event's probability, or one probability for each class.

        X has the training columns. A row with a gap that training did not fill gives NaN.
        """
        return self._family.predictions(self.linear_predictor(X, offset))

    def linear_predictor(self, X: Any, offset: Any = None) -> Array:
        """Equations by rows."""
        self._check_offset(offset)
        offsets = None if offset is None else finite_column(as_table(X), offset, "offset")
        params = np.nan_to_num(self.estimates.params)
        return self._family.predictor(params, self.encode(X), self._with_own_offset(X, offsets))

    def aligned(self, X: Any) -> Table:
        """X with the training columns in the training order."""
        table, names = as_table(X), self.feature_names
        if table.names == names:
            return table
        if table.labels is None and table.n_columns == len(names):
            return as_table(pd.DataFrame(table.take(), columns=names))
        position = {name: i for i, name in enumerate(table.names)}
        needed = self.derivation.reads if self.derivation else names
        if absent := [name for name in needed if name not in position]:
            raise ValueError(f"X lacks {listed(absent)}. Give rows with all the training columns.")
        if self.derivation:
            return table
        return as_table(table.take(np.array([position[name] for name in names])))

    def encode(self, X: Any) -> Array:
        """The model's own columns for these rows, in the order of `column_names`."""
        table = self.aligned(X)
        return self.encoding.encode(self.derivation.table(table) if self.derivation else table)

    def block_of(self, sample: Sample) -> Block:
        """These rows as the model sees them."""
        self._check_offset(sample.offset)
        table = self.aligned(sample.table)
        y = self.derivation.target(table, sample.y) if self.derivation else sample.y
        if (kind := getattr(y, "kind", None)) != self.target.kind:
            raise ValueError(
                f"The model was fitted {'without' if kind else 'with'} event= or trials=. Give "
                "the target as it was given then."
            )
        offset, parts = self._with_own_offset(table, sample.offset), getattr(y, "parts", None)
        return Block(self.encode(table), self.target.encode(y), sample.weights, offset, parts)

    def fitted_and_residuals(self, sample: Sample) -> tuple[Array, Array]:
        """Residuals are Pearson's outside least squares. Rows with gaps are left out."""
        if (family := self._family).has_column_for_each_class or family.is_coupled:
            raise ValueError(f"A {self.family} model has no single residual for a row.")
        block, eta = self.block_of(sample), self.linear_predictor(sample.table, sample.offset)
        fitted = family.predictions(eta)
        residuals = np.sign(block.y - fitted) * np.sqrt(
            family.squared_residuals(block.response, eta)
        )
        return fitted[np.isfinite(residuals)], residuals[np.isfinite(residuals)]

    @property
    def coefficient_labels(self) -> list[str]:
        """`names`, for each class in turn if the family is multinomial."""
        if not self._family.has_column_for_each_class:
            return self.names
        return [
            f"{level_label(c)}: {name}" for c in (self.classes or [])[1:] for name in self.names
        ]

    @property
    def is_estimated(self) -> Array:
        """For each of `column_names`, whether it is not aliased."""
        return ~np.isnan(self.estimates.params[self._family.n_leading :, 0])

    @property
    def plain_columns(self) -> list[int]:
        """Of `column_names`, those that mean something alone, being in no curve or pair."""
        if not isinstance(encoding := self.encoding, Shaped):
            return list(range(len(self.column_names)))
        parents = {parent for shape in encoding.shapes for parent in shape.parents}
        plain = [i for i, t in enumerate(encoding.terms) if isinstance(t, int) and t not in parents]
        return encoding.layout.gather(plain).tolist()

    def coefficient_grid(self) -> Grid:
        estimate, limits = _by_class_and_name(self.params), self.conf_int()
        columns = {
            "": self.coefficient_labels,
            "coef": estimate,
            "std err": _by_class_and_name(self.bse),
            "z" if np.isinf(self._df_test) else "t": _by_class_and_name(self.tvalues),
            "p-value": map(PValue, _by_class_and_name(self.pvalues)),
        }
        if ratio := self._family.ratio_name:
            with np.errstate(over="ignore"):
                columns[ratio], limits = np.exp(estimate), np.exp(limits)
            # Neither a cut point nor a part of a spline has a ratio.
            is_blank = np.tile(~self._has_ratio, self._family.n_equations)
            columns[ratio], limits = (
                columns[ratio].mask(is_blank),
                limits.mask(is_blank[:, None].repeat(2, 1)),
            )
        columns |= {"2.5%": limits[0], "97.5%": limits[1]}
        if self.cov_type == "none":
            columns = {name: columns[name] for name in columns if name in ("", "coef", ratio)}
        return Grid("Coefficients", list(columns), list(zip(*columns.values(), strict=True)))

    def fit_grid(self) -> Grid:
        figures: dict[str, float] = {"rows": self.nobs}
        is_maximum = self.cov_type != "none"
        if self._family.is_least_squares and not is_maximum:
            figures["R²"] = self.rsquared
        elif self._family.is_least_squares:
            figures |= {"R²": self.rsquared, "adjusted R²": self.rsquared_adj, "F": self.fvalue}
        else:
            figures |= self._own_figures()
        if self._family.has_likelihood and is_maximum:
            figures |= {"log-likelihood": self.llf, "AIC": self.aic, "BIC": self.bic}
        return Grid("Fit", list(figures), [list(figures.values())])

    def checks(self) -> list[str | Grid]:
        """Of the model's assumptions."""
        return []

    def tables(self) -> list[str | Grid]:
        return [self.description(), self.coefficient_grid(), self.fit_grid(), *self.checks()]

    def description(self) -> str:
        estimates = self.estimates
        sentences = [self._family.describe(self.scale if self.cov_type == "classical" else 1.0)]
        if self.cov_type == "clustered":
            sentences.append(f"Errors are clustered by {estimates.n_units:,} groups.")
        elif self.cov_type == "robust":
            worth = f"{estimates.totals.n_rows:,.0f}"
            sentences.append(f"Errors allow for the weights, which make the rows worth {worth}.")
        if self.is_firth:
            sentences.append("The outcomes separate, so the coefficients are Firth's.")
        return " ".join(sentences)

    @property
    def _family(self) -> Family:
        return self.estimates.family

    @property
    def _has_ratio(self) -> Array:
        leading = [name == "Intercept" for name in self._family.shown_leading()[0]]
        terms = self.encoding.terms if isinstance(self.encoding, Shaped) else self.term_names
        is_straight = [getattr(term, "spline", None) is None for term in terms]
        return np.append(leading, np.repeat(is_straight, self.encoding.layout.widths)).astype(bool)

    @property
    def _mixes(self) -> Array:
        return self._family.shown_leading()[1]

    def _own_figures(self) -> dict[str, float]:
        return {
            "deviance": self.deviance,
            "share explained": self.rsquared,
        } | self._family.figures()

    def _with_own_offset(self, X: Any, offset: Array | None) -> Array | None:
        own = self.derivation.offset(self.aligned(X)) if self.derivation else None
        return own if offset is None else offset if own is None else offset + own

    def _log_likelihood(self, deviance: float) -> float:
        deviance = max(deviance, self.estimates.least_deviance)
        return float(self._family.log_likelihood(deviance, self.estimates.totals))

    @property
    def _n_params(self) -> int:
        return self.df_model + self._family.n_intercepts

    @property
    def _df_test(self) -> float:
        if self.cov_type == "clustered":
            return self.estimates.n_units - 1
        return self.df_resid if self._family.has_t_tests else np.inf

    @property
    def _df_error(self) -> float:
        return self.estimates.totals.n_rows - self._n_params

    @property
    def _error_variance(self) -> float:
        if not self._family.is_least_squares:
            raise AttributeError(f"Only least squares has this figure, not {self.family} models.")
        return self.scale

    def _labelled(self, values: Array) -> Any:
        if self._family.has_column_for_each_class:
            return pd.DataFrame(values, self.names, (self.classes or [])[1:], copy=True)
        return pd.Series(values[:, 0], self.names, copy=True)

    def _check_offset(self, offset: Any) -> None:
        if self.has_offset != (offset is not None):
            need = "with an offset. Pass one" if self.has_offset else "with no offset. Pass none"
            raise ValueError(f"The model was fitted {need} as offset=.")


def _by_class_and_name(values: Any) -> pd.Series:
    # Without future_stack, pandas 2 drops what is NaN.
    return values if isinstance(values, pd.Series) else values.T.stack(future_stack=True)
