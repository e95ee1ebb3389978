"""Least squares with an intercept: every neighbouring subset from one factorisation."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from shortlist._types import Array, Subset
from shortlist.data.target import Target
from shortlist.data.terms import Ragged
from shortlist.families import Family
from shortlist.families.gaussian import Gaussian
from shortlist.measures.log_p_values import log_f_tail
from shortlist.measures.moments import squared_norms
from shortlist.models.protocols import Action, Estimates, Trials
from shortlist.solvers.basis import CANCELLED, Basis
from shortlist.solvers.compression import ALIASED, Compressed, exact_gradient

# Rounding error builds up over updates, so the basis is made anew after this many.
UPDATES_A_BASIS = 500
# The variance inflation above which final coefficients get a step of iterative refinement.
WORTH_REFINING = 1e4
MANY_LEVELS = 30
# Cross-products keep 12 digits of a direction that has this share of its squared length left.
CLEAR = 1e-4


class LeastSquares:
    """Minimises the weighted residual sum of squares, which is its deviance."""

    n_unconverged = 0

    def __init__(self, data: Compressed, layout: Ragged, family: Family | None = None) -> None:
        self.data, self.layout, self.family = data, layout, family or Gaussian(Target("y"))
        self.totals, self.n_rows = data.totals(np.empty(0)), data.size
        self.max_df = max(int(data.size) - 2, 0)
        self.null_deviance = float(data.y @ data.y)
        self.floor = data.noise.item(-1) ** 2
        self.noise = data.noise[:-1]
        self.varies = data.spread > 0
        self._cancelled = np.where(self.varies, CANCELLED * data.squares + self.noise**2, np.inf)
        self.basis = Basis(data.X, data.y, data.squares, self.noise)
        self.subset: Subset = ()
        self._updates = 0
        self._correlations: dict[int, Array] = {}

    @property
    def deviance(self) -> float:
        """Never below `floor`, so that all exact fits are equally good."""
        return max(self.basis.rss, self.floor)

    @property
    def df(self) -> int:
        return self.basis.rank

    @property
    def is_exact(self) -> bool:
        return self.deviance <= self.floor

    @property
    def dispersion(self) -> float:
        return self.deviance / max(self.n_rows - 1 - self.df, 1e-9)

    def move_to(self, subset: Subset) -> None:
        old, new = set(self.subset), set(subset)
        leaving, entering = list(old - new), [term for term in subset if term not in old]
        self._updates += len(leaving)
        self.subset = subset
        if len(leaving) + len(entering) > 3 or self._updates > UPDATES_A_BASIS:
            self._rebuild()
            return
        if leaving:
            self.basis.remove(self.layout.gather(leaving).tolist())
        for column in self.layout.gather(entering).tolist():
            self.basis.add(column)

    def trials(self, action: Action, terms: Array) -> Trials:
        if action == "add":
            gains, df = self._gains(terms)
            deviance, df = self.basis.rss - gains, self.df + df
        else:
            losses, df = self._losses(terms)
            deviance, df = self.basis.rss + losses, self.df - df
        return Trials(action, terms, np.maximum(deviance, self.floor), df)

    def refined(self, trials: Trials, positions: Array) -> Trials:
        """Every trial is exact already."""
        return trials

    def log_p(self, smaller: tuple[float, int], larger: tuple[float, int]) -> float:
        df_residual = self.n_rows - 1 - larger[1]
        return log_f_tail(larger[0] / smaller[0], larger[1] - smaller[1], df_residual)

    def independent(self, subset: Subset) -> Array:
        """Move to the subset, and tell which of its columns the earlier ones do not span."""
        grew_in_order = self.basis.members == self.layout.gather(subset).tolist()
        self.subset = subset
        if self._updates or self.basis.aliased or not grew_in_order:
            self._rebuild()
        return ~np.isin(self.layout.gather(subset), self.basis.aliased)

    def params_of(self, subset: Subset) -> Array:
        columns, data = self.layout.gather(subset), self.data
        basis, position = self.basis, {column: i for i, column in enumerate(self.basis.members)}
        kept = [position.pop(column, -1) for column in columns.tolist()]
        if len(position) <= 1 and -1 not in kept:
            # The current fit, less the one direction that only the absent member gives.
            Qy = basis.Qy
            for lost in basis.dual[list(position.values())]:
                Qy = Qy - lost * (lost @ Qy / (lost @ lost))
            slopes = basis.dual[kept] @ Qy
        else:
            unit = self.varies[columns] / np.sqrt(np.maximum(data.squares[columns], 1e-300))
            slopes = np.linalg.lstsq(data.X[:, columns] * unit, data.y, rcond=ALIASED)[0] * unit
        return np.append(data.y_mean - data.x_mean[columns] @ slopes, slopes)[:, None]

    def estimates(self, subset: Subset) -> Estimates:
        kept = np.concatenate([[True], self.independent(subset)])
        basis, data = self.basis, self.data
        slopes = basis.dual @ basis.Qy
        mean = data.x_mean[basis.members]
        params = np.full((len(kept), 1), np.nan)
        params[kept, 0] = [data.y_mean - mean @ slopes, *slopes]
        inflation = squared_norms(basis.dual.T) * data.squares[basis.members]
        if data.design is not None and (inflation > WORTH_REFINING).any():
            gradient = exact_gradient(
                data.design.restricted(subset), kept[1:], params[kept, 0], mean
            )
            change = basis.dual @ (gradient[1:] @ basis.dual)
            params[kept, 0] += [gradient[0] / data.weight - mean @ change, *change]

        rss, df_residual = basis.rss, self.n_rows - 1 - self.df
        scale = rss / df_residual if df_residual > 0 else np.nan
        root = np.vstack([-mean @ basis.dual, basis.dual])
        unscaled = root @ root.T
        unscaled[0, 0] += 1 / data.weight
        covariance = np.full((len(kept), len(kept)), np.nan)
        covariance[np.ix_(kept, kept)] = scale * unscaled
        figures = (self.df, self.totals, rss, self.null_deviance, scale)
        return Estimates(self.family, params, covariance, *figures, least_deviance=self.floor)

    def _rebuild(self) -> None:
        self.basis.reset(self.layout.gather(self.subset).tolist())
        self._updates = 0

    def _gains(self, terms: Array) -> tuple[Array, Array]:
        """The fall in RSS and the rise in rank from adding each term."""
        basis, layout = self.basis, self.layout
        first = terms if layout.is_flat else layout.starts[terms]
        left, cancelled = basis.left[first], self._cancelled[first]
        df = self.varies[first].astype(np.intp)
        gains = basis.products[first] ** 2 / np.maximum(left, cancelled)
        careful = (left < cancelled) & self.varies[first]
        if not layout.is_flat:
            careful |= layout.widths[terms] > 1
        if careful.any():
            widths = layout.widths[terms]
            for width in np.unique(widths[careful]):
                batch = np.flatnonzero(careful & (widths == width))
                if 1 < width < MANY_LEVELS and basis.is_sharp:
                    gains[batch], df[batch] = self._clear_gains(terms[batch], width)
                    batch = batch[np.isnan(gains[batch])]
                if len(batch):
                    gains[batch], df[batch] = self._block_gains(layout.gather(terms[batch]), width)
        return gains, df

    def _clear_gains(self, terms: Array, width: int) -> tuple[Array, Array]:
        """From cross-products. NaN for a term of which the members nearly span some part."""
        columns = self.layout.gather(terms).reshape(-1, width)
        varies, squares = self.varies[columns], self.data.squares[columns]
        unit = varies / np.sqrt(np.where(varies, squares, 1))
        for term, own, scale in zip(terms.tolist(), columns, unit, strict=True):
            if term not in self._correlations:
                block = self.data.X[:, own] * scale
                self._correlations[term] = block.T @ block + np.diag(scale == 0)
        inside = self.basis.QX.T[columns] * unit[..., None]
        left = np.array([self._correlations[term] for term in terms.tolist()]) - inside @ inside.mT
        values, vectors = np.linalg.eigh(left)
        along = np.vecmat(self.basis.products[columns] * unit, vectors)
        gains = (along**2 / np.maximum(values, CLEAR)).sum(axis=1)
        return np.where(values[:, 0] > CLEAR, gains, np.nan), varies.sum(axis=1)

    def _block_gains(self, columns: Array, width: int) -> tuple[Array, Array]:
        # In units of each column's noise, a direction is real when it is longer than 1.
        noise = np.where(self.varies[columns], self.noise[columns], np.inf)
        outside = self.basis.outside(columns) / noise
        if width >= MANY_LEVELS and len(columns) == width:
            found = _gain_by_cross_products(outside, self.basis.residual)
            if found is not None:
                return np.array(found[:1]), np.array(found[1:])
        blocks = outside.T.reshape(-1, width, len(outside)).mT
        directions, lengths, _ = np.linalg.svd(blocks, full_matrices=False)
        real = lengths > 1
        return ((self.basis.residual @ directions) ** 2 * real).sum(axis=1), real.sum(axis=1)

    def _losses(self, terms: Array) -> tuple[Array, Array]:
        """The rise in RSS and the fall in rank from dropping each term."""
        basis = self.basis
        owners = self.layout.owners[basis.members]
        alone = (basis.dual @ basis.Qy) ** 2 / np.vecdot(basis.dual, basis.dual)
        losses = np.bincount(owners, alone, len(self.layout))[terms].astype(float)
        df = np.bincount(owners, minlength=len(self.layout))[terms]
        if self.layout.is_flat and not basis.aliased:
            return losses, df
        aliased = np.array([c for c in basis.aliased if self.varies[c]], dtype=np.intp)
        for position in np.flatnonzero(df > (0 if len(aliased) else 1)):
            term = terms[position]
            lost = np.linalg.qr(basis.dual[owners == term].T)[0]
            # Aliased columns of the terms that stay take over the directions that they share.
            heirs = aliased[self.layout.owners[aliased] != term]
            if len(heirs):
                turn, shared, _ = np.linalg.svd(lost.T @ basis.QX[:, heirs] / self.noise[heirs])
                lost = lost @ turn[:, (shared > 1).sum() :]
            losses[position], df[position] = ((basis.Qy @ lost) ** 2).sum(), lost.shape[1]
        return losses, df


def _gain_by_cross_products(columns: Array, residual: Array) -> tuple[float, int] | None:
    """Far quicker than an SVD. None unless each column is clearly its own or clearly aliased.

    The columns are in units of their noise.
    """
    products = columns.T @ columns
    least = max(CANCELLED * products.diagonal().max(), 1.0)
    factor, order, rank, _ = lapack.dpstrf(products, tol=least)
    if not rank:
        return None
    own, rest, triangle = order[:rank] - 1, order[rank:] - 1, factor[:rank, :rank]
    left = columns[:, rest] - columns[:, own] @ solve_triangular(triangle, factor[:rank, rank:])
    if (squared_norms(left) > 1).any():
        return None
    along = solve_triangular(triangle, residual @ columns[:, own], trans="T")
    return float(along @ along), rank
