"""The Keras-style interface, against Keras's formulas written out in NumPy."""

import pickle
import signal
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

from briskfit import LinearRegression, reference
from briskfit.nn import SGD, Adam, Dense, Input, RMSprop, Sequential

X = np.random.default_rng(0).normal(size=(100, 4))
CLASSES = X[:, :3].argmax(axis=1)
# The last layer's activation and units, and y.
TASKS = {
    "mse": (None, 2, np.sin(X[:, :2])),
    "binary_crossentropy": ("sigmoid", 2, X[:, :2] > 0),
    "categorical_crossentropy": ("softmax", 3, np.eye(3)[CLASSES]),
    "sparse_categorical_crossentropy": ("softmax", 3, CLASSES),
}
Y = TASKS["mse"][2]


def make(loss="mse", optimizer="adam", metrics=None, cls=Sequential, random_state=0):
    activation, units, y = TASKS[loss]
    layers = [Input(shape=(4,)), Dense(12, "tanh"), Dense(units, activation)]
    model = cls(layers, random_state=random_state)
    model.compile(optimizer=optimizer, loss=loss, metrics=metrics)
    return model, y


def flat(model):
    return np.concatenate([array.ravel() for array in model.get_weights()])


def house_price_network():
    model = Sequential(random_state=0)
    model.add(Dense(20, input_dim=13, activation="relu"))
    model.add(Dense(10, activation="relu"))
    model.add(Dense(1, activation="linear", name="price"))
    return model


def test_summary_and_parameter_count(capsys):
    model = house_price_network()
    assert model.count_params() == 501
    model.summary()
    assert capsys.readouterr().out.splitlines() == [
        "Layer (type)      Activation   Output Shape   Param #",
        "dense (Dense)     relu         (None, 20)     280",
        "dense_1 (Dense)   relu         (None, 10)     210",
        "price (Dense)     linear       (None, 1)      11",
        "Total params: 501",
    ]


def test_beats_a_line_on_house_prices(data_folder):
    table = minmax_scale(pd.read_csv(data_folder / "boston.csv"))
    x, x_test, y, y_test = train_test_split(
        table[:, :-1], table[:, -1], test_size=0.3, random_state=5
    )
    line = LinearRegression().fit(x, y)
    assert mean_squared_error(y_test, line.predict(x_test)) == pytest.approx(0.01516, abs=5e-6)
    model = house_price_network()
    with pytest.warns(UserWarning, match="accuracy means nothing") as caught:
        model.compile(loss="mean_squared_error", optimizer="adam", metrics=["accuracy"])
    assert caught[0].filename == __file__
    history = model.fit(x, y, epochs=1000, validation_data=(x_test, y_test)).history
    loss, _ = model.evaluate(x_test, y_test)
    assert len(history["loss"]) == 1000
    assert history["val_loss"][-1] == loss < 0.009


def test_starts_glorot_uniform_with_zero_biases():
    weights, biases = Sequential([Dense(200, input_shape=[100])], random_state=0).get_weights()
    bound = np.sqrt(6 / 300)
    assert np.abs(weights).max() <= bound
    assert_allclose(np.quantile(weights, [0, 0.25, 0.5, 1]) / bound, [-1, -0.5, 0, 1], atol=0.03)
    assert_array_equal(biases, np.zeros(200))


@pytest.mark.parametrize("loss", TASKS)
@pytest.mark.parametrize("optimizer", ["Adam", "rmsprop", SGD(0.05, 0.9, nesterov=True)], ids=str)
def test_a_seed_gives_the_twins_model(isa, loss, optimizer):
    results = []
    for cls in (Sequential, reference.nn.Sequential):
        model, y = make(loss, optimizer, ["mae"], cls)
        history = model.fit(X, y, epochs=3, validation_split=0.2, sample_weight=X[:, 3] ** 2)
        results.append(np.append(flat(model), list(history.history.values())))
    assert_allclose(*results, atol=1e-10)


@pytest.mark.parametrize(
    ("optimizer", "step"),
    [
        ("sgd", lambda g: 0.01 * g),
        ("adam", lambda g: 0.001 * g / (np.abs(g) + 1e-7 / np.sqrt(0.001))),
        ("rmsprop", lambda g: 0.001 * g / np.sqrt(0.1 * g**2 + 1e-7)),
    ],
)
def test_first_step_has_the_defaults_of_keras(optimizer, step):
    model = Sequential([Dense(2, input_dim=4)], random_state=0)
    model.compile(optimizer, "mse")
    before, errors = flat(model), model.predict(X[:32]) - Y[:32]
    gradient = 2 * np.column_stack([X[:32], np.ones(32)]).T @ errors / errors.size
    model.fit(X[:32], Y[:32])
    assert_allclose(before - flat(model), step(gradient.ravel()), rtol=1e-9)


