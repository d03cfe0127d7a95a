"""Speaking for a simulated user whose model is too small to call tools."""

from collections.abc import Sequence

from trilogue.domain.entries import AssistantMessage, Entry, UserMessage
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.output import clean_reply
from trilogue.domain.simulations import BY_LIMIT

from .. import messages, simulations
from ..transaction import Tx
from . import injecting, simulating


def voice(tx: Tx, session: str, turn: Sequence[Entry]) -> None:
    """If the session speaks in text, inject the text that ends its turn.

    Run this before the turn's end is stored. After a crash between the two it runs again, and
    finds its message there.
    """
    record = simulations.played_by(tx, session)
    if not (record and record.state == "running" and record.user and record.user.speaks_in_text):
        return
    said = [entry for entry in turn if isinstance(entry, UserMessage | AssistantMessage)]
    first, last = said[0], said[-1]
    if not (isinstance(first, UserMessage) and isinstance(last, AssistantMessage)):
        return
    scope_id, _ = simulations.require(tx, record.id)
    if (text := clean_reply(last.text)) and not messages.by_id(tx, scope_id, first.id):
        try:
            injecting.as_member(tx, record.id, first.id, None, text, record.kind == "group")
        except TrilogueError as error:
            if error.code != Code.TOO_MANY:
                raise
            simulating.begin_stop(tx, record.id, BY_LIMIT, error.message)
