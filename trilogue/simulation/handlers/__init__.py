"""What each operation on simulations does. A handler has the name of its operation."""

from trilogue.actors.handlers import Handler, handlers_in

HANDLERS: dict[str, Handler] = handlers_in(__name__, __path__)
