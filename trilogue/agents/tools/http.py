"""A tool that makes one HTTP request, declared as data."""

import decimal
import inspect
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import attrs
import httpx
import msgspec

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.secrets import Secrets
from trilogue.domain.shapes import build, duration
from trilogue.transports.http import HttpClient, Response
from trilogue.transports.protocol import TransportError

from . import Tool, ToolContext, ToolError
from .http_template import RequestTemplate
from .parameters import Parameters

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
_ERROR_EXCERPT = 500
_JSON_IN = msgspec.json.Decoder(float_hook=decimal.Decimal)
_JSON_OUT = msgspec.json.Encoder(decimal_format="number")


@attrs.frozen(kw_only=True)
class HttpParameter:
    """A value that the model supplies."""

    description: str = ""
    type: Literal["string", "integer", "number", "boolean"] = "string"
    required: bool = True
    choices: tuple[str, ...] = ()

    def __attrs_post_init__(self) -> None:
        if self.choices and self.type != "string":
            raise ValueError("Only a string can have choices")


def _parameters(declared: Mapping[str, Any]) -> Mapping[str, HttpParameter]:
    """Each is a table, or just its description."""
    parameters = {}
    for name, value in declared.items():
        if isinstance(value, str):
            value = {"description": value}
        if not isinstance(value, Mapping | HttpParameter):
            raise ValueError(f"Expected a description or a table for {name!r}")
        try:
            parameters[name] = build(HttpParameter, value) if isinstance(value, Mapping) else value
        except TrilogueError as error:
            raise ValueError(f"In {name!r}: {error}") from None
    return parameters


def _method(name: str) -> str:
    if name.upper() not in ("GET", "POST", "PUT", "PATCH", "DELETE"):
        raise ValueError("Expected GET, POST, PUT, PATCH or DELETE")
    return name.upper()


@attrs.frozen(kw_only=True)
class HttpTool:
    """`url`, `headers` and `body` may hold `{placeholders}`: see `RequestTemplate`."""

    name: str
    description: str
    url: str
    method: str = attrs.field(default="GET", converter=_method)
    parameters: Mapping[str, HttpParameter] = attrs.field(factory=dict, converter=_parameters)
    headers: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    body: Mapping[str, Any] | None = None
    """Sent as JSON."""
    secret_env: str | None = None
    """The variable whose value is `{secret}`. If no template places it, it is a bearer token."""
    timeout: float = attrs.field(default=20.0, converter=duration)
    max_response_bytes: Annotated[int, msgspec.Meta(ge=1)] = 256 * 1024


def http_tool(declared: HttpTool, http: HttpClient, secrets: Secrets) -> Tool:
    """Any mistake in the declaration is raised here, and not at the first call."""
    secret = None
    if declared.secret_env is not None:
        secret = secrets.read(declared.secret_env, f"the secret of the tool {declared.name!r}")
    try:
        if declared.body is not None and declared.method == "GET":
            raise ValueError("a GET request has no body, so set method = 'POST'")
        required = {name: parameter.required for name, parameter in declared.parameters.items()}
        template = RequestTemplate(declared.url, declared.headers, declared.body, required, secret)
        parameters = Parameters([_as_python(*item) for item in declared.parameters.items()])
        spec = parameters.spec(declared.name, declared.description)
    except (TypeError, ValueError) as error:
        message = f"The tool {declared.name!r} cannot be used: {str(error).rstrip('.')}."
        raise TrilogueError(Code.CONFIG_INVALID, secrets.redact(message)) from None

    async def run(arguments: str, context: ToolContext) -> str:
        url, headers, body = template.fill(parameters.parse(arguments), context)
        try:
            response = await http.request(
                declared.method,
                url,
                headers=headers,
                json=body,
                timeout=declared.timeout,
                max_body=declared.max_response_bytes,
            )
        except TransportError as error:
            doubt = "" if declared.method == "GET" else " It may have taken effect all the same."
            raise ToolError(f"{error}.{doubt}") from None
        return _result(response.status, secrets.redact(_text(response)))

    return Tool(spec, run)


def _as_python(name: str, declared: HttpParameter) -> inspect.Parameter:
    kind: Any = Literal[declared.choices] if declared.choices else _TYPES[declared.type]
    if declared.description:
        kind = Annotated[kind, msgspec.Meta(description=declared.description)]
    default = inspect.Parameter.empty if declared.required else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)


def _text(response: Response) -> str:
    """JSON loses its indentation and escapes, which cost tokens and could disguise a secret."""
    try:
        return _JSON_OUT.encode(_JSON_IN.decode(response.body)).decode()
    except (ValueError, ArithmeticError, RecursionError):
        headers = [pair for pair in response.headers.raw if pair[0].lower() == b"content-type"]
        return httpx.Response(response.status, headers=headers, content=response.body).text


def _result(status: int, text: str) -> str:
    if 200 <= status < 300:
        return text or f"Done (HTTP {status})."
    # "No such order" helps the model. A stack trace or a rejected credential is not its business.
    helpful = 400 <= status < 500 and status not in (401, 403, 407)
    excerpt = text[:_ERROR_EXCERPT] if helpful else ""
    raise ToolError(f"The service answered HTTP {status}. {excerpt}".strip())
