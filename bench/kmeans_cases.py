"""k-means, its predictions and the silhouette."""

import numpy as np

from briskfit.bench import _jobs as jobs
from briskfit.bench._demo import from_rows, photo_pixels
from briskfit.bench._race import Case, Job, Unsupported
from inputs import blobs, hashed, noise, real, size, text

F32 = np.float32
LIBRARIES = {"sklearn": "sklearn.cluster", "intelex": "sklearnex.cluster"}


def as_float32(X):
    if not isinstance(X, np.ndarray):
        raise Unsupported("no sparse input")
    return X.astype(F32, copy=False)


def faiss_from_start(X, start, iterations=30):
    import faiss

    X, start = as_float32(X), as_float32(start)
    model = faiss.Kmeans(
        X.shape[1],
        len(start),
        niter=iterations,
        max_points_per_centroid=len(X),
        min_points_per_centroid=1,
    )

    def call():
        model.train(X, init_centroids=start)
        model.assign(X)
        return model.centroids

    return call


def superkmeans_from_own_start(X, start, iterations=30):
    """It takes no start and is approximate, so only its time can be compared."""
    from superkmeans import SuperKMeans

    X = as_float32(X)
    options = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X), "hierarchical": False}

    def call():
        model = SuperKMeans(
            len(start), X.shape[1], iters=iterations, early_termination=False, **options
        )
        model.assign(X, centers := model.train(X))
        return centers

    return call


FROM_START = jobs.KMEANS.against(
    jobs.by_library(jobs.fit_kmeans, **LIBRARIES)
    | {"faiss": faiss_from_start, "superkmeans": superkmeans_from_own_start}
)


def fit_defaults(library, X, k):
    return lambda: [library.KMeans(k, random_state=seed).fit(X) for seed in range(3)]


def fastkmeanspp_defaults(X, k):
    import fastkmeanspp

    return fit_defaults(fastkmeanspp, as_float32(X), k)


DEFAULTS = Job(
    "k-means, 3 default fits",
    jobs.by_library(fit_defaults, **LIBRARIES) | {"fastkmeanspp": fastkmeanspp_defaults},
    "sklearn",
    lambda models, X, k: np.mean([jobs.inertia_of(model, X) for model in models]),
    # In float32 a seed gives another clustering than scikit-learn's, of about the same quality.
    jobs.within(0.01),
    "mean inertia {:.7g}".format,
)
SPARSE = Job(**{**vars(FROM_START), "name": "k-means, sparse"})


def use_model(library, X, start, method):
    model = library.KMeans(len(start), init=start, max_iter=1).fit(np.vstack([start, start]))
    return lambda: getattr(model, method)(X)


def using(method):
    return Job(
        f"k-means {method}",
        jobs.by_library(
            lambda *args, **inputs: use_model(*args, **inputs, method=method), **LIBRARIES
        ),
        "sklearn",
        lambda values, **_: float(values.sum(dtype=np.float64)),
        jobs.within(1e-4),
    )


SILHOUETTE = Job(
    "silhouette",
    jobs.by_library(
        lambda library, X, y: lambda: library.silhouette_score(X, y), sklearn="sklearn.metrics"
    ),
    "sklearn",
    lambda score, **_: score,
    jobs.within(1e-6),
)


def china():
    pixels = photo_pixels()
    return (pixels[:: len(pixels) // size(len(pixels))] / 255).astype(F32)


def labelled(X, y):
    return {"X": X, "y": y}


SLOW = ("superkmeans",)
CASES = [
    Case(FROM_START, "china k=64 f32", lambda: from_rows(china(), 64)),
    Case(FROM_START, "cities k=1000", lambda: from_rows(real("cities")[0], 1000), without=SLOW),
    Case(FROM_START, "letter k=26", lambda: from_rows(real("letter", True)[0], 26), twin=True),
    Case(
        FROM_START, "blobs 1Mx32 k=100 f32", lambda: from_rows(blobs(10**6, 32, 100, 6, F32), 100)
    ),
    Case(
        FROM_START, "fashion k=256 f32", lambda: from_rows(real("fashion_test")[0].astype(F32), 256)
    ),
    Case(FROM_START, "noise 1Mx2 k=2", lambda: from_rows(noise(10**6, 2), 2), without=SLOW),
    Case(FROM_START, "noise 200kx64 k=8 f32", lambda: from_rows(noise(200_000, 64, F32), 8)),
    Case(FROM_START, "noise 100kx100 k=300 f32", lambda: from_rows(noise(100_000, 100, F32), 300)),
    Case(FROM_START, "noise 20kx1000 k=50 f32", lambda: from_rows(noise(20_000, 1000, F32), 50)),
    Case(FROM_START, "noise 40kx12 k=4000", lambda: from_rows(noise(40_000, 12), 4000)),
    Case(FROM_START, "noise 500x20k k=8", lambda: from_rows(noise(500, 20_000), 8), without=SLOW),
    Case(
        DEFAULTS,
        "blobs 200kx32 k=100 f32",
        lambda: {"X": blobs(200_000, 32, 100, 6, F32), "k": 100},
    ),
    Case(DEFAULTS, "shuttle k=7", lambda: {"X": real("shuttle", True)[0], "k": 7}),
    Case(DEFAULTS, "blobs 150x4 k=3", lambda: {"X": blobs(150, 4, 3, 2), "k": 3}, twin=True),
    Case(SPARSE, "text 20k k=5", lambda: from_rows(text(20_000)[0], 5), without=("intelex",)),
    Case(SPARSE, "text 20k k=50", lambda: from_rows(text(20_000)[0], 50), without=("intelex",)),
    Case(
        SPARSE,
        "hashed text 5k k=10",
        lambda: from_rows(hashed(text(5000)[0]), 10),
        without=("intelex",),
    ),
    *(
        Case(using(method), name, inputs)
        for method in ("predict", "transform")
        for name, inputs in {
            "china k=64 f32": lambda: from_rows(china(), 64),
            "noise 500kx20 k=5": lambda: from_rows(noise(500_000, 20), 5),
            "fashion k=256": lambda: from_rows(real("fashion_test")[0], 256),
        }.items()
    ),
    Case(SILHOUETTE, "letter", lambda: labelled(*real("letter", True))),
    Case(SILHOUETTE, "fashion", lambda: labelled(*real("fashion_test"))),
    Case(SILHOUETTE, "text 5k", lambda: labelled(*text(5000))),
]
