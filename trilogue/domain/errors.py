"""Errors that callers see: a stable code, and a sentence that names the cause."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator
from enum import StrEnum


class Code(StrEnum):
    INVALID = "IM_INVALID"
    CONFIG_INVALID = "IM_CONFIG_INVALID"
    ROUTE_INVALID = "IM_ROUTE_INVALID"
    OPERATION_NOT_FOUND = "IM_OPERATION_NOT_FOUND"
    ACCOUNT_NOT_FOUND = "IM_ACCOUNT_NOT_FOUND"
    ROUTE_NOT_FOUND = "IM_ROUTE_NOT_FOUND"
    SESSION_NOT_FOUND = "IM_SESSION_NOT_FOUND"
    RECEIPT_NOT_FOUND = "IM_RECEIPT_NOT_FOUND"
    WORKSPACE_NOT_FOUND = "IM_WORKSPACE_NOT_FOUND"
    CONVERSATION_NOT_FOUND = "IM_CONVERSATION_NOT_FOUND"
    OUTBOUND_NOT_FOUND = "IM_OUTBOUND_NOT_FOUND"
    TOKEN_NOT_FOUND = "IM_TOKEN_NOT_FOUND"
    ACCOUNT_SETUP_NOT_FOUND = "IM_ACCOUNT_SETUP_NOT_FOUND"
    LOGIN_NOT_FOUND = "IM_LOGIN_NOT_FOUND"
    ENDPOINT_NOT_FOUND = "IM_ENDPOINT_NOT_FOUND"
    FILE_NOT_FOUND = "IM_FILE_NOT_FOUND"
    ASK_NOT_FOUND = "IM_ASK_NOT_FOUND"
    MESSAGE_NOT_FOUND = "IM_MESSAGE_NOT_FOUND"
    PRESET_NOT_FOUND = "IM_PRESET_NOT_FOUND"
    SERVER_NOT_FOUND = "IM_SERVER_NOT_FOUND"
    WATCHER_NOT_FOUND = "IM_WATCHER_NOT_FOUND"
    PERMISSION_NOT_FOUND = "IM_PERMISSION_NOT_FOUND"
    SIMULATION_INSTANCE_NOT_FOUND = "IM_SIMULATION_INSTANCE_NOT_FOUND"
    SIMULATION_INSTANCE_NOT_RUNNING = "IM_SIMULATION_INSTANCE_NOT_RUNNING"
    SIMULATION_INSTANCE_ACTIVE = "IM_SIMULATION_INSTANCE_ACTIVE"
    SIMULATION_TARGET_INVALID = "IM_SIMULATION_TARGET_INVALID"
    SIMULATION_CREATE_FAILED = "IM_SIMULATION_CREATE_FAILED"
    UNSUPPORTED = "IM_UNSUPPORTED"
    JSONL_INVALID = "IM_JSONL_INVALID"
    FORBIDDEN = "IM_FORBIDDEN"
    OUTBOUND_STATE_INVALID = "IM_OUTBOUND_STATE_INVALID"
    SUBSCRIBER_DROPPED = "IM_SUBSCRIBER_DROPPED"
    UNAUTHORIZED = "IM_UNAUTHORIZED"
    FOREIGN_ORIGIN = "IM_FOREIGN_ORIGIN"
    NOT_FOUND = "IM_NOT_FOUND"
    METHOD_NOT_ALLOWED = "IM_METHOD_NOT_ALLOWED"
    TOO_LARGE = "IM_TOO_LARGE"
    TOO_MANY = "IM_TOO_MANY"
    INTERNAL = "IM_INTERNAL"
    TOOL_FAILED = "IM_TOOL_FAILED"
    UNREACHABLE = "IM_UNREACHABLE"
    CONFLICT = "IM_CONFLICT"
    OPERATION_REUSED = "IM_OPERATION_REUSED"
    DECLARED = "IM_DECLARED"
    ACCOUNT_EXISTS = "IM_ACCOUNT_EXISTS"
    IDENTITY_MISMATCH = "IM_IDENTITY_MISMATCH"
    ACCOUNT_UNAVAILABLE = "IM_ACCOUNT_UNAVAILABLE"
    DATA_DIR_UNUSABLE = "IM_DATA_DIR_UNUSABLE"
    STORE_UNAVAILABLE = "IM_STORE_UNAVAILABLE"
    RUNTIME_FAILED = "IM_RUNTIME_FAILED"


class TrilogueError(Exception):
    """A refusal or failure whose message is safe to show and to log."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class StoreUnavailable(TrilogueError):
    """A write was not acknowledged. It may or may not be on disk: ask for its receipt."""

    def __init__(self, cause: str) -> None:
        super().__init__(Code.STORE_UNAVAILABLE, f"The store is unavailable: {cause}.")


class RuntimeFailed(TrilogueError):
    """The runtime cannot go on. Everything acknowledged is on disk, and a new one resumes it."""

    def __init__(self, message: str) -> None:
        super().__init__(Code.RUNTIME_FAILED, message)


def invalid(message: str) -> TrilogueError:
    return TrilogueError(Code.INVALID, message)


def misconfigured(message: str) -> TrilogueError:
    return TrilogueError(Code.CONFIG_INVALID, message)


def check_revision(subject: str, actual: int, expected: int) -> None:
    if actual != expected:
        problem = f"{subject} is at revision {actual}, not {expected}: read it again."
        raise TrilogueError(Code.CONFLICT, problem)


def declared(subject: str, declared_in: str) -> TrilogueError:
    problem = f"This {subject} belongs to {declared_in}: change it there and restart."
    return TrilogueError(Code.DECLARED, problem)


@contextlib.contextmanager
def blaming(place: str) -> Iterator[None]:
    """Say where the block's error is, outermost place first."""
    try:
        yield
    except TrilogueError as error:
        raise TrilogueError(Code.CONFIG_INVALID, f"{place}: {error.message}") from None


def first_cause(error: BaseException) -> BaseException:
    """The first real exception inside any groups that nurseries have wrapped it in."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def suggest(wrong: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the nearest known one, or lists them all."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(wrong[:100].lower(), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Known: {', '.join(names)}." if names else "None is defined."
