"""What needs a process of its own: importing, forking, exiting and running out of memory."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import briskfit
from briskfit import _briskfit
from briskfit._threads import default_threads

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's process controls")


def run(script, **variables):
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), **variables},
        capture_output=True,
        text=True,
        timeout=120,
    )


def output_of(script, **variables):
    done = run(script, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_import_loads_nothing_heavy():
    loaded = output_of("import sys, briskfit; print(*sys.modules)").split()
    assert "briskfit._briskfit" in loaded
    assert not {"sklearn", "scipy", "joblib", "tqdm", "pandas"} & set(loaded)


def test_every_public_name_loads():
    assert [name for name in dir(briskfit) if not hasattr(briskfit, name)] == []
    assert not hasattr(briskfit, "KMedoids")


def test_show_config(capsys, isa):
    briskfit.show_config()
    shown = capsys.readouterr().out
    assert f"briskfit {briskfit.__version__}\ncompiler: {_briskfit.compiler}\n" in shown
    assert f"instruction set: {isa} " in shown
    assert f"threads: {default_threads()}\n" in shown


@pytest.mark.parametrize("name", _briskfit.available_isas())
def test_the_environment_chooses_the_instruction_set(name):
    shown = output_of("import briskfit; briskfit.show_config()", BRISKFIT_ISA=name)
    assert f"instruction set: {name} " in shown


def test_an_unknown_instruction_set_is_refused_with_the_choices():
    error = run("import briskfit", BRISKFIT_ISA="mmx").stderr.splitlines()[-1]
    assert all(word in error for word in ("ValueError", "mmx", *_briskfit.available_isas()))


@linux_only
def test_threads_follow_the_affinity_mask_and_start_only_for_large_input():
    script = """
        import os
        from estimators import briskfit, sample
        from briskfit._threads import default_threads

        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(default_threads())
        before = len(os.listdir("/proc/self/task"))
        briskfit.KMeans(n_jobs=4).fit(sample()[0]).predict(sample()[0])
        print(len(os.listdir("/proc/self/task")) - before)
        briskfit.KMeans(n_jobs=4).fit(sample(100_000)[0])
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert output_of(script).split() == ["1", "0", "3"]


@linux_only
def test_fork_after_and_during_threaded_work():
    script = """
        import os, signal, threading
        from estimators import ESTIMATORS, assert_same, briskfit, make, outcome, sample

        X, y = sample(1500)
        large = sample(50_000)[0]

        def fork_and_refit(cls):
            expected = outcome(make(cls, n_jobs=2).fit(X, y), X)
            child = os.fork()
            signal.alarm(60)
            assert_same(outcome(make(cls, n_jobs=2).fit(X, y), X), expected)
            if child == 0:
                os._exit(0)
            print(os.waitpid(child, 0)[1], flush=True)

        def keep_the_pool_busy():
            while not finished.is_set():
                briskfit.KMeans(50, random_state=0, n_jobs=2).fit(large)

        for cls in ESTIMATORS:
            fork_and_refit(cls)
        finished = threading.Event()
        threading.Thread(target=keep_the_pool_busy).start()
        try:
            for cls in ESTIMATORS:
                fork_and_refit(cls)
        finally:
            finished.set()
    """
    assert set(output_of(script).split()) == {"0"}


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_exit_while_a_daemon_thread_works(n_jobs):
    script = f"""
        import threading, time
        from estimators import briskfit, sample

        model = briskfit.KMeans(1000, n_init=1000, n_jobs={n_jobs})
        threading.Thread(target=model.fit, args=sample(50_000, 30), daemon=True).start()
        time.sleep(0.1)
        print("done")
    """
    assert output_of(script) == "done\n"


@linux_only
@pytest.mark.caps_memory
@pytest.mark.parametrize("n_jobs", [1, 4])
def test_running_out_of_memory_raises_and_leaves_the_estimator_as_it_was(n_jobs):
    script = f"""
        import resource
        from estimators import ESTIMATORS, assert_same, make, outcome, sample

        X, y = sample()
        large = sample(5_000_000, 4)
        limits = resource.getrlimit(resource.RLIMIT_AS)
        for cls in ESTIMATORS:
            model = make(cls, n_jobs={n_jobs}).fit(X, y)
            before = outcome(model, X)
            for megabytes in (2, 12, 30):
                with open("/proc/self/statm") as sizes:
                    used = int(sizes.read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), limits[1]))
                try:
                    model.fit(*large)
                    print("fitted", cls.__name__)
                except MemoryError:
                    print("MemoryError")
                resource.setrlimit(resource.RLIMIT_AS, limits)
                assert_same(outcome(model, X), before)
    """
    # Otherwise malloc holds address space in reserve, which the cap would not cover.
    printed = output_of(script, MALLOC_ARENA_MAX="1", MALLOC_MMAP_THRESHOLD_="131072")
    assert set(printed.split()) == {"MemoryError"}
