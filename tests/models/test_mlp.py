"""MLPs against scikit-learn from the same starting weights, and as users meet them."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neural_network
from sklearn.exceptions import ConvergenceWarning

import briskfit
from briskfit import GASearchCV, MLPClassifier, MLPRegressor, ga, reference

pytestmark = pytest.mark.filterwarnings("ignore:.*(Maximum iterations|lbfgs failed)")

X = np.random.default_rng(0).normal(size=(120, 4))
WEIGHTS = np.random.default_rng(1).uniform(0.2, 2, len(X))
# The class, its parameters and y.
TASKS = {
    "regression": (MLPRegressor, {}, X[:, 0] * X[:, 1]),
    "two targets": (MLPRegressor, {}, np.sin(X[:, :2])),
    "poisson": (MLPRegressor, {"loss": "poisson"}, np.floor(np.exp(X[:, 0]))),
    "binary": (MLPClassifier, {}, np.where(X[:, 0] > X[:, 1], "yes", "no")),
    "three classes": (MLPClassifier, {}, 5 * X[:, :3].argmax(axis=1) - 2),
    "multi-label": (MLPClassifier, {}, (X[:, :3] > 0).astype(int)),
}
each_task = pytest.mark.parametrize("task", TASKS)


def make(task, module=briskfit, **params):
    cls, own, y = TASKS[task]
    defaults = {"hidden_layer_sizes": (9, 5), "random_state": 0, "batch_size": 50, "max_iter": 8}
    return getattr(module, cls.__name__)(**defaults | own | params), y


def flat(model):
    return np.concatenate([np.ravel(part) for part in model.coefs_ + model.intercepts_])


def fit_both(task, weights=None, **params):
    """Our model and scikit-learn's, trained from the same weights on the same batches."""
    models = []
    for module in (briskfit, neural_network):
        # The first fit only builds the model: its steps are too small to matter.
        model, y = make(task, module, max_iter=1, learning_rate_init=1e-300, shuffle=False)
        models.append(model.fit(X, y))
    ours, theirs = models
    ours.coefs_, ours.intercepts_ = copy.deepcopy((theirs.coefs_, theirs.intercepts_))
    for model in models:
        model.best_loss_, model.loss_curve_ = np.inf, []
        model.set_params(warm_start=True, max_iter=8, learning_rate_init=0.01, alpha=0.05)
        model.set_params(**params).fit(X, y, weights)
    return models


def assert_same_training(ours, theirs, tol=1e-9):
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=tol)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=tol)
    assert_allclose(flat(ours), flat(theirs), atol=tol)


@pytest.mark.parametrize("task", [task for task in TASKS if task != "two targets"])
@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_follows_scikit_learn(task, solver, weights):
    ours, theirs = fit_both(task, weights, solver=solver)
    assert_same_training(ours, theirs)
    for name in ("n_layers_", "n_outputs_", "out_activation_"):
        assert getattr(ours, name) == getattr(theirs, name)
    if isinstance(ours, MLPRegressor):
        assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-8, strict=True)
    else:
        assert_array_equal(ours.classes_, theirs.classes_)
        assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
        assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-8)


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_several_targets_follow_scikit_learn(solver):
    assert_same_training(*fit_both("two targets", WEIGHTS, solver=solver, alpha=0))
    # Its loss counts the penalty once for each target, but its gradient only once, as ours does.
    assert_allclose(*map(flat, fit_both("two targets", WEIGHTS, solver=solver)), atol=1e-9)


def test_lbfgs_reports_the_mean_over_targets():
    model, y = make("two targets", solver="lbfgs", alpha=0)
    assert model.fit(X, y).loss_ == pytest.approx(np.mean((model.predict(X) - y) ** 2) / 2)


