"""The functions of the compiled extension, in textbook NumPy. Nothing here imports it."""

from .base import column_moments, column_ranges, max_abs, random_words
from .ga import cross, decode_bits, evaluate_compiled, mutate, pareto_fronts, select, survive
from .kmeans import (
    center_costs,
    center_distances,
    inertia,
    lloyd,
    nearest_centers,
    seed_centers,
    silhouettes,
)
from .linear import cholesky, linear_outputs, lsqr, scatter, scatter_times
from .neighbors import CoreIndex, Index, dbscan, dbscan_of_graph, nearest_first, to_lists
from .networks import network_objective, network_outputs, train_epoch
from .svm import SupportVectors, float64_rows, tally_votes, train_svm
from .trees import bootstrap_counts, find_leaves, find_paths, grow_trees, mean_values

__all__ = [
    "CoreIndex",
    "Index",
    "SupportVectors",
    "bootstrap_counts",
    "center_costs",
    "center_distances",
    "cholesky",
    "column_moments",
    "column_ranges",
    "cross",
    "dbscan",
    "dbscan_of_graph",
    "decode_bits",
    "evaluate_compiled",
    "find_leaves",
    "find_paths",
    "float64_rows",
    "grow_trees",
    "inertia",
    "linear_outputs",
    "lloyd",
    "lsqr",
    "max_abs",
    "mean_values",
    "mutate",
    "nearest_centers",
    "nearest_first",
    "network_objective",
    "network_outputs",
    "pareto_fronts",
    "random_words",
    "scatter",
    "scatter_times",
    "seed_centers",
    "select",
    "silhouettes",
    "survive",
    "tally_votes",
    "to_lists",
    "train_epoch",
    "train_svm",
]
