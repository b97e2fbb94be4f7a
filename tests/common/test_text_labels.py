"""Text labels are encoded by hashing, and must come out as NumPy's sort would give them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import briskfit

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NAMES = ["b", "", "a ", "a", "B", "10", "9", "é", "名", "🙂", "nan"]
X = np.random.default_rng(0).normal(size=(90, 4))
TEXTS = [NAMES[i % len(NAMES)] for i in range(len(X))]
HOLDERS = {
    "list": list,
    "str": np.array,
    "object": lambda texts: np.array(texts, object),
    "Series": pd.Series,
    "category": lambda texts: pd.Series(texts, dtype=pd.CategoricalDtype(NAMES)),
}
CLASSIFIERS = [
    briskfit.SVC,
    briskfit.KNeighborsClassifier,
    lambda: briskfit.DecisionTreeClassifier(random_state=0),
    lambda: briskfit.MLPClassifier(max_iter=5, random_state=0),
]


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize("holder", HOLDERS)
def test_text_gives_the_model_of_its_sorted_places(make, holder):
    y = HOLDERS[holder](TEXTS)
    classes, places = np.unique(np.asarray(y), return_inverse=True)
    model = make().fit(X, y)
    assert_array_equal(model.classes_, classes, strict=True)
    assert_array_equal(model.predict(X), classes[make().fit(X, places).predict(X)])


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize(
    ("stray", "cause"), [(None, "text with NoneType"), (3, "text with int"), (np.nan, "NaN")]
)
@pytest.mark.parametrize("place", [0, 50])
def test_text_mixed_with_other_values_is_refused(make, stray, cause, place):
    y = np.array(TEXTS, object)
    y[place] = stray
    with pytest.raises((TypeError, ValueError), match=cause):
        make().fit(X, y)


def test_text_that_is_nearly_all_different_draws_a_warning():
    with pytest.warns(UserWarning, match="number of unique classes"):
        briskfit.KNeighborsClassifier().fit(X, [f"row {i}" for i in range(len(X))])
