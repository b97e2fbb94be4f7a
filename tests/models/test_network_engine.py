"""The compiled trainer against its twin and against finite differences."""

from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from briskfit import _briskfit
from briskfit._network import Layout, Lesson, Trainer, Update, unpacked
from briskfit._threads import work_for
from briskfit.reference import _engine as twin

WORK = work_for(1)
ACTIVATIONS = ["identity", "relu", "logistic", "tanh", "softmax"]
# The last activation, and whether the loss is its cross-entropy.
HEADS = [(name, False) for name in ACTIVATIONS] + [
    (name, True) for name in ("logistic", "softmax", "exp")
]
UPDATES = [
    Update("sgd", 0.01),
    Update("sgd", 0.01, 0.9),
    Update("nesterov", 0.01, 0.9),
    Update("adam", 0.01, 0.9, 0.999, 1e-3),
    Update("rmsprop", 0.01, 0.0, 0.9, 1e-4),
]
TOLERANCE = {np.float64: 1e-11, np.float32: 3e-5}

each_precision = pytest.mark.parametrize("dtype", TOLERANCE)


def setting(units, rows, hidden="tanh", head=("softmax", True), dtype=np.float64):
    """A layout, its parameters, and a weighted, penalised lesson."""
    rng = np.random.default_rng(0)
    layout = Layout(list(units), [hidden] * (len(units) - 2) + [head[0]])
    layers = pairwise(units)
    parameters = np.concatenate([rng.normal(0, 0.7 / a**0.5, (a + 1) * b) for a, b in layers])
    X = (rng.normal(size=(rows, units[0])) * (rng.random((rows, units[0])) < 0.7)).astype(dtype)
    targets = rng.dirichlet(np.ones(units[-1]), rows).astype(dtype)
    weights = rng.uniform(0.5, 2, rows) * (np.arange(rows) != 2)
    return layout, parameters.astype(dtype), Lesson(X, targets, weights, head[1], 0.7, 0.1)


def evaluated(engine, layout, parameters, lesson, work=WORK):
    outputs = engine.network_outputs(layout, unpacked(parameters, layout.units), lesson.X, work)
    return outputs, *engine.network_objective(layout, parameters, lesson, True, work)


def trained(engine, layout, parameters, lesson, update, batch, work=WORK, epochs=1):
    trainer = Trainer(engine, layout, parameters, key=2**62 + 5)
    for _ in range(epochs):
        loss, outputs = trainer.epoch(lesson, update, batch, True, work, with_outputs=True)
    return trainer.parameters, loss, outputs, trainer.memory[1]


def assert_like_twin(run, layout, parameters, *args, **kwargs):
    tol = TOLERANCE[parameters.dtype.type]
    results = (run(engine, layout, parameters, *args, **kwargs) for engine in (_briskfit, twin))
    for found, expected in zip(*results, strict=True):
        assert np.isfinite(found).all()
        assert_allclose(found, expected, rtol=tol, atol=tol)


@each_precision
@pytest.mark.parametrize("head", HEADS, ids=str)
def test_every_activation_and_loss(isa, head, dtype):
    for hidden in ACTIVATIONS:
        case = setting([5, 9, 4, 3], 37, hidden, head, dtype)
        assert_like_twin(evaluated, *case)
        assert_like_twin(trained, *case, UPDATES[2], 8)


@each_precision
@pytest.mark.parametrize("update", UPDATES, ids=lambda update: update.rule)
@pytest.mark.parametrize(("batch", "epochs"), [(41, 1), (1, 1), (16, 3)])
def test_every_optimiser(isa, update, batch, epochs, dtype):
    layout, parameters, lesson = setting([6, 17, 3], 41, dtype=dtype)
    for variant in (lesson, lesson._replace(weights=None, alpha=0.0)):
        assert_like_twin(trained, layout, parameters, variant, update, batch, epochs=epochs)


@each_precision
def test_batches_on_both_sides_of_vectors_and_passes(isa, dtype):
    for batch in (1, 2, 7, 8, 9, 15, 16, 17, 33, 63, 64, 65, 127, 129, 255, 256, 257, 513):
        case = setting([3, 7, 2], 2 * batch + 1, dtype=dtype)
        assert_like_twin(evaluated, *case)
        assert_like_twin(trained, *case, UPDATES[3], batch)


@each_precision
@pytest.mark.parametrize("place", range(3))
def test_widths_on_both_sides_of_vectors_and_tiles(isa, place, dtype):
    for width in (*range(1, 10), 15, 16, 17, 23, 24, 25, 31, 33, 63, 64, 65, 127, 128, 129, 257):
        units = [24, 90, 5]
        units[place] = width
        case = setting(units, 19, "tanh", ("logistic", True), dtype)
        assert_like_twin(evaluated, *case)
        assert_like_twin(trained, *case, UPDATES[1], 10)


@pytest.mark.parametrize("head", HEADS, ids=str)
@pytest.mark.parametrize("hidden", ACTIVATIONS)
def test_gradient_by_finite_differences(hidden, head):
    layout, parameters, lesson = setting([3, 4, 3, 2], 11, hidden, head)

    def loss(values):
        return _briskfit.network_objective(layout, values, lesson, False, WORK)[0]

    steps = 1e-6 * np.eye(len(parameters))
    slopes = [(loss(parameters + step) - loss(parameters - step)) / 2e-6 for step in steps]
    assert_allclose(evaluated(_briskfit, layout, parameters, lesson)[2], slopes, atol=1e-8)


@each_precision
@pytest.mark.parametrize("batch", [37, 300])
@pytest.mark.parametrize("density", [1, 0.05])
def test_threads_and_sparse_input_change_no_bit(isa, batch, dtype, density):
    layout, parameters, lesson = setting([50, 100, 33, 4], 700, "relu", dtype=dtype)
    lesson.X[np.random.default_rng(0).random(lesson.X.shape) > density] = 0

    def results(lesson, n_jobs):
        case, work = (_briskfit, layout, parameters, lesson), work_for(n_jobs)
        return *evaluated(*case, work), *trained(*case, UPDATES[3], batch, work)

    expected, sparse = results(lesson, 1), lesson._replace(X=sp.csr_array(lesson.X))
    for variant in (results(lesson, 2), results(lesson, 7), results(sparse, 2)):
        for found, wanted in zip(variant, expected, strict=True):
            assert_array_equal(found, wanted)


@each_precision
@pytest.mark.parametrize("head", [("logistic", True), ("softmax", True), ("tanh", False)], ids=str)
def test_saturated_outputs_stay_finite(isa, head, dtype):
    layout, parameters, lesson = setting([3, 2], 4, head=head, dtype=dtype)
    X = np.outer([1e4, -1e4, 1e30, -1e30], [1, 2, 3]).astype(dtype)
    outputs, loss, _ = evaluated(_briskfit, layout, parameters, lesson._replace(X=X))
    expected = evaluated(twin, layout, parameters, lesson._replace(X=X))
    assert_allclose(outputs, expected[0], atol=1e-20)
    assert loss == pytest.approx(expected[1], rel=1e-5)
