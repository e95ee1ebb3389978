import numpy as np
import pandas as pd
import pytest

from shortlist import BestSubsetSelector, StepwiseSelector

# From lm() in R 4.4, with ns() for cr(): the degrees of freedom, the residual sum of squares, and
# the predictions for six new rows, weighted 1 to 6 and summed.
R_LM = [
    ("y ~ I((a-5)^2)", 1, 87.71741212, 95.02915023),
    ("y ~ I(-a^2 + a)", 1, 172.3656595, 91.80996372),
    ("y ~ I(b^-1)", 1, 258.0306624, 107.2444817),
    ("y ~ I(2^b^a)", 1, 192.2301665, 100.6575664),
    ("y ~ I((a*b)^2)", 1, 257.0582763, 105.9152085),
    ("y ~ I(1/(a+b+3)^2)", 1, 220.1006121, 100.7074523),
    ("y ~ I(a^2/b)", 1, 257.1744509, 108.5732734),
    ("y ~ log((a-5)^2) + sqrt(a^2+b^2)", 2, 85.20872804, 99.43960083),
    ("y ~ poly((a+1)^2, 2) + scale((b-1)^3)", 3, 116.1186428, 105.1581709),
    ("y ~ I(b^(1/2))", 1, 257.626285, 107.5205774),
    ("y ~ I(i^2)", 1, 258.4823928, 106.4051893),
    ("y ~ I(b * i %% 3)", 1, 257.5012073, 105.1323106),
    ("y ~ I(-i %% 4 + i %/% 3)", 1, 258.5283795, 106.1147629),
    ("y ~ I(a>0 & b>1 | !on)", 1, 229.6541676, 108.5040549),
    ("y ~ I(!a > b & up)", 1, 251.3569223, 107.2187274),
    ("y ~ I(f %in% c('p', 'r'))", 1, 258.5493168, 106.6009632),
    ("y ~ I(on + up) + I(-on):a", 2, 165.7294098, 103.1074418),
    ("y^2 ~ a", 1, 8910.169771, 489.0694906),
    ("(y-1)^2 ~ a", 1, 5941.448876, 316.2771351),
    ("1/y ~ a", 1, 0.5787844616, 5.15258086),
    ("y - b ~ a", 1, 169.7449187, 64.54289907),
    ("-y ~ a", 1, 86.30009464, -96.89617774),
    ("log(y^2 + 1) ~ a", 1, 18.24798259, 63.3029719),
    ("y ~ a %in% f", 3, 84.74808744, 98.88323351),
    ("y ~ (a + b) %in% f", 6, 83.31474442, 99.25644916),
    ("y ~ b * a %in% f", 7, 52.74644182, 90.04131735),
    ("y ~ a %in% (f + g)", 12, 76.33029982, 94.26292369),
    ("y ~ f + g %in% f", 11, 247.8042151, 108.7426222),
    ("y ~ f/a", 5, 84.3957486, 98.95363841),
    ("y ~ a/f", 3, 84.74808744, 98.88323351),
    ("y ~ f/g/a", 23, 66.695524, 95.44426473),
    ("y ~ f:g", 11, 247.8042151, 108.7426222),
    ("y ~ a:f", 3, 84.74808744, 98.88323351),
    ("y ~ f:g + f", 11, 247.8042151, 108.7426222),
    ("y ~ a:b:f", 3, 55.10027205, 90.86596249),
    ("y ~ a:f + a:g", 6, 81.65149357, 98.18383884),
    ("y ~ a:b + a:f", 3, 56.31991859, 90.46906332),
    ("y ~ a:f + f:g", 12, 76.63717208, 99.95793868),
    ("y ~ a*b*f - a", 10, 50.44066963, 87.80136475),
    ("y ~ I(a>0):b", 2, 93.57158962, 98.12391329),
    ("y ~ I(a>0)*b", 3, 93.5713763, 98.11506947),
    ("y ~ on:a", 2, 85.87897026, 96.67891187),
    ("y ~ on:up", 3, 257.2380419, 105.1582019),
    ("y ~ on:f", 5, 256.9266623, 105.8991467),
    ("y ~ on/a", 3, 85.2841063, 95.84281915),
    ("y ~ f + on:f:a", 8, 81.40054147, 95.64805848),
    ("y ~ poly(a, 2):on", 4, 85.68049795, 95.74252032),
    ("y ~ poly(a, 3, raw=TRUE)", 3, 84.3119559, 96.2520324),
    ("y ~ bs(a, df=5)", 5, 82.79617259, 89.40479868),
    ("y ~ bs(a, knots=c(1, -1))", 5, 82.7733182, 88.86255461),
    ("y ~ cr(a, df=4)", 4, 84.2816268, 94.95290588),
    ("y ~ cr(a, df=3) * f", 11, 80.52847393, 97.69284418),
    ("y ~ cr(a, knots=c(-1, 1))", 3, 84.78280755, 96.65572617),
]


def table(rows):
    """The same rows on any machine. Those past 120 reach beyond the training range."""
    k = np.arange(rows.start, rows.stop)
    a, b = np.sin(k * 1.7) * np.where(k < 120, 2, 2.4), np.cos(k * k * 0.31) + 1.5
    return pd.DataFrame(
        {
            "y": 5 + np.sin(k * k * 0.77) + a * b / 2,
            "a": a,
            "b": b,
            "i": (k * 7 % 11 + 49_995).astype(np.int32),
            "f": np.array(["p", "q", "r"])[k % 3],
            "g": np.array(["u", "v", "w", "x"])[k // 3 % 4],
            "on": np.sin(k * 0.9) > 0,
            "up": np.cos(k * 2.3) > 0,
        }
    )


def full_model(formula):
    selector = StepwiseSelector("backward", threshold_out=1, formula=formula)
    return selector.fit(table(range(120))).model_


@pytest.mark.parametrize(("formula", "df", "deviance", "predicted"), R_LM)
def test_fit_and_predictions_are_rs(formula, df, deviance, predicted):
    model = full_model(formula)
    assert model.df_model == df
    assert model.deviance == pytest.approx(deviance, rel=1e-7)
    new = table(range(120, 126))
    assert model.predict(new) @ np.arange(1, 7) == pytest.approx(predicted, rel=1e-7)


@pytest.mark.parametrize("right", ["a:b + a:f + on:g", "a:f + a:g + f:g", "on * a + up:a"])
def test_each_subset_is_the_model_of_its_own_formula(right):
    selector = BestSubsetSelector(formula=f"y ~ {right}", n_best=100).fit(table(range(120)))
    subsets = [subset for subset in selector.subsets_ if subset.features]
    assert len(subsets) > 3
    for subset in subsets:
        alone = full_model("y ~ " + " + ".join(subset.features))
        assert subset.deviance == pytest.approx(alone.deviance)


def test_a_logical_has_a_column_for_false_only_where_it_needs_one():
    assert full_model("y ~ I(a>0):b").names[1:] == ["I(a > 0)[False]:b", "I(a > 0)[True]:b"]
    assert full_model("y ~ on * b").names[1:] == ["on", "b", "on:b"]
