"""Times briskfit.dask on two local workers of one thread each.

    python bench/dask_scale.py race --peer-python PYTHON   # An environment that has dask-ml.
    python bench/dask_scale.py memory
    python bench/dask_scale.py dbscan

Every fit has a process and a cluster of its own, so that peak memory is that fit's alone. A small
fit comes first, to leave imports and dask-ml's compilation out of the time.
"""

import argparse
import json
import resource
import subprocess
import sys
import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

WORKERS = 2
WORKER_LIMIT = 500_000_000


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)


def make_model(kind, rows, columns, k, iterations, dtype):
    if kind == "dbscan":
        from briskfit.dask import DBSCAN

        # A row has 8 neighbours on average, at any size.
        return DBSCAN(float(np.sqrt(8 / np.pi / rows)))
    if kind == "dask-ml":
        from dask_ml.cluster import KMeans
    else:
        from briskfit.dask import KMeans
    start = np.random.default_rng(1).random((k, columns), dtype)
    return KMeans(k, init=start, max_iter=iterations, tol=0)


def measure(kind, rows, columns, chunks, k=0, iterations=0, dtype="float64", streamed=False):
    """Fit uniform random rows: held by the workers, or if `streamed` drawn anew for each pass."""

    def data(count, pieces):
        shape, chunk = (count, columns), (count // pieces, columns)
        return da.random.default_rng(0).random(shape, dtype=dtype, chunks=chunk)

    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=WORKER_LIMIT if streamed else "auto",
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        make_model(kind, 8000, columns, k, 2, dtype).fit(data(8000, 8))
        X = data(rows, chunks)
        if not streamed:
            X = X.persist()
            wait(X)
        model = make_model(kind, rows, columns, k, iterations, dtype)
        workers = set(client.nthreads())
        started = time.perf_counter()
        model.fit(X)
        seconds = time.perf_counter() - started
        assert set(client.nthreads()) == workers, "A worker was restarted."
        found = {
            "seconds": round(seconds, 2),
            "worker_MB": max(client.run(peak_megabytes).values()),
            "client_MB": peak_megabytes(),
        }
        if kind != "dbscan":
            assert model.n_iter_ == iterations
            found["center_norm"] = round(float(np.linalg.norm(model.cluster_centers_)), 4)
        return found


def report(python=sys.executable, **case):
    command = [python, __file__, "one", "--case", json.dumps(case)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    found = json.loads(output.splitlines()[-1])
    print(*(f"{name}={value}" for name, value in (case | found).items()), flush=True)
    return found["seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["race", "memory", "dbscan", "one"])
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--case", type=json.loads, help="for 'one': the arguments of measure()")
    options = parser.parse_args()
    if options.part == "one":
        print(json.dumps(measure(**options.case)))
    elif options.part == "race":
        for case in (
            {"rows": 8_000_000, "columns": 8, "k": 16, "dtype": "float64"},
            {"rows": 4_000_000, "columns": 32, "k": 100, "dtype": "float32"},
        ):
            case |= {"chunks": 8, "iterations": 10}
            theirs = report(options.peer_python, kind="dask-ml", **case)
            print(f"speed-up: {theirs / report(kind='briskfit', **case):.1f}")
    elif options.part == "memory":
        # A chunk is 32 MB, so 100 of them are 3.2 times the workers' combined limit.
        for chunks in (10, 100):
            size = {"rows": 250_000 * chunks, "columns": 32, "chunks": chunks, "dtype": "float32"}
            report(kind="briskfit", **size, k=100, iterations=2, streamed=True)
    else:
        for chunks in (2, 20):
            report(kind="dbscan", rows=100_000 * chunks, columns=2, chunks=chunks)


if __name__ == "__main__":
    main()
