"""The whole runtime: the actors, with simulations on top."""

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from trilogue.actors.extension import Extension
from trilogue.actors.handlers import Parts
from trilogue.actors.opening import open_extended

from .director import Director

P = ParamSpec("P")
R = TypeVar("R")


def _directed(opener: Callable[Concatenate[Callable[[Parts], Extension], P], R]) -> Callable[P, R]:
    opened = functools.partial(opener, Director)
    opened.__doc__ = opener.__doc__
    return opened


open_runtime = _directed(open_extended)
