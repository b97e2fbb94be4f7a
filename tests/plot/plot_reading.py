"""Reads back what was drawn."""

import numpy as np
from matplotlib.collections import PathCollection


def dots(ax):
    """The positions in each scatter layer."""
    return [np.asarray(c.get_offsets()) for c in ax.collections if isinstance(c, PathCollection)]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def texts(ax):
    return [text.get_text() for text in ax.texts]


def axis_names(ax):
    return ax.get_xlabel(), ax.get_ylabel()
