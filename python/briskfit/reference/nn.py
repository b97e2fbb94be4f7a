"""The twin of `briskfit.nn`."""

from typing import ClassVar

from briskfit import nn
from briskfit._checks import Engine
from briskfit.nn import SGD, Adam, Dense, Input, RMSprop
from briskfit.reference import _engine

__all__ = ["SGD", "Adam", "Dense", "Input", "RMSprop", "Sequential"]


class Sequential(nn.Sequential):
    _engine: ClassVar[Engine] = _engine