@pytest.mark.parametrize(
    "params",
    [
        *({"activation": name} for name in ("identity", "logistic", "tanh")),
        {"beta_1": 0.5, "beta_2": 0.9, "epsilon": 0.01},
        {"batch_size": "auto"},
        {"tol": 0.02, "n_iter_no_change": 2, "max_iter": 200},
        {"tol": 10, "n_iter_no_change": np.inf},
        {"solver": "sgd", "nesterovs_momentum": False, "momentum": 0.5},
        {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.2},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.05, "max_iter": 200},
        {"solver": "lbfgs", "max_fun": 4},
        {"solver": "lbfgs", "tol": 0.1, "max_iter": 200},
    ],
    ids=str,
)
def test_options_mean_what_they_do_in_scikit_learn(params):
    ours, theirs = fit_both("three classes", **params)
    assert_same_training(ours, theirs)
    y = TASKS["three classes"][2]
    assert_same_training(ours.fit(X, y), theirs.fit(X, y), tol=1e-7)


@each_task
@pytest.mark.parametrize("params", [{}, {"solver": "lbfgs"}, {"early_stopping": True}], ids=str)
def test_a_seed_gives_the_twins_model(isa, task, params):
    (ours, y), (twin, _) = make(task, **params), make(task, reference, **params)
    assert_same_training(ours.fit(X, y, WEIGHTS), twin.fit(X, y, WEIGHTS))


@each_task
@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_learns_and_keeps_its_precision(task, solver, dtype):
    params = {"hidden_layer_sizes": 30, "max_iter": 100, "learning_rate_init": 0.02}
    model, y = make(task, solver=solver, **params)
    rows = X.astype(dtype)
    assert model.fit(rows, y).score(rows, y) > 0.95
    assert flat(model).dtype == getattr(model, "predict_proba", model.predict)(rows).dtype == dtype


@pytest.mark.parametrize("container", [sp.csr_array, sp.csc_matrix])
@pytest.mark.parametrize("params", [{"early_stopping": True}, {"solver": "lbfgs"}], ids=str)
def test_sparse_input(container, params):
    rows = np.maximum(X, 0)
    (dense, y), (sparse, _) = make("multi-label", **params), make("multi-label", **params)
    dense.fit(rows, y)
    sparse.fit(container(rows), container(y))
    assert_array_equal(sparse.predict_proba(container(rows)), dense.predict_proba(rows))


@each_task
@pytest.mark.parametrize("params", [{}, {"solver": "sgd", "learning_rate": "invscaling"}], ids=str)
def test_partial_fits_add_up_to_a_fit_even_across_pickling(task, params):
    (whole, y), (stepped, _) = make(task, **params), make(task, **params)
    whole.fit(X, y)
    stepped.partial_fit(X, y, **{"classes": whole.classes_} if hasattr(whole, "classes_") else {})
    for _ in range(7):
        stepped = pickle.loads(pickle.dumps(stepped)).partial_fit(X, y)
    assert stepped.loss_curve_ == whole.loss_curve_
    assert_array_equal(flat(stepped), flat(whole))


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_partial_fit_obeys_a_new_learning_rate(solver):
    model, y = make("regression", solver=solver, momentum=0)
    before = flat(model.partial_fit(X, y))
    assert_array_equal(flat(model.set_params(learning_rate_init=1e-99).partial_fit(X, y)), before)


def test_partial_fit_takes_one_class_at_a_time():
    model, y = make("three classes", learning_rate_init=0.01, warm_start=True)
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, y)
    with pytest.raises(ValueError, match="3 columns"):
        model.partial_fit(X, TASKS["multi-label"][2], classes=[0, 1])
    for label in [-2, 3, 8] * 40:
        model.partial_fit(X[y == label], y[y == label], classes=[8, 3, -2])
    assert model.score(X, y) > 0.9
    with pytest.raises(ValueError, match="not in classes_"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="differs"):
        model.partial_fit(X, y, classes=[-2, 3, 8, 9])
    with pytest.raises(ValueError, match="early_stopping"):
        model.set_params(early_stopping=True).partial_fit(X, y)
    assert not hasattr(model.set_params(solver="lbfgs"), "partial_fit")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("three classes", "binary", "same classes"),
        ("three classes", "multi-label", "vector of classes"),
        ("multi-label", "three classes", "matrix of labels"),
        ("regression", "two targets", "2 outputs"),
    ],
)
def test_warm_start_refuses_another_kind_of_target(first, second, message):
    model, y = make(first, warm_start=True)
    before = flat(model.fit(X, y))
    with pytest.raises(ValueError, match=message):
        model.fit(X, TASKS[second][2])
    assert_array_equal(flat(model), before)


