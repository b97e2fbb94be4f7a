"""Files written in each format version still open, and give the answers recorded with them."""

import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from saved_cases import cost, folder, responses, search

import briskfit
from briskfit import nn
from briskfit._saving import FORMAT_VERSION
from estimators import ESTIMATORS

OTHERS = briskfit.KDTree, briskfit.GASearchCV, briskfit.GAFeatureSelector, nn.Sequential

pytestmark = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


def assert_recorded(found, path):
    with np.load(path) as recorded:
        assert found and set(found) == set(recorded)
        for name, value in found.items():
            rounding = 1e-5 if recorded[name].dtype == np.float32 else 1e-10
            assert_allclose(value, recorded[name], rounding, rounding, err_msg=name, strict=True)


@pytest.mark.parametrize("cls", [*ESTIMATORS, *OTHERS], ids=lambda cls: cls.__name__)
def test_a_model_gives_its_recorded_answers(version, cls, isa):
    path = folder(version) / f"{cls.__name__}.pickle"
    model = pickle.loads(path.read_bytes())
    assert type(model) is cls
    queries = np.load(folder(version) / "queries.npy")
    assert_recorded(responses(model, queries), path.with_suffix(".npz"))


def test_the_checkpoint_resumes_to_the_recorded_result(version, isa, tmp_path):
    path, points = shutil.copy(folder(version) / "search.checkpoint", tmp_path), []
    result = search(path, 8, lambda point: points.append(point) or cost(point))
    assert_recorded(result, folder(version) / "search.npz")
    # A fresh start from the same seed would also reach that result.
    assert len(points) == result["nfev"] - search(None, 3)["nfev"]
