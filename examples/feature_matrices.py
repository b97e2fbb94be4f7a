"""A mixed table, images and text become feature matrices, which are clustered and classified."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_digits, load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from briskfit import SVC, KMeans, plot

rng = np.random.default_rng(0)

# A table with gaps, and one column of words.
wines, grower = load_wine(return_X_y=True, as_frame=True)
wines = wines.mask(rng.random(wines.shape) < 0.05)
wines["hue"] = pd.qcut(wines["hue"], 3, ["purple", "red", "brick"])
encode = ColumnTransformer(
    [("hue", OneHotEncoder(), ["hue"])],
    remainder=make_pipeline(SimpleImputer(), StandardScaler()),
)

# An 8 x 8 image becomes a row of 64 pixels.
digits = load_digits()
flatten = FunctionTransformer(lambda images: images.reshape(len(images), -1))

# Made-up notes become sparse word counts.
topics = {
    "cars": "engine tyre brake wheel fuel gear clutch road",
    "food": "bread soup salt oven butter onion flour pan",
    "music": "piano chord song drum tempo choir violin tune",
}
common = "the a new old good with and some very my"
topic = rng.choice(list(topics), 300)
notes = [" ".join(rng.choice(f"{topics[name]} {common}".split(), 12)) for name in topic]

jobs = [
    ("Wine table", wines, grower, encode, "euclidean"),
    ("Digit images", digits.images, digits.target, flatten, "euclidean"),
    ("Word counts", notes, topic, CountVectorizer(), "cosine"),
]
figure, axes = plt.subplots(1, 3, figsize=(15, 4.5), layout="constrained")
for (title, data, labels, features, metric), ax in zip(jobs, axes, strict=True):
    kmeans = KMeans(len(set(labels)), metric=metric, n_init=5, random_state=0)
    agreement = adjusted_rand_score(labels, make_pipeline(features, kmeans).fit_predict(data))
    accuracy = cross_val_score(make_pipeline(features, SVC()), data, labels).mean()
    print(f"{title}: adjusted Rand index {agreement:.2f}, cross-validated accuracy {accuracy:.2f}")
    plot.clusters(kmeans, features.transform(data), ax=ax).set_title(title)
figure.savefig("feature_matrices.png")
