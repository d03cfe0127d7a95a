"""Moved to `trilogue.stress.turns`."""

from trilogue.stress.turns import Figures  # noqa: F401
from trilogue.stress.turns import converse as _converse  # noqa: F401
from trilogue.stress.turns import numbered as _names  # noqa: F401
from trilogue.stress.turns import warm_up as _warm_up  # noqa: F401
