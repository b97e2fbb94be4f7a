"""Tunes four models and selects features with a genetic algorithm, then scores held-out rows.

Usage: python tune.py [CSV]. The file has a header, numeric columns with ? for a missing cell, and
the class last. The default is scikit-learn's breast cancer data. The SVR uses its diabetes data.
"""

import sys

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import briskfit
from briskfit import ga, plot

if len(sys.argv) > 1:
    table = pd.read_csv(sys.argv[1], na_values="?")
else:
    table = load_breast_cancer(as_frame=True).frame
classes = train_test_split(table.iloc[:, :-1], table.iloc[:, -1], random_state=0)
X, y = load_diabetes(return_X_y=True)
quantities = train_test_split(X, y / 100, random_state=0)  # SVR's defaults suit targets near 1.


def prepared(model):
    """Inside the pipeline, imputing and scaling learn from the training folds alone."""
    return Pipeline([("impute", SimpleImputer()), ("scale", StandardScaler()), ("model", model)])


svm_space = {"model__C": ga.Real(0.01, 100, log=True), "model__gamma": ga.Real(1e-4, 1, log=True)}
network = briskfit.MLPClassifier(learning_rate_init=0.01, tol=0.01, random_state=0)
network_space = {"model__hidden_layer_sizes": ga.Layers(depth=(1, 2), width=(4, 32))}
jobs = {
    "SVC": (briskfit.SVC(), svm_space, classes),
    "SVR": (briskfit.SVR(), svm_space, quantities),
    "Network": (network, network_space, classes),
    "k-NN": (briskfit.KNeighborsClassifier(), {"model__n_neighbors": ga.Integer(1, 30)}, classes),
}
budget = {"cv": 3, "population_size": 8, "max_generations": 5, "random_state": 0}

scores = {}
figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
for (name, (model, space, split)), ax in zip(jobs.items(), axes.flat, strict=True):
    X_train, X_test, y_train, y_test = split
    search = briskfit.GASearchCV(prepared(model), space, **budget).fit(X_train, y_train)
    untuned = prepared(model).fit(X_train, y_train).score(X_test, y_test)
    scores[name] = search.baseline_score_, search.best_score_, untuned, search.score(X_test, y_test)
    print(name, search.best_params_)
    plot.history(search, ax=ax).set_title(name)
figure.savefig("tune.png")

X_train, X_test, y_train, y_test = classes
selector = briskfit.GAFeatureSelector(prepared(briskfit.SVC()), max_features=5, **budget)
selected = make_pipeline(selector, prepared(briskfit.SVC())).fit(X_train, y_train)
print("Selected:", ", ".join(selector.get_feature_names_out()))
scores["SVC, selected columns"] = (
    selector.baseline_score_,
    selector.best_score_,
    scores["SVC"][2],
    selected.score(X_test, y_test),
)

columns = pd.MultiIndex.from_product([["cross-validated", "held out"], ["before", "after"]])
print(pd.DataFrame(scores.values(), list(scores), columns).round(3))
print(
    "Scores are accuracy, or R2 for SVR. The search saw the folds: judge it by the held-out rows."
)
