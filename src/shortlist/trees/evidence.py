"""How surely one pattern in the rows follows the slopes."""

from math import log1p

import numpy as np

from shortlist._types import Array
from shortlist.models.term_tests import FEW_GROUPS


def effective_count(sizes: Array) -> float:
    """Kish's: as many equal clusters as would tell the same."""
    return float(sizes.sum() ** 2 / (sizes @ sizes + 1e-300))


class Residuals:
    """Slopes from which each pattern that is accepted is taken out, so that its copies fail."""

    def __init__(
        self, slopes: Array, curvatures: Array, clusters: Array | None, spread_follows_mean: bool
    ) -> None:
        self.slopes, self.curvatures = slopes.astype(np.float64), curvatures.astype(np.float64)
        self.clusters, self.spread_follows_mean = clusters, spread_follows_mean

    def accepts(self, pattern: Array, rows: Array | slice, bar: float) -> bool:
        """Whether its score test on these rows passes `bar`, on the scale of chi-squared.

        The test allows for uneven variance, for skew and for clusters.
        """
        slopes, curvatures = self.slopes[rows], self.curvatures[rows]
        total = curvatures.sum() + 1e-300
        slopes = slopes - curvatures * (slopes.sum() / total)
        pattern = pattern - curvatures @ pattern / total
        clusters = None if self.clusters is None else self.clusters[rows]
        whole = curvatures @ pattern**2
        df = (
            np.inf
            if clusters is None
            else effective_count(np.bincount(clusters, curvatures * pattern**2)) - 1
        )
        if clusters is not None and df < FEW_GROUPS - 1.5:
            # Too few to test across, so only what differs within them counts.
            totals = np.bincount(clusters, curvatures) + 1e-300
            pattern = pattern - (np.bincount(clusters, curvatures * pattern) / totals)[clusters]
            clusters = None
        information, score = curvatures @ pattern**2 + 1e-300, slopes @ pattern
        if information < 1e-9 * whole:
            return False
        fitted = curvatures * pattern * (score / information)
        before, after = slopes * pattern, (slopes - fitted) * pattern
        plain, observed = slopes @ slopes / total * information, after @ after
        # Bernstein's mix, where a rare outcome makes the observed variance grow with the score.
        skewed = plain + (before @ before - plain) / 3
        variance = max(plain, skewed if self.spread_follows_mean else observed)
        statistic = score**2 / (variance + 1e-300)
        if clusters is not None:
            sums = np.bincount(clusters, after)
            statistic = min(statistic, df * log1p(score**2 / (sums @ sums + 1e-300) / (df + 1)))
        if statistic > bar:
            self.slopes[rows] -= fitted
        return bool(statistic > bar)
