"""Requests about messages between sessions."""

from ..operation import Calls


class MailOperations(Calls):
    pass
