"""Small dense networks in the manner of Keras, on the trainer behind `MLPRegressor`."""

from briskfit.nn._parts import SGD, Adam, Dense, History, Input, RMSprop
from briskfit.nn._sequential import Sequential

__all__ = ["SGD", "Adam", "Dense", "History", "Input", "RMSprop", "Sequential"]
