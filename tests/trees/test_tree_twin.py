"""The compiled builder against the twin, which measures every split from scratch."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from tree_cases import CLASS_CRITERIA, assert_same_tree, every_criterion, forest, problem, tree

from briskfit import reference
from estimators import assert_same, outcome

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes")

LIMITS = st.fixed_dictionaries(
    {"random_state": st.integers(0, 2**32 - 1)},
    optional={
        "max_depth": st.integers(1, 6),
        "min_samples_split": st.sampled_from([3, 8, 0.2]),
        "min_samples_leaf": st.sampled_from([2, 5, 0.1]),
        "min_weight_fraction_leaf": st.sampled_from([0.0313, 0.2017]),
        "max_features": st.sampled_from([1, 2, 99, 0.6, "sqrt", "log2"]),
        "max_leaf_nodes": st.integers(2, 20),
        "min_impurity_decrease": st.sampled_from([0.0011, 0.023]),
        "ccp_alpha": st.sampled_from([0.0013, 0.021]),
    },
)
SHAPES = st.fixed_dictionaries(
    {
        "rows": st.sampled_from([33, 32, 31, 70, 12, 5, 2, 1]),
        "columns": st.integers(1, 5),
        "levels": st.sampled_from([None, 2, 5, 16]),
        "outputs": st.sampled_from([1, 1, 3]),
        "zeros": st.sampled_from([0, 0.5, 0.9]),
        "seed": st.integers(0, 10**6),
    }
)
WEIGHTS = {
    "none": lambda rng, rows: None,
    "whole": lambda rng, rows: np.r_[1, rng.integers(0, 4, rows - 1)],
    "real": lambda rng, rows: rng.lognormal(size=rows),
}
LAYOUTS = {"dense": np.asarray, "float32": np.float32, "csr": sp.csr_array, "missing": np.asarray}


def lesson(criterion, shape, layout, weighting):
    X, y = problem(criterion, **shape, missing=0.25 * (layout == "missing"))
    return LAYOUTS[layout](X), y, WEIGHTS[weighting](np.random.default_rng(shape["seed"]), len(y))


@every_criterion
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("layout", LAYOUTS)
@given(shape=SHAPES, limits=LIMITS, weighting=st.sampled_from(list(WEIGHTS)))
def test_a_tree_matches_its_twin(criterion, splitter, layout, shape, limits, weighting):
    data = lesson(criterion, shape, layout, weighting)
    fresh = lesson(criterion, shape | {"seed": shape["seed"] + 1}, layout, "none")[0]
    twin = tree(criterion, reference, splitter=splitter, **limits).fit(*data)
    for n_jobs in (1, 2, 7):
        model = tree(criterion, splitter=splitter, n_jobs=n_jobs, **limits).fit(*data)
        assert_same_tree(model.tree_, twin.tree_)
        assert_array_equal(model.apply(fresh), twin.apply(fresh))


@every_criterion
@given(
    shape=SHAPES,
    limits=LIMITS,
    layout=st.sampled_from(list(LAYOUTS)),
    weighting=st.sampled_from(list(WEIGHTS)),
    sampling=st.sampled_from([{}, {"max_samples": 20}, {"bootstrap": False}]),
    class_weight=st.sampled_from([None, "balanced", "balanced_subsample"]),
)
def test_a_forest_matches_its_twin(
    criterion, shape, limits, layout, weighting, sampling, class_weight
):
    data = lesson(criterion, shape, layout, weighting)
    params = {"n_estimators": 3, **limits, **sampling}
    if criterion in CLASS_CRITERIA:
        params["class_weight"] = class_weight
    query = "predict_proba" if criterion in CLASS_CRITERIA else "predict"
    twin = forest(criterion, reference, **params).fit(*data)
    for n_jobs in (1, 2, 7):
        model = forest(criterion, n_jobs=n_jobs, **params).fit(*data)
        for found, expected in zip(model, twin, strict=True):
            assert_same_tree(found.tree_, expected.tree_)
        assert_array_equal(model.estimators_samples_, twin.estimators_samples_)
        found, expected = (np.hstack(getattr(m, query)(data[0])) for m in (model, twin))
        assert_allclose(found, expected, 1e-10, 1e-12)


# Columns of 512 rows or more are ranked by hashing, if they have at most rows / 4 and at most 1024
# distinct values. A node counts its rows where it can, and otherwise sorts them.
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@pytest.mark.parametrize(
    ("rows", "levels"), [(511, 128), (512, 128), (512, 129), (512, 257), (4200, 1024), (4200, 1025)]
)
def test_each_way_of_ranking_and_sorting(criterion, rows, levels):
    _, y = problem(criterion, rows)
    X = (np.random.default_rng(1).permutation(rows) % levels - 50.0)[:, None]
    twin = tree(criterion, reference, max_depth=2).fit(X, y)
    for form in X, sp.csr_array(X):
        assert_same_tree(tree(criterion, max_depth=2).fit(form, y).tree_, twin.tree_)


@pytest.mark.parametrize("rows", [40, 600])
def test_values_that_differ_only_in_their_last_bits(rows):
    values = [-1 - 2.0**-52, -1, -5e-324, -0.0, 0.0, 5e-324, 1, 1 + 2.0**-52, 1 + 2.0**-30, np.nan]
    X, y = np.random.default_rng(0).choice(values, (rows, 2)), problem("gini", rows)[1]
    found, expected = tree("gini").fit(X, y), tree("gini", reference).fit(X, y)
    assert_same_tree(found.tree_, expected.tree_)
    assert_array_equal(found.tree_.threshold, expected.tree_.threshold)


@every_criterion
@pytest.mark.parametrize("levels", [None, 9])
@pytest.mark.parametrize(
    "params", [{}, {"max_leaf_nodes": 60}, {"splitter": "random", "max_features": 3}], ids=str
)
def test_a_large_tree_is_the_same_at_any_thread_count_and_from_csr(criterion, levels, params):
    X, y = problem(criterion, 5000, 8, levels=levels, zeros=0.5)
    first = tree(criterion, n_jobs=1, **params).fit(X, y)
    for n_jobs in (2, 7):
        model = tree(criterion, n_jobs=n_jobs, **params)
        assert_same(outcome(model.fit(X, y), X), outcome(first, X))
    assert_same_tree(model.fit(sp.csr_array(X), y).tree_, first.tree_)
    assert_array_equal(model.apply(sp.csr_array(X)), first.apply(X))


def test_each_instruction_set_grows_the_twins_forest(isa):
    X, y = problem("gini", 80, missing=0.1)
    models = [forest("gini", *where, n_estimators=2).fit(X, y) for where in ((), (reference,))]
    for found, expected in zip(*models, strict=True):
        assert_same_tree(found.tree_, expected.tree_)
