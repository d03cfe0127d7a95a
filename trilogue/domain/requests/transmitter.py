"""Requests about reaching a person, and bringing their answer back."""

from ..operation import Calls


class TransmitterOperations(Calls):
    pass
