"""The figures are those of R 4: survival's coxph, MASS, statmod, sandwich and splines."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shortlist import StepwiseSelector
from tests.families.tables import follow_up, named, table


def whole(formula, data, options=None, **roles):
    """With every term in."""
    selector = StepwiseSelector(formula=formula, threshold_in=1, **options or {})
    return selector.fit(data, **roles).model_


def in_order(values, *names):
    return values[list(names)].to_numpy()


KIND = ("kind[T.b]", "kind[T.c]")
FULL = "Surv(start, stop, died) ~ v0 + v1 + kind + strata(site)"


def test_cox_with_ties_entry_strata_and_weights():
    data, options = follow_up(), {"weight_kind": "precisions"}
    model = whole(FULL, data, options, sample_weight="w")
    names = ("v0", "v1", *KIND)
    assert_allclose(
        in_order(model.params, *names), [0.82190516, -0.46358975, 0.31725529, 0.087569785]
    )
    assert_allclose(in_order(model.bse, *names), [0.13749555, 0.12970837, 0.3065769, 0.30071781])
    assert_allclose([model.llnull, model.llf], [-238.0986, -213.71212])
    tests = in_order(model.proportional_hazards["statistic"], "v0", "v1", "kind", "(all)")
    assert_allclose(tests, [1.4882173, 0.41242683, 0.52462035, 1.8825005], rtol=1e-6)
    assert model.concordance == pytest.approx(0.75368929)
    chances = model.predict_survival(data[["v0", "v1", "kind", "site"]].head(2), [5, 20])
    assert_allclose(chances, [[0.5531347, 0.033116963], [0.61903055, 0.063292252]], rtol=1e-6)
    forced = options | {"include": ["v0", "v1", "kind"]}
    robust = whole(FULL, data, forced, sample_weight="w", groups="g").bse * np.sqrt(29 / 30)
    assert_allclose(robust, [0.15271108, 0.13190194, 0.32569971, 0.29000528])


def test_plain_cox():
    model = whole("Surv(stop, died) ~ v0 + kind", follow_up())
    assert_allclose(
        model.proportional_hazards["statistic"], [1.1569111, 0.18266538, 1.3507013], 1e-6
    )
    assert_allclose([model.concordance, model.bic], [0.68998989, 603.8948])


def with_offset(family, terms, **options):
    X, y, parts = table(family)
    data = X.assign(y=y, o=np.linspace(-0.5, 0.5, 200))
    options |= {"family": named(family), "include": terms.split(" + ")}
    return whole(f"y ~ {terms} + offset(o)", data, options, **parts)


@pytest.mark.parametrize(
    ("family", "params", "errors", "llf"),
    [
        ("negative_binomial", [1.3380587, 0.45659726, 0.4875532, 0.12224045],
         [0.15070063, 0.081117433, 0.20811614, 0.210623], -523.64958),
        ("gamma", [4.9690789, 0.43966829, 0.40497566, 0.016349707],
         [0.14229225, 0.077570153, 0.19977796, 0.19942008], -1213.3855),
        ("tweedie", [3.1285101, 0.7419649, 1.0548049, 0.26316879],
         [0.25742865, 0.11134299, 0.30307858, 0.33755279], np.nan),
        ("ordinal", [-0.61931692, 0.49741809, 1.9515826, 0.35461154, 0.54909419, 0.78067848],
         [0.2417927, 0.23680638, 0.2721866, 0.12819597, 0.31926107, 0.3168671], -268.23317),
        ("trials", [0.039218407, 0.67814872, -0.45024598, 0.58159131, -0.19363031],
         [0.12087808, 0.078933862, 0.076229477, 0.17931369, 0.17060395], -270.27496),
    ],
)  # fmt: skip
def test_fit_with_an_offset(family, params, errors, llf):
    terms = "v0 + v1 + kind" if family == "trials" else "v0 + kind"
    model = with_offset(family, terms, power=1.3 if family == "tweedie" else None)
    assert_allclose(model.params, params, atol=2e-6)
    assert_allclose(model.bse, errors, rtol=1e-5)
    assert_allclose(model.llf, llf)
    assert family != "negative_binomial" or model.theta == pytest.approx(0.84287564)


def test_clustered_errors_of_an_ordinal_model():
    (X, y, _), options = table("ordinal"), {"family": "ordinal", "include": ["v0", "kind"]}
    errors = whole("y ~ v0 + kind", X.assign(y=y), options, groups=np.arange(200) // 4).bse
    want = [0.25980719, 0.24399252, 0.24196134, 0.13926955, 0.32526213, 0.33695612]
    assert_allclose(errors, want, rtol=1e-5)


def test_natural_splines_inside_and_past_the_range():
    X, y, _ = table("gamma")
    terms = ["ns(v0, df=3)", "ns(v1, knots=c(0))"]
    model = whole(f"y ~ {' + '.join(terms)}", X.assign(y=y), {"include": terms})
    assert_allclose(
        model.params, [208.00063, 182.48747, 750.2806, 741.48197, -637.12772, -253.74854]
    )
    assert_allclose(model.predict(X.head(2).assign(v0=[-9, 9], v1=[9, 0])), [-941.99145, 2539.0467])


def test_a_natural_spline_whose_knot_is_tied_with_its_end():
    X, y, _ = table("gamma")
    model = whole("y ~ ns(v0, df=4)", X.assign(y=y, v0=X["v0"].clip(0)))
    assert_allclose(model.params, [112.58036, 103.46997, 8.692225, 386.70037, 646.16726], rtol=1e-6)
