"""Logarithms of p-values, which stay comparable where the p-values themselves are 0.0."""

from math import inf, log, log1p

from scipy import special

UNDERFLOW = 1e-300


def log_f_tail(ratio: float, df_tested: float, df_residual: float) -> float:
    """The partial F test, from the larger model's RSS as a share of the smaller one's."""
    x, a, b = min(ratio, 1.0), df_residual / 2, df_tested / 2
    if (p := special.betainc(a, b, x)) > UNDERFLOW:
        return log(p)
    if x <= 0:
        return -inf
    # This far out, the incomplete beta function's series is nearly geometric.
    leading = a * log(x) + b * log1p(-x) - log(a) - special.betaln(a, b)
    return leading - log1p(-x * (a + b) / (a + 1))


def log_chi2_tail(statistic: float, df: float) -> float:
    x, a = max(statistic, 0.0) / 2, df / 2
    if (p := special.gammaincc(a, x)) > UNDERFLOW:
        return log(p)
    return (a - 1) * log(x) - x - special.gammaln(a) - log1p(-(a - 1) / x)
