from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shortlist import StepwiseSelector
from shortlist.data.formulas.factors import ColumnsByName
from shortlist.data.formulas.parsing import parse
from shortlist.data.table import as_table

NAN = np.nan
WHOLE = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
ARITHMETIC = {"+": (5, np.add), "-": (5, np.subtract), "*": (6, np.multiply), "/": (6, np.divide)}
COMPARISONS = {">": np.greater, "<=": np.less_equal, "==": np.equal, "!=": np.not_equal}


def computed(expression, frame):
    table = as_table(frame)
    ((factor,),) = parse(f"~ {expression}", table.names).terms
    (values,) = factor.values(ColumnsByName(table)).values()
    return pd.Series(values).to_numpy(np.float64, na_value=NAN)


def everything(formula, table, **options):
    return StepwiseSelector("backward", threshold_out=1, formula=formula, **options).fit(table)


def columns_of_every_type(rng, n=12):
    """A frame, and its values as doubles."""
    exact, frame = {}, {}

    def add(values, dtype, may_have_gaps=True):
        name = f"v{len(exact)}"
        gaps = (rng.random(n) < 0.2) & may_have_gaps
        exact[name] = np.where(gaps, NAN, np.array(values, dtype=np.float64))
        cells = [None if gap else value for gap, value in zip(gaps, values, strict=True)]
        frame[name] = pd.Series(cells, dtype=dtype)

    for dtype in WHOLE:
        limits = np.iinfo(dtype)
        values = rng.integers(max(limits.min, -(2**40)), min(limits.max, 2**40), n).tolist()
        add(values, dtype, may_have_gaps=False)
        add(values, dtype.capitalize().replace("Ui", "UI"))
        add(values, f"{dtype}[pyarrow]")
    for dtype in ("float16", "float32", "float64", "Float32", "float32[pyarrow]"):
        add((rng.integers(-2000, 2000, n) / 4).tolist(), dtype)
    for dtype in ("bool", "boolean", "bool[pyarrow]", object):
        add((rng.random(n) < 0.5).tolist(), dtype, may_have_gaps=dtype != "bool")
    for dtype in (object, pd.ArrowDtype(pa.decimal128(6, 2))):
        add([Decimal(int(value)) / 4 for value in rng.integers(-900, 900, n)], dtype)
    return pd.DataFrame(frame), exact


def random_expression(rng, exact, depth):
    """Text with only the brackets that R needs, its precedence in R, and its value."""
    if depth == 0:
        name = rng.choice(list(exact))
        return name, 10, exact[name]
    left, right = (random_expression(rng, exact, rng.integers(depth)) for _ in range(2))
    x, y = left[2], right[2]
    gaps = np.isnan(x) | np.isnan(y)

    def operand(part, level):
        return part[0] if part[1] >= level else f"({part[0]})"

    def binary(sign, level, value):
        # R has no chains of comparisons.
        first = operand(left, level + (sign in COMPARISONS))
        return f"{first} {sign} {operand(right, level + 1)}", level, value

    sign = rng.choice([*ARITHMETIC, *COMPARISONS, "^", "%%", "&", "|", "!", "neg", "sqrt", "if"])
    if sign in ARITHMETIC:
        return binary(sign, ARITHMETIC[sign][0], ARITHMETIC[sign][1](x, y))
    if sign in COMPARISONS:
        return binary(sign, 4, np.where(gaps, NAN, COMPARISONS[sign](x, y)))
    truths = (abs(x) > 0) | (abs(y) > 0)
    return {
        "^": (f"{operand(left, 10)}^2", 9, x**2),
        "%%": binary("%%", 7, np.mod(x, y)),
        "&": binary("&", 2, np.where((x == 0) | (y == 0), 0, np.where(gaps, NAN, 1))),
        "|": binary("|", 1, np.where(truths, 1, np.where(gaps, NAN, 0))),
        "!": (f"!{operand(left, 3)}", 3, np.where(np.isnan(x), NAN, x == 0)),
        "neg": (f"-{operand(left, 8)}", 8, -x),
        "sqrt": (f"sqrt({left[0]})", 10, np.sqrt(x)),
        "if": (
            f"np.where({left[0]}, {right[0]}, 3)",
            10,
            np.where(np.isnan(x), NAN, np.where(x != 0, y, 3)),
        ),
    }[sign]


def test_random_expressions_equal_numpy_in_double_precision(rng, as_frame):
    frame, exact = columns_of_every_type(rng)
    frame = as_frame(frame)
    for _ in range(200):
        with np.errstate(all="ignore"):
            text, _, want = random_expression(rng, exact, 4)
        assert_allclose(computed(f"I({text})", frame), want, rtol=1e-12, err_msg=text)