@pytest.mark.parametrize("loss", TASKS)
def test_reports_true_means_despite_a_short_last_batch(loss):
    model, y = make(loss, SGD(learning_rate=0), ["mse" if loss == "mse" else "accuracy"])
    outputs = model.predict(X)
    if loss == "mse":
        expected = [np.mean((outputs - y) ** 2)] * 2
    elif loss == "binary_crossentropy":
        expected = [log_loss(y.ravel(), outputs.ravel()), np.mean((outputs > 0.5) == y)]
    else:
        expected = [log_loss(CLASSES, outputs), np.mean(outputs.argmax(axis=1) == CLASSES)]
    assert model.evaluate(X, y) == pytest.approx(expected)
    history = model.fit(X, y, epochs=2, validation_data=(X, y))
    names = [*model.metrics_names, *(f"val_{name}" for name in model.metrics_names)]
    assert (list(history.history), history.epoch) == (names, [0, 1])
    assert_allclose(np.transpose(list(history.history.values())), [expected * 2] * 2)


def test_nesterov_may_be_a_numpy_boolean():
    assert SGD(nesterov=np.True_).update() == SGD(nesterov=True).update() != SGD().update()


def test_evaluate_returns_a_number_a_list_or_a_dictionary():
    loss = make()[0].evaluate(X, Y, verbose=0)
    model, _ = make(metrics=["mae"])
    error = pytest.approx(np.abs(model.predict(X) - Y).mean())
    assert type(loss) is float
    assert model.evaluate(X, Y, batch_size=10) == [loss, error]
    assert model.evaluate(X, Y, return_dict=True) == {"loss": loss, "mae": error}
    halved = model.evaluate(X, Y, sample_weight=np.arange(100) < 50)
    assert halved == pytest.approx(model.evaluate(X[:50], Y[:50]))


@pytest.mark.parametrize("loss", list(TASKS)[1:])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_classifies(loss, dtype):
    model, y = make(loss, Adam(learning_rate=0.02), ["accuracy"])
    model.fit(X.astype(dtype), y, epochs=50, batch_size=10)
    assert model.evaluate(X, y)[1] > 0.97
    assert model.predict(X.astype(dtype)).dtype == flat(model).dtype == dtype


def test_learns_exclusive_or_from_lists():
    x, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    model = Sequential([Dense(8, "tanh"), Dense(1, "sigmoid")], random_state=0)
    model.compile(RMSprop(0.02), "binary_crossentropy", ["acc"])
    assert model.fit(x, y, epochs=200).history["acc"][-1] == 1
    assert_array_equal(model.predict(x).round(), np.reshape(y, (4, 1)))


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_a_vector_is_one_feature(container):
    x = np.arange(-1.0, 5)
    model = Sequential([Dense(units=1, input_shape=[1])], random_state=0)
    model.compile(optimizer="sgd", loss="mean_squared_error")
    model.fit(container(x), container(2 * x - 1), epochs=2000)
    assert_allclose(model.predict(container([10.0])), [[19]], atol=1e-6)


def test_fits_carry_on_even_across_pickling():
    (whole, _), (stepped, _), (other, _) = make(), make(), make(random_state=1)
    losses = whole.fit(X, Y, epochs=4).history["loss"]
    stepped.fit(sp.csr_array(X), Y, batch_size=32, epochs=2)
    stepped = pickle.loads(pickle.dumps(stepped))
    assert stepped.fit(X, Y, epochs=2).history["loss"] == losses[2:]
    assert other.fit(X, Y, epochs=4).history["loss"] != losses
    other.set_weights(whole.get_weights())
    assert_array_equal(other.predict(X), stepped.predict(X))


def test_validation_split_holds_out_the_last_rows():
    split = make()[0].fit(X, Y, epochs=2, validation_split=0.25)
    assert split == make()[0].fit(X[:75], Y[:75], epochs=2, validation_data=(X[75:], Y[75:]))


