"""Gives every failure of an HTTP request one shape: `{"error": {"code", "message"}}`."""

import traceback
from collections.abc import Mapping

import msgspec
import structlog
from starlette.exceptions import HTTPException
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from trilogue.domain.errors import Code, TrilogueError

log = structlog.get_logger(__name__)

STATUS = {
    Code.INVALID: 400,
    Code.CONFIG_INVALID: 400,
    Code.ROUTE_INVALID: 400,
    Code.OPERATION_NOT_FOUND: 404,
    Code.ACCOUNT_NOT_FOUND: 404,
    Code.ROUTE_NOT_FOUND: 404,
    Code.SESSION_NOT_FOUND: 404,
    Code.RECEIPT_NOT_FOUND: 404,
    Code.CONFLICT: 409,
    Code.OPERATION_REUSED: 409,
    Code.DECLARED: 409,
    Code.ACCOUNT_EXISTS: 409,
    Code.IDENTITY_MISMATCH: 409,
    Code.ACCOUNT_UNAVAILABLE: 409,
    Code.DATA_DIR_UNUSABLE: 503,
    Code.STORE_UNAVAILABLE: 503,
    Code.RUNTIME_FAILED: 503,
}

# Failures that only a caller over HTTP can meet.
HTTP_CODES = {
    401: "IM_UNAUTHORIZED",
    403: "IM_FOREIGN_ORIGIN",
    404: "IM_NOT_FOUND",
    405: "IM_METHOD_NOT_ALLOWED",
    413: "IM_TOO_LARGE",
    500: "IM_INTERNAL",
}


def json_response(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    headers = {"cache-control": "no-store", **(headers or {})}
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def answering_errors(app: ASGIApp) -> ASGIApp:
    """This also keeps a host's own exception handlers from answering for us."""
    return ExceptionMiddleware(app, {Exception: _answer, HTTPException: _answer})


async def _answer(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, TrilogueError):
        status, code, message = STATUS[error.code], error.code.value, error.message
    elif isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
        code = HTTP_CODES.get(status, Code.INVALID)
    else:
        # The exception's own text is left out even here: it may hold a secret.
        stack = "".join(traceback.format_tb(error.__traceback__, limit=-8))
        log.error("request crashed", error=type(error).__name__, stack=stack)
        status, code = 500, HTTP_CODES[500]
        message = "The request failed unexpectedly. The log tells where."
    return json_response({"error": {"code": code, "message": message}}, status, headers)
