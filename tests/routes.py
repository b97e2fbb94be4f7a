"""Forces the choices that cost models normally make; see cpp/base/routes.h."""

import contextlib

from briskfit import _briskfit

_NUMBERS = {"int16": 1, "float": 2, "tree": 1, "tiles": 2, "fresh": 1, "cached": 2}
_NUMBERS |= {"alone": 1, "together": 2, "whole": 3}


@contextlib.contextmanager
def forced(**choices):
    """sketch_coding: "int16" or "float". center_groups: a count.

    neighbor_search, also for the centres of a k-means fit: "tree" or "tiles".
    tree_walk: "alone" or "together". svm_kernel: "fresh", "cached" or "whole".
    None leaves a choice free.
    """
    for choice, route in choices.items():
        _briskfit.force_route(choice, _NUMBERS.get(route, route) or 0)
    try:
        yield
    finally:
        for choice in choices:
            _briskfit.force_route(choice, 0)
