"""Races briskfit against scikit-learn and SciPy. Run it with ``python -m briskfit.bench``."""

from briskfit.bench._demo import main

__all__ = ["main"]