@pytest.mark.parametrize(
    ("expression", "want"),
    [
        ("I(a > 0)", [1, NAN, 0]),
        ("I(-3 < a < 0)", [0, NAN, 1]),
        ("I(f == 'x')", [1, 0, NAN]),
        ("I(f != 'x')", [0, 1, NAN]),
        ("f.isin(['x'])", [1, 0, NAN]),
        ("np.isin(f, ['x'], invert=True)", [0, 1, NAN]),
        ("f.str.contains('x')", [1, 0, NAN]),
        ("I((a > 0).astype(int))", [1, NAN, 0]),
        ("np.where(a > 0, 5, 7)", [5, NAN, 7]),
        ("I(np.where(a > 0, 'p', 'q') == 'p')", [1, NAN, 0]),
        ("np.select([a > 1, a > -5], [1, 2], default=3)", [1, NAN, 2]),
        ("a.where(a > 0, 0)", [2, NAN, 0]),
        ("a.between(0, 5)", [1, NAN, 0]),
        ("np.digitize(a, [0])", [1, NAN, 0]),
        ("a.apply(lambda v: 1 if v > 0 else 0)", [1, NAN, 0]),
        ("I(np.mean([a, a], axis=0) > 0)", [1, NAN, 0]),
        ("I(poly(a, 1)[:, 0] > 0)", [1, NAN, 0]),
        ("I(scale(a) * scale(a))", [0.5, NAN, 0.5]),
        ("I(on - on.mean())", [0.5, NAN, -0.5]),
        # These deal with gaps on purpose.
        ("I(a.isna())", [0, 1, 0]),
        ("np.isnan(a)", [0, 1, 0]),
        ("a.fillna(0)", [2, 0, -2]),
        ("I(a.fillna(1) > 0)", [1, 1, 0]),
        ("on.fillna(False)", [1, 0, 0]),
        ("I(f.fillna('x') == 'x')", [1, 0, 1]),
        ("np.nan_to_num(a)", [2, 0, -2]),
        ("np.where(a.isna(), 9, a)", [2, 9, -2]),
        ("I(a.notna() & a > 0)", [1, 0, 0]),
        ("f.str.contains('x', na=False)", [1, 0, 0]),
        ("a.apply(lambda v: 0 if np.isnan(v) else v)", [2, 0, -2]),
    ],
)
def test_a_gap_stays_unless_it_is_tested_or_filled(expression, want, as_frame):
    frame = pd.DataFrame({"a": [2, NAN, -2], "f": ["x", "y", None], "on": [True, None, False]})
    assert_allclose(computed(expression, as_frame(frame)), want)


@pytest.fixture
def gappy(rng):
    frame = pd.DataFrame(rng.normal(size=(100, 3)), columns=["y", "a", "b"])
    frame.loc[:9, "b"] = NAN
    return frame


@pytest.mark.parametrize(
    "right",
    [
        "I(b > 0)",
        "I(b > 0):a",
        "np.where(b > 0, 'p', 'q')",
        "C(b > 0)",
        "poly(b, 2)",
        "bs(b, df=4)",
        "bs(b, df=2, degree=0)",
        "cr(b, df=4)",
    ],
)
def test_each_rule_for_gaps_reaches_expressions(right, gappy, as_frame):
    formula, frame = f"y ~ {right}", as_frame(gappy)
    with pytest.raises(ValueError, match=r"missing values.*\(b"):
        everything(formula, frame)
    dropped = everything(formula, frame, missing="drop").model_
    want = everything(formula, gappy[10:]).model_.predict(gappy[10:])
    assert_allclose(dropped.predict(frame), [*[NAN] * 10, *want])
    assert np.isnan(dropped.predict(as_frame(gappy[:1]))).all()
    flagged = everything(formula, frame, missing="indicator").model_
    assert (flagged.nobs, flagged.df_model) == (100, dropped.df_model + 1)


@pytest.mark.parametrize("left", ["I(b > 0)", "b > 0", "np.where(b > 0, 'yes', 'no')"])
def test_a_gap_on_the_left_is_no_class(left, gappy):
    with pytest.raises(ValueError, match=r"missing values.*b > 0"):
        everything(f"{left} ~ a", gappy)
    want = everything("b ~ a", gappy[10:].assign(b=gappy["b"] > 0)).model_
    for rule in ("drop", "indicator"):
        assert_allclose(everything(f"{left} ~ a", gappy, missing=rule).model_.params, want.params)


def test_whole_numbers_keep_their_level_names(gappy, as_frame):
    frame = as_frame(gappy.assign(i=np.arange(100) % 3, big=2**60 + np.arange(100) % 2))
    assert everything("y ~ C(i) + C(big)", frame).model_.names[1:] == [
        "C(i)[T.1]",
        "C(i)[T.2]",
        f"C(big)[T.{2**60 + 1}]",
    ]
    assert everything("y ~ C(i %% 2)", frame).model_.names[1:] == ["C(i %% 2)[T.1]"]


@pytest.mark.parametrize("name", ["a^b", "x.1", "class", "µg", "log", "a) & (b", "TRUE"])
def test_any_name_can_be_quoted(name):
    frame = pd.DataFrame({name: [2, 3]})
    for quoted in (f"`{name}`", f"Q('{name}')"):
        assert_array_equal(computed(f"I(({quoted} - 1)^2)", frame), [1, 4])


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("I(a^2/b)", "I(a ^ 2 / b)"),
        ("I(a**2)", "I(a ** 2)"),
        ("I((a-5)^2)", "I((a - 5) ^ 2)"),
        ("{(a*b)^-1}", "(a * b) ^ -1"),
        ("I((a>0)&(b>0))", "I((a > 0) & (b > 0))"),
        ("I(!(a>0))", "I(!(a > 0))"),
        ('log(`a`+Q("c d")+`c d`,base=2)', "log(a + Q('c d') + `c d`, base=2)"),
    ],
)
def test_names_have_one_spelling_that_keeps_the_meaning(written, name):
    ((factor,),) = parse(f"y ~ {written}", ["a", "b", "c d"]).terms
    assert factor.text == name
