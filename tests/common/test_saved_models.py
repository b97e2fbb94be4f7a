"""Pickling, and models whose attributes the user has replaced."""

import contextlib
import copy
import io
import pickle

import joblib
import numpy as np
import pytest
import scipy.sparse as sp

import briskfit
from briskfit import _briskfit
from briskfit._saving import FORMAT_VERSION
from estimators import (
    answers,
    assert_same,
    every_estimator,
    fitted_attributes,
    make,
    outcome,
    queries,
    sample,
)

X, Y = sample()


@every_estimator
@pytest.mark.parametrize("layout", [np.asarray, np.float32, sp.csr_array])
def test_a_copy_gives_the_same_answers(cls, layout, tmp_path):
    rows = layout(X)
    model = make(cls).fit(rows, Y)
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    for twin in pickle.loads(pickle.dumps(model)), copy.deepcopy(model), mapped:
        assert_same(answers(twin, rows), answers(model, rows))


@every_estimator
def test_an_unfitted_model_can_be_saved(cls):
    loaded = pickle.loads(pickle.dumps(make(cls)))
    assert_same(outcome(loaded.fit(X, Y), X), outcome(make(cls).fit(X, Y), X))


@every_estimator
def test_a_model_opens_on_any_instruction_set(cls, isa):
    model = make(cls).fit(X, Y)
    saved, expected = pickle.dumps(model), answers(model, X)
    _briskfit.use_isa(_briskfit.available_isas()[0])
    for name, found in answers(pickle.loads(saved), X).items():
        np.testing.assert_allclose(found, expected[name], 1e-9, 1e-9)


@every_estimator
def test_a_saved_model_names_only_public_classes_and_numpy(cls):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(make(cls).fit(X, Y)))).load()
    ours = {name for name in named if not name.startswith("numpy.")}
    assert f"briskfit.{cls.__name__}" in ours
    assert ours <= {f"briskfit.{name}" for name in briskfit.__all__}


@every_estimator
def test_a_newer_format_is_refused(cls):
    state = make(cls).fit(X, Y).__getstate__()
    assert state["_briskfit_format"] == FORMAT_VERSION
    with pytest.raises(ValueError, match="Upgrade briskfit"):
        cls().__setstate__({**state, "_briskfit_format": FORMAT_VERSION + 1})


def replacements(value):
    yield from (None, "text", -1, 2**40, np.empty(0), np.empty((0, 0)))
    if isinstance(value, np.ndarray) and value.dtype.kind in "if":
        yield from (value[:1], value[..., :1], value[None], value.T, value.tolist())
        yield from (np.concatenate([value, value]), value + 10**6, -value - 1, value * np.nan)


@every_estimator
@pytest.mark.parametrize("reloaded", [False, True], ids=["live", "reloaded"])
def test_a_replaced_attribute_gives_answers_or_a_plain_error(cls, reloaded):
    model = make(cls).fit(X, Y)
    before, surprises = outcome(model, X), set()
    for name, value in fitted_attributes(model).items():
        for replacement in replacements(value):
            altered = copy.copy(model)
            setattr(altered, name, replacement)
            try:
                with contextlib.suppress(ValueError, TypeError):
                    for query in queries(copy.copy(altered) if reloaded else altered):
                        with contextlib.suppress(ValueError, TypeError):
                            query(X)
            except Exception as error:
                surprises.add(f"{name}: {type(error).__name__}")
    assert not surprises
    assert_same(outcome(model, X), before)
