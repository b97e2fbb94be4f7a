"""Made-up used cars by price and mileage: clusters, a regression line, a tree and SVMs."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import briskfit
from briskfit import plot

rng = np.random.default_rng(0)
kind = rng.choice(3, 600, p=[0.5, 0.35, 0.15])
mileage = rng.normal(np.take([70_000, 35_000, 25_000], kind), 9_000).clip(500)
price = rng.normal(np.take([17_000, 25_000, 46_000], kind) - 0.1 * mileage, 2_800).clip(1_000)
cars = pd.DataFrame({"mileage": mileage, "price": price}).round()
engine = np.where(price + rng.normal(0, 3_000, len(price)) > 20_000, "large", "small")

# Distances need columns on one scale.
scaled = StandardScaler().set_output(transform="pandas").fit_transform(cars).add_suffix(" (scaled)")
choice = briskfit.choose_k(scaled, range(2, 9), random_state=0)
dbscan = briskfit.DBSCAN(eps=0.2, min_samples=8).fit(scaled)
print(f"k-means: {choice.best_k} clusters")
print(f"DBSCAN: {dbscan.labels_.max() + 1} clusters, {np.sum(dbscan.labels_ < 0)} cars as noise")

figure, axes = plt.subplots(2, 2, figsize=(11, 8), layout="constrained")
plot.choose_k(choice, ax=axes[0, 0])
plot.clusters(choice.best_estimator, scaled, ax=axes[0, 1]).set_title("k-means")
plot.k_distances(scaled, min_samples=8, eps=dbscan.eps, ax=axes[1, 0])
plot.clusters(dbscan, scaled, ax=axes[1, 1]).set_title("DBSCAN")
figure.savefig("cars_clusters.png")

line = briskfit.LinearRegression().fit(cars[["mileage"]], cars["price"])
offers = pd.DataFrame({"mileage": [50_000, 400_000]})
print(offers.assign(price=line.predict(offers).round(), in_range=line.in_range(offers)))

tree = briskfit.DecisionTreeClassifier(max_depth=2, random_state=0).fit(cars, engine)
print(tree.rules())
print("The first car:", " and ".join(tree.explain(cars.iloc[0])))

figure, (left, right) = plt.subplots(1, 2, figsize=(13, 4.5), layout="constrained")
cars.plot.scatter("mileage", "price", s=8, title="Regression line", ax=left)
left.plot(cars["mileage"], line.predict(cars[["mileage"]]), color="black")
plot.tree(tree, ax=right).set_title("Engine size")
figure.savefig("cars_line_and_tree.png")

figure, axes = plt.subplots(2, 2, figsize=(11, 8), layout="constrained")
for kernel, ax in zip(["linear", "poly", "rbf"], axes.flat, strict=False):
    svm = make_pipeline(StandardScaler(), briskfit.SVC(kernel=kernel, coef0=1))
    accuracy = cross_val_score(svm, cars, engine).mean()
    plot.boundary(svm.fit(cars, engine), cars, engine, ax=ax)
    ax.set_title(f"Engine size, {kernel} kernel: accuracy {accuracy:.0%}")
usual = make_pipeline(StandardScaler(), briskfit.OneClassSVM(nu=0.05)).fit(cars)
plot.boundary(usual, cars, ax=axes[1, 1]).set_title("Unusual cars, by a one-class SVM")
figure.savefig("cars_svm.png")
