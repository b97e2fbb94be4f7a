"""Compiles rastrigin.pyx and minimises it on all cores, with no Python call for each point.

Needs Cython, setuptools and a C compiler: python run.py
"""

import importlib
import sys
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

from briskfit import ga


def build(folder):
    """Compile the objective into `folder`, and return it."""
    extension = Extension("rastrigin", [str(Path(__file__).with_name("rastrigin.pyx"))])
    modules = cythonize(extension, include_path=[ga.get_include()], build_dir=folder, quiet=True)
    options = ["--quiet", "build_ext", "--build-lib", folder, "--build-temp", folder]
    setup(name="rastrigin", ext_modules=modules, script_args=options)
    sys.path.insert(0, folder)
    return importlib.import_module("rastrigin").objective


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        result = ga.minimize(build(folder), [(-5.12, 5.12)] * 10, target=1e-6, random_state=0)
    print(f"Reached {result.fun:.2g} after {result.nfev} evaluations.")
