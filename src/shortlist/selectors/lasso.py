"""The lasso, with whole categories."""

from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from shortlist._types import Array, ColumnSpec, OnStatus, Subset
from shortlist.data.checks import check_count, check_number, warn
from shortlist.data.design import Design
from shortlist.data.outcomes import target_parts
from shortlist.data.table import Table, needs_memory_error
from shortlist.display.progress import progress
from shortlist.display.summary import Grid, counted
from shortlist.families import Family, check_takes_offset, family_for
from shortlist.kernels.threads import serial_blas
from shortlist.models.protocols import Estimates
from shortlist.resampling.fitting import own_fit, wants_final_model
from shortlist.resampling.folds import make_folds
from shortlist.resampling.seeds import as_seed
from shortlist.selectors.abilities import Abilities, Caveat, Plot, same_names
from shortlist.selectors.base import capped
from shortlist.selectors.final_fit import model_with
from shortlist.selectors.model_based import RegressionSelector

if TYPE_CHECKING:
    from shortlist.search.lasso_path import LassoPath, Point
    from shortlist.solvers.lasso.table import LassoTable

N_ALPHAS = 100
NO_TESTS = Caveat(
    "The coefficients were chosen and shrunk on these rows, so they have no p-values."
)


class LassoSelector(RegressionSelector):
    """Shrink the coefficients until some are 0, by the penalty that cross-validates best.

    The objective is glmnet's. A category or a group is penalised as one, and so are all classes.

    Parameters
    ----------
    family, power, formula
        As in `StepwiseSelector`.
    l1_ratio : float
        The lasso's share of the penalty; the rest is a ridge's. It is glmnet's alpha.
    alphas : int or list of float, optional
        The penalties, glmnet's lambda; or how many, by default 100.
    relax : bool
        Also try blends with the unpenalised fit of the same terms.
    cv : int, splitter or list of splits
    one_standard_error : bool
        Take the smallest subset whose loss is within one standard error of the least.
    signs : dict, optional
        For some number columns, 1 or -1: the sign that the coefficient must have, if it is not 0.
    max_features : int, optional
        The path ends before it has more terms.
    random_state : int
        Seeds the folds.
    include, exclude, feature_groups, categorical, missing, positive_class, weight_kind, verbose
        The options that all selectors share; see `shortlist`. Included terms are not penalised.

    Attributes
    ----------
    alphas_ : ndarray
        From the largest. As in glmnet, a path of our own ends early once it gains next to nothing.
    alpha_, gamma_ : float
        The chosen penalty, and the lasso's share of the chosen blend.
    coef_path_ : ndarray
        Penalties by encoded columns, in the data's units and never relaxed. The multinomial family
        has a third axis, for each class but the first.
    path_columns_, spreads_
        The encoded columns' names and standard deviations.
    cv_results_ : dict of ndarray
        For each penalty and blend that was tried: "alpha", "gamma", "n_features", "mean_loss" and
        "std_error". The loss is the mean deviance.
    model_ : FittedModel
        It predicts by the chosen blend. Its errors and p-values are NaN.

    References
    ----------
    Friedman, Hastie and Tibshirani (2010), "Regularization Paths for Generalized Linear Models via
    Coordinate Descent". Hastie, Tibshirani and Tibshirani (2017), arXiv 1707.08692.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> LassoSelector().fit(X, y).selected_features_[:3]
    ['bmi', 's5', 'bp']
    """

    command_options: ClassVar = same_names("cv", "max_features", "formula", "l1_ratio", "signs")

    def __init__(
        self,
        family: str = "auto",
        l1_ratio: float = 1.0,
        alphas: Any = None,
        relax: bool = True,
        cv: Any = 10,
        one_standard_error: bool = True,
        signs: Mapping[Any, int] | None = None,
        max_features: int | None = None,
        formula: str | None = None,
        *,
        random_state: Any = 0,
        power: float | None = None,
        include: ColumnSpec = None,
        exclude: ColumnSpec = None,
        feature_groups: Mapping[str, ColumnSpec] | None = None,
        categorical: ColumnSpec = None,
        missing: str = "raise",
        positive_class: Any = None,
        weight_kind: str = "sampling",
        verbose: bool = False,
    ) -> None:
        self.family = family
        self.l1_ratio = l1_ratio
        self.alphas = alphas
        self.relax = relax
        self.cv = cv
        self.one_standard_error = one_standard_error
        self.signs = signs
        self.max_features = max_features
        self.formula = formula
        self.random_state = random_state
        self.power = power
        self.include = include
        self.exclude = exclude
        self.feature_groups = feature_groups
        self.categorical = categorical
        self.missing = missing
        self.positive_class = positive_class
        self.weight_kind = weight_kind
        self.verbose = verbose

    @own_fit
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
        groups: Any = None,
        *,
        event: Any = None,
        entry: Any = None,
        strata: Any = None,
        trials: Any = None,
    ) -> Self:
        """Follow the path, and choose a point on it. Rows of one group stay in one fold."""
        # Imported here and below because they load Numba.
        from shortlist.search.lasso_choice import choose

        check_number("l1_ratio", self.l1_ratio, 0, 1)
        check_count("max_features", self.max_features, 0, optional=True)
        by_row = {"sample_weight": sample_weight, "offset": offset, "groups": groups}
        by_row |= target_parts(event, entry, strata, trials)
        with progress("Lasso", self.verbose) as on_status:
            source = self._read(X, y, on_status, **by_row)
            design, table = self._design(source), source.head.table
            family = family_for(self.family, design.target, self.power)
            self.family_, own = family.name, self._table(design, family)
            with serial_blas():
                signs = self._signs(table, design, family)
                path = self._path(design, own, signs, on_status)
                choice = choose(design, path, signs, bool(self.one_standard_error))
        place, order = choice.place, path.order_of_entry()
        self.gamma_, self.cv_results_ = choice.gamma, choice.results
        kept = set(path.supports[place].tolist())
        chosen = design.terms.space.closed(term for term in order if term in kept)
        self.alphas_, self.alpha_ = path.alphas, path.alphas.item(place)
        slopes = np.array([each.slopes(own) for each in path.points])
        self.coef_path_ = slopes if family.has_column_for_each_class else slopes[..., 0]
        self.path_columns_ = design.encoding.column_names(design.source.head.table.names)
        self.spreads_ = own.spread
        if wants_final_model():
            self._store_model(table, design, path, choice.point, chosen)
        if not path.has_converged[place]:
            warn("The lasso did not converge. Look for extreme values, or give l1_ratio=0.9.")
        self._store(table, design.terms, chosen, [(term,) for term in [*chosen, *order]])
        return self

    @property
    def abilities(self) -> Abilities:
        is_lazy = self.formula is None and self.family in ("auto", "gaussian")
        return Abilities(
            lazy=is_lazy and self.weight_kind != "counts",
            sparse=self.formula is None,
            gaps=self._takes_gaps,
            families=True,
        )

    def plots(self) -> list[Plot]:
        return [
            Plot(
                "LassoPathDisplay",
                "The path",
                "Before relaxing. The line marks the chosen penalty.",
            ),
            Plot("LassoLossDisplay", "Cross-validation", "The band is one standard error."),
        ]

    @property
    def _repeats_rows(self) -> bool:
        """Folds are made of single rows."""
        return self.weight_kind == "counts"

    def _table(self, design: Design, family: Family) -> "LassoTable":
        from shortlist.solvers.lasso.from_moments import MomentTable
        from shortlist.solvers.lasso.table import table_in_memory

        seed = as_seed(self.random_state)
        check_takes_offset(family, design.source.head.offset)
        if not design.in_memory:
            if not (family.is_least_squares and isinstance(self.cv, Integral)):
                raise needs_memory_error(
                    "The lasso with a splitter, or of any family but gaussian,"
                )
            check_count("cv", self.cv, 2)
            return MomentTable(design, family, int(self.cv), seed)
        sample = design.sample
        folds = make_folds(self.cv, sample, design.target.classes is not None, seed, may_lower=True)
        return table_in_memory(design, family, folds)

    def _path(
        self, design: Design, table: "LassoTable", signs: Array, on_status: OnStatus
    ) -> "LassoPath":
        from shortlist.search.lasso_path import LassoPath
        from shortlist.solvers.lasso.table import penalty_on

        terms, most = design.terms, self.max_features
        penalty = penalty_on(table, design, signs, self.l1_ratio == 1)
        most = None if most is None else capped(most, terms, "max_features")
        setting = (float(self.l1_ratio), self._alphas(), bool(self.relax), most, on_status)
        if not (path := LassoPath(table, penalty, terms.space, *setting)).points:
            raise ValueError(
                f"The largest penalty already keeps more than max_features={most}. Raise alphas or "
                "l1_ratio."
            )
        return path

    def _alphas(self) -> Array | int:
        if self.alphas is None or isinstance(self.alphas, Integral):
            check_count("alphas", self.alphas, 2, optional=True)
            return int(self.alphas or N_ALPHAS)
        alphas = np.ravel(self.alphas)
        if alphas.dtype.kind not in "fiu" or not (
            len(alphas) and np.isfinite(alphas).all() and alphas.min() >= 0
        ):
            raise ValueError(
                f"alphas={self.alphas!r} must be a count, or a list of numbers from 0 up."
            )
        return -np.sort(-alphas.astype(np.float64))

    def _signs(self, table: Table, design: Design, family: Family) -> Array:
        terms, signs = design.terms, np.zeros(len(design.terms))
        if self.signs is not None and not isinstance(self.signs, Mapping):
            raise ValueError('signs must be a dict such as {"income": -1}.')
        for name, sign in (self.signs or {}).items():
            if sign not in (1, -1):
                raise ValueError(f"signs gives {name!r} the sign {sign!r}. Give 1 or -1.")
            if family.n_equations > 1:
                raise ValueError("signs= is not for more than two unordered classes. Leave it out.")
            term = terms.find(table, [name], "signs")[-1]
            first, *others = design.restricted((term,)).encoding.column_names(
                design.source.head.table.names
            )
            if others not in ([], [f"{first}[missing]"]):
                raise ValueError(
                    f"signs names {name!r}, which has several coefficients. Code it as one number, "
                    "or leave it out of signs."
                )
            signs[term] = sign
        return signs

    def _store_model(
        self, table: Table, design: Design, path: "LassoPath", point: "Point", chosen: Subset
    ) -> None:
        own, columns = path.table, design.encoding.layout.gather(chosen)
        params = point.params(own, columns)
        family, deviance = own.family.at(params), own.deviance(point.loss)
        estimates = Estimates(
            family, params, np.broadcast_to(np.nan, (params.size,) * 2),
            len(columns) * family.n_equations, own.totals, deviance,
            path.null_deviance, np.nan, errors="none",
        )  # fmt: skip
        self.model_ = model_with(table, design, estimates, chosen, own.spread[columns], own.n_rows)

    def _explanation(self) -> list[str | Grid]:
        kind = "Lasso" if self.l1_ratio == 1 else "Elastic net"
        rule = (
            "the smallest subset within one standard error of the least"
            if self.one_standard_error
            else "the least"
        )
        blend = f" It is blended with the unpenalised fit, at gamma = {self.gamma_:g}."
        blend = {0.0: " Its terms were refitted with no penalty.", 1.0: ""}.get(self.gamma_, blend)
        start = (
            f"{kind} at alpha = {self.alpha_:.4g}, which of {counted(len(self.alphas_), 'value')} "
            f"gives {rule} cross-validated loss."
        )
        return [start + blend * bool(self.selected_features_), *self.model_.tables(), NO_TESTS]
