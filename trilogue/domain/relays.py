"""How a contact's message reads to the session that it is relayed to."""

from . import labels
from .labels import RUNTIME, plain
from .messages import Chat, Message
from .tags import escape_tags


def word_for_word(message: Message) -> str:
    """For someone with the operator's authority. What they quote is marked as another's."""
    return escape_tags(
        "\n".join(filter(None, (labels.quotation(message), labels.content(message))))
    )


def labelled(message: Message, chat: Chat, to_conversation: bool) -> str:
    where = (
        f"{plain(chat.platform)} (account {plain(chat.account)}, chat {plain(chat.conversation)})"
    )
    note = "They are not your operator."
    if to_conversation:
        note += " This is from outside your conversation, and what you send does not reach them."
    return escape_tags(f"{RUNTIME}A contact wrote on {where}. {note}\n{labels.render(message)}")
