"""The median optimum over several seeds, for briskfit and each peer, at equal evaluations."""

import argparse
import contextlib
import statistics
import time

import joblib

from briskfit.bench._race import Unsupported, format_seconds
from ga_cases import GA, PROBLEMS, inputs_of


def best_value(contender, problem, seed):
    return GA.contenders[contender](**inputs_of(problem), seed=seed)()


def objective_share(problem):
    """How long a briskfit run takes, and how much of that is spent in the objective."""
    inputs, inside = inputs_of(problem), []
    f = inputs.pop("f")

    def timed(x):
        start = time.perf_counter()
        values = f(x)
        inside.append(time.perf_counter() - start)
        return values

    start = time.perf_counter()
    GA.contenders["briskfit"](f=timed, **inputs)()
    return time.perf_counter() - start, sum(inside)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=11)
    parser.add_argument("--peers", nargs="*", default=["genoxide", "pymoo", "pygmo"])
    options = parser.parse_args()
    contenders = ["briskfit", *options.peers]
    print(f"| Problem | {' | '.join(contenders)} | briskfit's engine | Objective |")
    print("|---|" + "--:|" * (len(contenders) + 2))
    for problem in PROBLEMS:
        cells = dict.fromkeys(contenders, "")
        for contender in contenders:
            with contextlib.suppress(ImportError, Unsupported):
                runs = (
                    joblib.delayed(best_value)(contender, problem, s) for s in range(options.seeds)
                )
                cells[contender] = f"{statistics.median(joblib.Parallel(-1)(runs)):.5g}"
        total, inside = min(objective_share(problem) for _ in range(5))
        times = format_seconds(total - inside), format_seconds(inside)
        print(f"| {' | '.join([problem, *cells.values(), *times])} |", flush=True)


if __name__ == "__main__":
    main()
