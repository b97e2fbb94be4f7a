"""Times every public call against the peers, on each size and form of input. Linux only.

    python bench/sweep.py [--only REGEX] [--json FILE]

REGEX selects among names such as "SVC 10x float32 2 threads".
"""

import argparse
import contextlib
import ctypes
import functools
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path

from briskfit.bench._race import Track, Unsupported, repeat_timed
from sweep_report import report
from sweep_subjects import FORMS, SUBJECTS, data_for, training_rows

SIZES = ("tiny", "usual", "10x")
AVX2 = {
    "BRISKFIT_ISA": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
# Each with its cores, its environment and its sizes.
SETTINGS = {
    "2 threads": (2, {}, SIZES),
    "1 thread": (1, {}, ("usual",)),
    "AVX2": (2, AVX2, ("usual",)),
}
IMPORTS = {
    "KMeans": {"briskfit": "briskfit", "sklearn": "sklearn.cluster"},
    "SVC": {"briskfit": "briskfit", "sklearn": "sklearn.svm"},
    "RandomForestClassifier": {"briskfit": "briskfit", "sklearn": "sklearn.ensemble"},
    "MLPClassifier": {"briskfit": "briskfit", "sklearn": "sklearn.neural_network"},
    "KDTree": {"briskfit": "briskfit", "scipy": "scipy.spatial"},
}
FIT_SECONDS, QUERY_SECONDS, LONG_SECONDS = 0.1, 0.03, 0.5


def resident_bytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def measure(number, size, form, contender):
    """For each call: the median seconds and the answer's digest. Also the fit's peak memory."""
    warnings.simplefilter("ignore")
    subject = SUBJECTS[number]
    data = data_for(subject, size, form)
    try:
        fit = subject.fits[contender](data)
    except (ImportError, Unsupported):
        return {}, 0
    peaks = []

    def fit_and_note_peak():
        if peaks:
            return fit()
        # Memory that malloc has kept would hide the fit's, and the peak must start from now.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before, model = resident_bytes("VmRSS"), fit()
        peaks.append(resident_bytes("VmHWM") - before)
        return model

    results = {}
    # A peer may lack a call, or refuse a form of input.
    refusals = () if contender == "briskfit" else (AttributeError, TypeError, ValueError)
    with contextlib.suppress(*refusals):
        times, model = repeat_timed(fit_and_note_peak, FIT_SECONDS, LONG_SECONDS)
        results["fit"] = (
            statistics.median(times),
            subject.check and subject.check.digest(model, data),
        )
    if not results or not subject.calls:
        return results, sum(peaks)
    model.sweep_radius, row = data.radius, data.X_test[:1]
    queries = [(call, call.name, data.X_test) for call in subject.calls]
    queries += [(subject.calls[0], "one row", row)] * (size != "tiny")
    for call, name, X in queries:
        with contextlib.suppress(*refusals):
            times, result = repeat_timed(
                functools.partial(call.run, model, X), QUERY_SECONDS, LONG_SECONDS
            )
            results[name] = statistics.median(times), X is not row and call.digest(result, data)
    return results, sum(peaks)


def race(track, number, size, form, setting):
    """A record for each call of one subject on one input."""
    subject = SUBJECTS[number]
    names = [name for name in subject.fits if size != "10x" or name not in subject.too_slow]
    found = {name: track.call(name, measure, number, size, form, name) for name in names}
    checks = {call.name: call.agrees for call in [*subject.calls, subject.check] if call}
    for call, (_, answer) in found["briskfit"][0].items():
        entered = {name: found[name][0][call] for name in names if call in found[name][0]}
        expected = list(entered.values())[1:2]
        yield {
            **{"subject": subject.name, "call": call, "size": size, "form": form},
            "setting": setting,
            "shape": f"{training_rows(subject, size, form):,} x {subject.columns}",
            "seconds": {name: seconds for name, (seconds, _) in entered.items()},
            "agrees": all(call not in checks or checks[call](answer, e) for _, e in expected),
            "answers": {name: str(digest) for name, (_, digest) in entered.items()},
            "peak_bytes": {name: found[name][1] for name in entered if call == "fit"},
        }


def import_records(pattern):
    for name, modules in IMPORTS.items():
        if not re.search(pattern, f"{name} import"):
            continue
        times = {contender: [] for contender in modules}
        for _, (contender, module) in itertools.product(range(11), modules.items()):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", f"from {module} import {name}"], check=True)
            times[contender].append(time.perf_counter() - start)
        seconds = {contender: statistics.median(own) for contender, own in times.items()}
        place = {"size": "", "form": "", "setting": "2 threads"}
        yield {"subject": name, "call": "import", **place, "seconds": seconds, "agrees": True}


def records(pattern):
    yield from import_records(pattern)
    cores = sorted(os.sched_getaffinity(0))
    for setting, (threads, environment, sizes) in SETTINGS.items():
        # The contenders' processes inherit the mask, and every library sizes its pool by it.
        os.sched_setaffinity(0, cores[:threads])
        with Track(environment) as track:
            for (number, subject), size, form in itertools.product(
                enumerate(SUBJECTS), sizes, FORMS
            ):
                name = f"{subject.name} {size} {form} {setting}"
                if re.search(pattern, name) and (form != "CSR" or subject.sparse_rows):
                    print(name, file=sys.stderr, flush=True)
                    yield from race(track, number, size, form, setting)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX")
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    found = []
    for record in records(options.only):
        found.append(record)
        if options.json:
            options.json.write_text(json.dumps(found))
    print(report(found))
    return 0 if all(record["agrees"] for record in found) else 1


if __name__ == "__main__":
    raise SystemExit(main())
