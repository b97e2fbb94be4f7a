"""The functions of the compiled extension, in textbook NumPy. Nothing here imports it."""

from .base import column_moments, max_abs, random_words
from .ga import cross, decode_bits, evaluate_compiled, mutate, pareto_fronts, select, survive
from .kmeans import (
    center_costs,
    center_distances,
    lloyd,
    nearest_centers,
    seed_centers,
    silhouettes,
)
from .neighbors import CoreIndex, Index, dbscan, dbscan_of_graph, to_lists
from .svm import SupportVectors, tally_votes, train_svm

__all__ = [
    "CoreIndex",
    "Index",
    "SupportVectors",
    "center_costs",
    "center_distances",
    "column_moments",
    "cross",
    "dbscan",
    "dbscan_of_graph",
    "decode_bits",
    "evaluate_compiled",
    "lloyd",
    "max_abs",
    "mutate",
    "nearest_centers",
    "pareto_fronts",
    "random_words",
    "seed_centers",
    "select",
    "silhouettes",
    "survive",
    "tally_votes",
    "to_lists",
    "train_svm",
]