def test_a_layer_added_after_training_leaves_the_others_alone():
    model, _ = make()
    model.fit(X, Y)
    before = flat(model)
    model.add(Dense(1))
    assert_array_equal(flat(model)[:-3], before)
    losses = model.fit(X, Y[:, 0], epochs=20).history["loss"]
    assert losses[-1] < losses[0]


def test_columns_must_keep_their_order():
    model, _ = make()
    table = pd.DataFrame(X, columns=list("abcd"))
    with pytest.raises(ValueError, match="columns"):
        model.fit(table, Y, validation_data=(table[list("dcba")], Y))
    model.fit(table, pd.DataFrame(Y))
    assert_array_equal(model.predict(table), model.predict(X))
    with pytest.raises(ValueError, match="columns"):
        model.predict(table[list("dcba")])


def test_divergence_suggests_scaling_and_keeps_the_weights():
    model, _ = make(optimizer=SGD(1e3))
    before = flat(model)
    with pytest.raises(ValueError, match=r"NaN.*Scale"):
        model.fit(1e3 * X, 1e3 * Y, epochs=100)
    assert_array_equal(flat(model), before)


@pytest.mark.parametrize("cls", [Sequential, reference.nn.Sequential])
def test_outputs_that_overflow_are_refused(cls):
    model = cls([Input(shape=(4,)), Dense(1)])
    model.set_weights([np.full((4, 1), 1e30), np.zeros(1)])
    with pytest.raises(ValueError, match=r"not finite.*float32.*Scale"):
        model.predict(np.full((1, 4), 1e30, np.float32))


def test_ctrl_c_keeps_the_weights():
    model, _ = make()
    before = flat(model)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        model.fit(X, Y, epochs=10**9)
    assert_array_equal(flat(model), before)


def test_only_verbose_prints(capsys):
    make()[0].fit(X, Y)
    assert capsys.readouterr() == ("", "")
    make()[0].fit(X, Y, epochs=3, verbose=1)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: Dense(0), "units"),
        (lambda m: Dense(2, activation="elu"), "activation"),
        (lambda m: Dense(2, input_shape=(28, 28)), "input_shape"),
        (lambda m: Adam(learning_rate=-1), "learning_rate"),
        (lambda m: SGD(momentum=1.5), "momentum"),
        (lambda m: SGD(nesterov=0.9), "nesterov must be True or False"),
        (lambda m: m.add("relu"), "Dense"),
        (lambda m: m.add(Input((4,))), "before"),
        (lambda m: m.compile("adagrad", "mse"), "optimizer"),
        (lambda m: m.compile("adam"), "loss"),
        (lambda m: m.compile("adam", "mse", ["auc"]), "metric"),
        (lambda m: m.compile("adam", "binary_crossentropy") or m.fit(X, Y > 0), "sigmoid"),
        (lambda m: m.fit(X, Y, epochs=1.5), "epochs"),
        (lambda m: m.fit(X, Y, batch_size=0), "batch_size"),
        (lambda m: m.fit(X, Y, validation_split=1), "validation_split"),
        (lambda m: m.fit(X, Y, validation_split=np.nan), "validation_split"),
        (lambda m: m.fit(X, Y, validation_split="0.2"), "validation_split"),
        (lambda m: m.fit(X, Y, validation_data=X), "validation_data"),
        (lambda m: m.fit(X, Y, validation_split=0.2, sample_weight=np.eye(100)[0]), "weight"),
        (lambda m: m.fit(X, Y[:, 0]), "2 units"),
        (lambda m: m.fit(X, Y[1:]), "inconsistent"),
        (lambda m: m.fit(X * np.nan, Y), "NaN"),
        (lambda m: m.fit(X, Y * np.nan), "NaN"),
        (lambda m: m.predict(X[:, :3]), "3 features"),
        (lambda m: m.predict(X[0]), "2D"),
        (lambda m: m.set_weights(m.get_weights()[::-1]), "shapes"),
        (lambda m: Sequential().predict(X), "no layers"),
        (lambda m: Sequential([Dense(2)]).summary(), "input_dim"),
        (lambda m: Sequential([Dense(2)]).fit(X, Y), "compile"),
        (lambda m: make("categorical_crossentropy")[0].fit(X, CLASSES), "sparse_categorical"),
        (lambda m: make("sparse_categorical_crossentropy")[0].fit(X, CLASSES + 1), "0 to 2"),
        (lambda m: make("binary_crossentropy")[0].fit(X, Y), "0 to 1"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake(make()[0])
