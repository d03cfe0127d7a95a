"""Requests about what a harness asks leave to do."""

from ..operation import Calls


class PermissionOperations(Calls):
    pass
