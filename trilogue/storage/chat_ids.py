"""The ids of one chat: those that it has had through moves, and that of its person.

Each has scopes of its own, and a pause or a hold under any of them covers them all.
"""

from collections.abc import Container

from trilogue.domain.accounts import Setup
from trilogue.domain.scopes import Scope, ScopeName

from . import contacts, scopes
from .transaction import Reader


def named(db: Reader, setup: Setup, conversation: str) -> list[str]:
    """All the ids of the chat that this one stands for."""
    return _ids(db, setup, conversation, _is_chat(db, setup.account.name, conversation))


def of_scope(db: Reader, setup: Setup, scope: Scope) -> list[str]:
    return _ids(db, setup, scope.conversation, scope.kind_is_known)


def held_as(
    db: Reader, setup: Setup, scope: Scope, holds: Container[ScopeName]
) -> ScopeName | None:
    """A name under which the scope is held, if it is."""
    names = ((scope.account, each, scope.thread) for each in of_scope(db, setup, scope))
    return next((name for name in names if name in holds), None)


def _ids(db: Reader, setup: Setup, conversation: str, is_chat: bool) -> list[str]:
    """A real chat whose id is also some person's has nothing to do with that person."""
    account = setup.account.name
    chat = conversation if is_chat else contacts.chat_of(db, account, conversation)
    _, *people = contacts.names_of(db, account, chat)
    people = [person for person in people if not _is_chat(db, account, person)]
    return sorted({conversation, chat, *people, *setup.other_ids(chat)})


def _is_chat(db: Reader, account: str, conversation: str) -> bool:
    scope = scopes.find(db, account, conversation, "")
    return bool(scope and scope.kind_is_known)
