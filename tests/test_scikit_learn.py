import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import estimator_checks as checks

import shortlist as sl

pytestmark = pytest.mark.filterwarnings("ignore")

SELECTORS = [
    sl.AutoSelector(include=0, cv=2),
    sl.StepwiseSelector(include=0),
    sl.BestSubsetSelector(min_features=1, max_features=2),
    sl.mRMR(k=2),
    sl.mRMR("FCQ", k=2),
    sl.RFE(),
    sl.RFE(LogisticRegression()),
    sl.RFECV(Ridge(), cv=2),
    sl.SequentialSelector(n_features_to_select=1, cv=2),
    sl.AGA(LogisticRegression(), 4, max_generations=1, cv=2),
    sl.EnsembleFS(sl.mRMR("FCQ", k=1), 2, "union"),
]
CLASSIFIERS = [
    sl.HomogeneousEnsemble(2, LogisticRegression(), combine="sum"),
    sl.ThresholdClassifier(LogisticRegression()),
]


def expected_failures(estimator):
    weights = "A weight is a row's precision, as in R, and folds are made of rows, not of copies."
    failures = {
        f"check_sample_weight_equivalence_on_{kind}_data": weights for kind in ("dense", "sparse")
    }
    if hasattr(estimator, "get_support"):
        failures["check_estimators_nan_inf"] = "transform passes any value through unchanged."
    return failures


@checks.parametrize_with_checks(
    [*SELECTORS, *CLASSIFIERS], expected_failed_checks=expected_failures
)
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_output_transform_pandas,
        checks.check_global_set_output_transform_polars,
    ],
)
def test_names_and_output(selector, check):
    check(type(selector).__name__, selector)


@pytest.mark.parametrize("estimator", [*SELECTORS, *CLASSIFIERS], ids=repr)
def test_frame_column_names(estimator):
    checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