@each_task
def test_early_stopping_keeps_the_best_epoch(task):
    params = {"early_stopping": True, "validation_fraction": 0.25, "learning_rate_init": 0.05}
    model, y = make(task, max_iter=500, **params)
    scores = model.fit(X, y).validation_scores_
    assert len(scores) == model.n_iter_ < 500
    assert (model.best_validation_score_, model.best_loss_) == (max(scores), None)
    assert model.t_ == 90 * model.n_iter_
    shorter, _ = make(task, max_iter=int(np.argmax(scores)) + 1, **params)
    assert_array_equal(flat(model), flat(shorter.fit(X, y)))


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
def test_warns_at_max_iter(solver):
    model, y = make("regression", solver=solver, max_iter=2)
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        model.fit(X, y)
    assert (model.n_iter_, caught[0].filename) == (2, __file__)


@each_task
def test_outputs_that_are_not_finite_are_refused(task):
    model, y = make(task)
    model.fit(X, y)
    model.coefs_ = [weights * np.nan for weights in model.coefs_]
    with pytest.raises(ValueError, match=r"not finite.*Scale"):
        model.predict(X)


def test_divergence_is_never_silent():
    rows = np.random.default_rng(0).normal(0, 1000, (200, 3))
    y = rows.sum(axis=1)
    model = MLPRegressor(solver="sgd", activation="identity", learning_rate_init=1, random_state=0)
    with pytest.raises(ValueError, match=r"diverged.*Scale"):
        model.fit(rows, y)
    assert not hasattr(model, "coefs_")
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model.set_params(early_stopping=True).fit(rows, y)
    assert np.isfinite(model.predict(rows)).all()
    assert np.isnan(model.validation_scores_[-1])
    # Without a hidden layer the loss grows more slowly, and is still finite when training stops.
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model.set_params(early_stopping=False, hidden_layer_sizes=()).fit(rows, y)


@pytest.mark.parametrize(
    ("task", "params", "arguments", "message"),
    [
        ("regression", {"hidden_layer_sizes": (3, 0)}, {}, "hidden_layer_sizes"),
        ("regression", {"hidden_layer_sizes": (2.5,)}, {}, "hidden_layer_sizes"),
        ("regression", {"loss": "poisson"}, {}, "negative"),
        ("regression", {"early_stopping": True, "validation_fraction": 0.001}, {}, "too small"),
        ("binary", {"early_stopping": True}, {"sample_weight": np.eye(120)[0]}, "sample_weight"),
        ("binary", {}, {"y": X[:, 0]}, "continuous"),
        ("multi-label", {}, {"y": np.arange(240).reshape(-1, 2) % 3}, "0 and 1"),
    ],
)
def test_bad_input(task, params, arguments, message):
    model, y = make(task, **params)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": y} | arguments)


def test_verbose_shows_the_loss(capsys):
    model, y = make("regression", verbose=True)
    model.fit(X, y)
    assert f"loss: {model.loss_:.6g}" in capsys.readouterr().err


def test_a_genetic_search_chooses_the_layers():
    model, y = make("regression", solver="lbfgs", max_iter=30)
    space = {"hidden_layer_sizes": ga.Layers((1, 2), (1, 12)), "activation": ["identity", "tanh"]}
    search = GASearchCV(model, space, cv=2, population_size=8, max_generations=2, random_state=0)
    best = search.fit(X, y).best_estimator_
    assert best.activation == "tanh"
    assert tuple(len(biases) for biases in best.intercepts_) == (*best.hidden_layer_sizes, 1)
    assert search.score(X, y) > 0.8
