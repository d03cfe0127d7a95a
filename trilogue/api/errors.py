"""Gives every failure of an HTTP request one shape: `{"error": {"code", "message"}}`."""

import traceback
from collections.abc import Mapping

import msgspec
import structlog
from starlette.exceptions import HTTPException
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp

from trilogue.domain.errors import Code, TrilogueError

from .records import Cause, Failure

log = structlog.get_logger(__name__)

_CODES = {
    400: [
        Code.INVALID,
        Code.CONFIG_INVALID,
        Code.ROUTE_INVALID,
        Code.JSONL_INVALID,
        Code.UNSUPPORTED,
    ],
    401: [Code.UNAUTHORIZED],
    403: [Code.FORBIDDEN, Code.FOREIGN_ORIGIN],
    404: [Code.NOT_FOUND, *(code for code in Code if code.name.endswith("_NOT_FOUND"))],
    405: [Code.METHOD_NOT_ALLOWED],
    409: [
        Code.CONFLICT,
        Code.OPERATION_REUSED,
        Code.DECLARED,
        Code.ACCOUNT_EXISTS,
        Code.IDENTITY_MISMATCH,
        Code.ACCOUNT_UNAVAILABLE,
        Code.OUTBOUND_STATE_INVALID,
        Code.SIMULATION_INSTANCE_NOT_RUNNING,
        Code.SIMULATION_INSTANCE_ACTIVE,
        Code.SIMULATION_TARGET_INVALID,
        Code.SIMULATION_CREATE_FAILED,
    ],
    413: [Code.TOO_LARGE],
    429: [Code.TOO_MANY],
    500: [Code.INTERNAL],
    502: [Code.TOOL_FAILED],
    503: [
        Code.STORE_UNAVAILABLE,
        Code.DATA_DIR_UNUSABLE,
        Code.RUNTIME_FAILED,
        Code.SUBSCRIBER_DROPPED,
        Code.UNREACHABLE,
    ],
}
STATUS = {code: status for status, codes in _CODES.items() for code in codes}


def json_response(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    headers = {"cache-control": "no-store", **(headers or {})}
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def answering_errors(app: ASGIApp) -> ASGIApp:
    """This also keeps a host's own exception handlers from answering for us.

    A websocket that has not been accepted gets the same answer to its handshake.
    """
    return ExceptionMiddleware(app, {Exception: _answer, HTTPException: _answer})


def log_crash(error: BaseException) -> None:
    # The exception's own text is left out even here: it may hold a secret.
    stack = "".join(traceback.format_tb(error.__traceback__, limit=-8))
    log.error("request crashed", error=type(error).__name__, stack=stack)


async def _answer(request: HTTPConnection, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    if isinstance(error, TrilogueError):
        status, code, message = STATUS[error.code], error.code, error.message
    elif isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
        code = _CODES.get(status, _CODES[400])[0]
    else:
        log_crash(error)
        status, code = 500, Code.INTERNAL
        message = "The request failed unexpectedly. The log tells where."
    if status == 401:
        headers = {"www-authenticate": "Bearer"}
    return json_response(Failure(Cause(code, message)), status, headers)
