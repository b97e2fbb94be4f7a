"""The compiled engine. `briskfit.reference._engine` has the same functions in NumPy."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from briskfit._network import Layout, Lesson, Update

_Array: TypeAlias = NDArray[Any]
# An array, or a SciPy CSR matrix in canonical form.
_Matrix: TypeAlias = Any
# The thread count, and a listener for (steps, figure).
_Work: TypeAlias = tuple[int, Callable[[int, float], None] | None]
# max_iter, tol, reassign_tol and target_inertia.
_StopRules: TypeAlias = tuple[int, float, float, float | None]
# Name, gamma, coef0 and degree.
_Kernel: TypeAlias = tuple[str, float, float, int]
# A key and a stream.
_Seed: TypeAlias = tuple[int, int]
# Each gene's low and high, and whether genes are whole numbers.
_Bounds: TypeAlias = tuple[_Array, _Array, bool] | None
# Gene matrices, a matrix of scores, and constraint violations.
_Generation: TypeAlias = tuple[list[_Array], _Array, _Array | None]

version: str
compiler: str

def available_isas() -> list[str]: ...
def active_isa() -> str: ...
def use_isa(name: str, /) -> None: ...
def force_route(choice: str, route: int, /) -> None: ...
def rows_from_columns(parts: list[_Array], float32: bool, work: _Work, /) -> _Array: ...
def max_abs(X: _Matrix, work: _Work, /) -> float: ...
def column_moments(X: _Matrix, work: _Work, /) -> tuple[_Array, _Array]: ...
def random_words(seed: _Seed, count: int, /) -> _Array: ...
def lloyd(
    X: _Matrix,
    weights: _Array | None,
    start: _Array,
    metric: str,
    rules: _StopRules,
    *,
    float32_centers: bool,
    work: _Work,
    streaming: bool = False,
) -> tuple[_Array, _Array, float, str, _Array, _Array]: ...
def stop_reason(
    rules: _StopRules, iteration: int, moved: int, rows: int, shift: float, inertia: float, /
) -> str | None: ...
def unit_center(mean: _Array, /) -> _Array | None: ...
def seed_centers(
    X: _Matrix,
    weights: _Array | None,
    metric: str,
    first: int,
    draws: _Array,
    work: _Work,
    streaming: bool = False,
) -> _Array: ...
def nearest_centers(
    X: _Matrix, centers: _Array, metric: str, work: _Work, limit: float = ...
) -> _Array: ...
def cluster_means(
    X: _Matrix, weights: _Array | None, labels: _Array, clusters: int, work: _Work, /
) -> tuple[_Array, _Array]: ...
def center_costs(
    X: _Matrix, centers: _Array, labels: _Array, metric: str, work: _Work, /
) -> _Array: ...
def inertia(
    X: _Matrix, weights: _Array | None, centers: _Array, labels: _Array, metric: str, work: _Work, /
) -> float: ...
def center_distances(
    X: _Matrix, centers: _Array, metric: str, float32: bool, work: _Work, /
) -> _Array: ...
def silhouettes(
    X: _Matrix, labels: _Array, clusters: int, metric: str, work: _Work, /
) -> _Array: ...

class Index:
    def __init__(
        self, X: _Matrix, p: float, *, any_metric: bool, periods: Sequence[float], work: _Work
    ) -> None: ...
    def nearest(
        self, queries: _Matrix, k: int, p: float, bound: float, work: _Work, /
    ) -> tuple[_Array, _Array]: ...
    def within(
        self,
        queries: _Matrix,
        radii: _Array,
        p: float,
        *,
        distances: bool,
        later_rows_only: bool,
        work: _Work,
    ) -> tuple[_Array, _Array, _Array]: ...
    def weight_within(
        self, queries: _Matrix, radii: _Array, p: float, weights: _Array | None, work: _Work, /
    ) -> _Array: ...

class CoreIndex:
    def __init__(
        self, X: _Matrix, labels: _Array, p: float, eps: float, work: _Work, /
    ) -> None: ...
    def predict(self, queries: _Matrix, work: _Work, /) -> _Array: ...

def dbscan(
    X: _Array, p: float, eps: float, weights: _Array | None, min_weight: float, work: _Work, /
) -> tuple[_Array, _Array, CoreIndex | None]: ...
def dbscan_of_graph(
    count: int,
    neighborhoods: Callable[[_Array], tuple[_Array, _Array]],
    batch: int,
    weights: _Array | None,
    min_weight: float,
    work: _Work,
    /,
) -> tuple[_Array, _Array, None]: ...
def nearest_first(
    offsets: _Array, indices: _Array, distances: _Array, work: _Work, /
) -> tuple[_Array, _Array]: ...
def to_lists(offsets: _Array, values: _Array, bound: int, /) -> list[list[int]]: ...
def float64_rows(X: _Array, ids: _Array, work: _Work, /) -> _Array: ...
def train_svm(
    X: _Matrix,
    order: _Array,
    class_begin: _Array,
    kernel: _Kernel,
    formulation: str,
    *,
    bounds: _Array,
    targets: _Array,
    nu: float,
    epsilon: float,
    tol: float,
    max_iter: int,
    shrinking: bool,
    cache_bytes: float,
    origin: _Array | None,
    work: _Work,
) -> tuple[_Array, ...]: ...

class SupportVectors:
    def __init__(self, X: _Matrix, ids: _Array, kernel: _Kernel, work: _Work, /) -> None: ...
    def decide(
        self, queries: _Matrix, coefficients: _Array, class_begin: _Array, work: _Work, /
    ) -> _Array: ...

def tally_votes(decisions: _Array, classes: int, confidence: bool, work: _Work, /) -> _Array: ...
def select(name: str, parameter: float, scores: _Array, count: int, seed: _Seed, /) -> _Array: ...
def cross(
    name: str,
    parameter: float,
    rate: float,
    population: _Array,
    parents: _Array,
    bounds: _Bounds,
    seed: _Seed,
    /,
) -> _Array: ...
def mutate(
    name: str, parameter: float, rate: float, population: _Array, bounds: _Bounds, seed: _Seed, /
) -> None: ...
def survive(young: _Generation, old: _Generation, elite: int, count: int, /) -> _Generation: ...
def pareto_fronts(scores: _Array, violations: _Array | None, /) -> _Array: ...
def decode_bits(bits: _Array, widths: _Array, gray: _Array, /) -> _Array: ...
def evaluate_compiled(function: Any, points: _Array, work: _Work, /) -> _Array: ...
def column_ranges(X: _Matrix, work: _Work, /) -> _Array: ...
def scatter(
    X: _Matrix, y: _Array, weights: _Array | None, shift: _Array, work: _Work, /
) -> tuple[_Array, _Array]: ...
def scatter_times(
    X: _Matrix, y: _Array, weights: _Array | None, shift: _Array, probes: _Array, work: _Work, /
) -> _Array: ...
def cholesky(matrix: _Array, least_pivot: float, work: _Work, /) -> _Array: ...
def lsqr(
    X: _Matrix,
    roots: _Array,
    means: _Array,
    factors: _Array,
    target: _Array,
    tol: float,
    most_steps: int,
    work: _Work,
    /,
) -> tuple[_Array, bool]: ...
def linear_outputs(
    X: _Matrix, transposed: bool, coefficients: _Array, intercepts: _Array, work: _Work, /
) -> tuple[_Array, float]: ...
def grow_trees(
    X: _Matrix,
    y: _Array,
    classes: int,
    criterion: str,
    weights: _Array | None,
    options: dict[str, Any],
    keys: list[int],
    *,
    draws: int,
    balanced: bool,
    work: _Work,
) -> list[tuple[_Array, _Array, _Array, _Array, _Array, int]]: ...
def bootstrap_counts(weights: _Array | None, rows: int, draws: int, key: int, /) -> _Array: ...
def find_leaves(X: _Matrix, has_gaps: bool, nodes: list[_Array], work: _Work, /) -> _Array: ...
def find_paths(
    X: _Matrix, has_gaps: bool, nodes: list[_Array], work: _Work, /
) -> tuple[_Array, _Array]: ...
def mean_values(
    X: _Matrix, has_gaps: bool, nodes: list[_Array], values: list[_Array], work: _Work, /
) -> _Array: ...
def train_epoch(
    layout: Layout,
    state: _Array,
    lesson: Lesson,
    update: Update,
    steps: int,
    batch: int,
    shuffle: _Seed | None,
    with_outputs: bool,
    work: _Work,
) -> tuple[float, int, _Array | None]: ...
def network_objective(
    layout: Layout, parameters: _Array, lesson: Lesson, with_gradient: bool, work: _Work
) -> tuple[float, _Array]: ...
def network_outputs(layout: Layout, parts: list[_Array], X: _Matrix, work: _Work) -> _Array: ...
