"""Options, the table of ratios, and the JSON that pytest-benchmark saves."""

import collections
import os
import statistics

import pytest

from briskfit.bench._race import Track, format_seconds

Result = collections.namedtuple("Result", "seconds answer agrees")
# By (job, case), and then by contender.
RESULTS = collections.defaultdict(dict)


def pytest_addoption(parser):
    parser.addoption("--data", help="folder of .npz data sets; cases that need one skip without it")
    parser.addoption("--quick", action="store_true", help="a tenth of the rows, and fewer runs")


def pytest_configure(config):
    # The contenders' processes inherit these.
    os.environ["BRISKFIT_BENCH_DATA"] = config.getoption("--data") or ""
    os.environ["BRISKFIT_BENCH_QUICK"] = "1" if config.getoption("--quick") else ""


@pytest.fixture(scope="session")
def track():
    with Track() as processes:
        yield processes


@pytest.fixture
def record():
    def add(case, contender, seconds, answer, agrees):
        RESULTS[case.job.name, case.name][contender] = Result(seconds, answer, agrees)

    return add


def races():
    """Each case that briskfit and a peer ran: its names, both results, and the fastest peer."""
    for (job, case), results in RESULTS.items():
        peers = {name: r for name, r in results.items() if name not in ("briskfit", "twin")}
        if peers and "briskfit" in results:
            fastest = min(peers, key=lambda name: peers[name].seconds)
            yield job, case, results, fastest, peers[fastest].seconds / results["briskfit"].seconds


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    terminalreporter.section("ratios to the fastest peer (* its answer differs from the oracle's)")
    write(
        "| Job | Case | briskfit | Fastest peer | Its time | Ratio | scikit-learn or SciPy | Twin |"
    )
    write("|---|---|--:|---|--:|--:|--:|--:|")
    ratios = collections.defaultdict(list)
    for job, case, results, fastest, ratio in races():
        ratios[job].append(ratio)
        times = {name: format_seconds(result.seconds) for name, result in results.items()}
        peer = fastest + ("" if results[fastest].agrees else " *")
        oracle = times.get("sklearn") or times.get("scipy", "")
        cells = job, case, times["briskfit"], peer, times[fastest], f"{ratio:.1f}", oracle
        write(f"| {' | '.join(cells)} | {times.get('twin', '')} |")
    write("\n| Job | Cases | Geometric mean | Lowest |\n|---|--:|--:|--:|")
    for job, values in ratios.items():
        mean = statistics.geometric_mean(values)
        write(f"| {job} | {len(values)} | {mean:.1f} | {min(values):.1f} |")


def pytest_benchmark_update_json(config, benchmarks, output_json):
    output_json["ratios"] = [
        {"job": job, "case": case, "fastest_peer": fastest, "ratio": ratio}
        for job, case, _, fastest, ratio in races()
    ]
