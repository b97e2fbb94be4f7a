"""scikit-learn's own conformance checks, and its parameter names and defaults."""

import pytest
from sklearn.utils import all_estimators, estimator_checks
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_param_validation,
    parametrize_with_checks,
)

import briskfit
from briskfit import reference
from estimators import ESTIMATORS, every_estimator

THEIRS = dict(all_estimators())
FORESTS = (briskfit.RandomForestClassifier, briskfit.RandomForestRegressor)
NETWORKS = (briskfit.MLPClassifier, briskfit.MLPRegressor)
BUDGETS = {
    **{cls: {"n_estimators": 5} for cls in FORESTS},
    **{cls: {"max_iter": 100} for cls in NETWORKS},
}
# These wrap another estimator, and are tested with the genetic algorithm.
WRAPPERS = {briskfit.GASearchCV, briskfit.GAFeatureSelector}
ignore_short_training = pytest.mark.filterwarnings("ignore:Stochastic Optimizer")

WEIGHTS_AS_REPEATS = [
    f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")
]
EXPECTED_FAILURES = {
    briskfit.KMeans: dict.fromkeys(
        WEIGHTS_AS_REPEATS, "The check shuffles the rows, which changes the random start."
    ),
    **dict.fromkeys(
        (briskfit.SVC, briskfit.SVR, briskfit.NuSVR, briskfit.OneClassSVM),
        dict.fromkeys(WEIGHTS_AS_REPEATS, "The check asks for 1e-7, but the solver stops at tol."),
    ),
    briskfit.NuSVC: dict.fromkeys(
        [*WEIGHTS_AS_REPEATS, "check_class_weight_classifiers"],
        "The check's weights make the default nu infeasible.",
    ),
    **dict.fromkeys(
        FORESTS, dict.fromkeys(WEIGHTS_AS_REPEATS, "Repeating rows changes the bootstrap's draws.")
    ),
}


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@ignore_short_training
@parametrize_with_checks(
    [cls(**BUDGETS.get(cls, {})) for cls in ESTIMATORS],
    expected_failed_checks=lambda model: EXPECTED_FAILURES.get(type(model), {}),
    xfail_strict=True,
)
def test_conformance(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "check"),
    [(cls.__name__, check) for cls, checks in EXPECTED_FAILURES.items() for check in checks],
)
def test_scikit_learn_shares_each_expected_failure(name, check):
    with pytest.raises((AssertionError, ValueError)):
        getattr(estimator_checks, check)(name, THEIRS[name]())


@every_estimator
@ignore_short_training
@pytest.mark.parametrize(
    "check", [check_dataframe_column_names_consistency, check_param_validation]
)
def test_checks_outside_the_standard_set(cls, check):
    check(cls.__name__, cls(**BUDGETS.get(cls, {})))


@every_estimator
def test_parameters_and_defaults_are_scikit_learns(cls):
    ours, theirs = cls().get_params(), THEIRS[cls.__name__]().get_params()
    assert ours.keys() >= theirs.keys()
    assert {name for name in theirs if ours[name] != theirs[name]} <= {"cache_size"}


@every_estimator
def test_the_twin_has_the_same_constructor(cls):
    assert getattr(reference, cls.__name__)().get_params() == cls().get_params()


def test_no_public_estimator_is_missing_from_the_list():
    public = (getattr(briskfit, name) for name in briskfit.__all__ if name[0].isupper())
    assert {cls for cls in public if hasattr(cls, "fit")} == set(ESTIMATORS) | WRAPPERS
