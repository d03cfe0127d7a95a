"""A command for each operation, made from its request: `noun_verb` is `trilogue noun verb`."""

import inspect
import json
import typing
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

import attrs
import msgspec
from cyclopts import Parameter

from trilogue.domain.docstrings import field_docs
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.requests.common import Paged

from .conveniences import CONVENIENCES
from .flags import (
    HERE,
    Attachments,
    AuthVariables,
    CommandLine,
    Json,
    Options,
    SecretVariable,
    SecretVariables,
    ServerSecrets,
    ServerToken,
    ServerUrl,
    Switch,
    Target,
)

_REQUIRED = inspect.Parameter.empty
_All = Annotated[Switch, Parameter(name="--all", help="Fetch every page.")]
# These keys have flags of another shape, which `calling` turns into what the API takes.
_OWN_FLAGS: dict[str, tuple[Any, Any]] = {
    "secrets": (SecretVariables, ()),
    "secret": (SecretVariable, None),
    "secret_token": (SecretVariable, None),
    "token": (SecretVariable, _REQUIRED),
    "McpImport.command": (CommandLine, None),
    "McpImport.url": (ServerUrl, None),  # --url is the daemon's.
    "McpImport.token": (ServerToken, None),
    "McpImport.secrets": (ServerSecrets, ()),
    "options": (Options, ()),
    "auth": (AuthVariables, ()),
    "attachments": (Attachments, ()),
}
_COMMON_HELP = {
    "account": "The account's name.",
    "conversation": "The platform's id of the conversation, as `customer list` shows it.",
    "thread": "The thread or topic, if it is in one.",
    "revision": "The record's revision as you last saw it. A stale one is refused.",
    "request_id": "The reply's id, as `outbox list` shows it. For a new one, choose it.",
    "limit": "The most items in a page.",
    "cursor": "Go on from where an earlier page ended.",
}


def commands_of(noun: str) -> dict[str, Callable[..., Any]]:
    """By verb. A convenience takes the place of the plain command of the same name."""
    return {
        name.partition("_")[2].replace("_", "-"): CONVENIENCES.get(name) or _command_for(name)
        for name in OPERATIONS | CONVENIENCES
        if name.startswith(f"{noun}_")
    }


def _command_for(name: str) -> Callable[..., int]:
    request = OPERATIONS[name].request
    accepted = typing.get_type_hints(request.__init__)

    def command(*, as_json: bool = False, daemon: Target = HERE, **given: Any) -> int:
        from . import calling, remote

        every_page = given.pop("every_page", False)
        arguments = dict.fromkeys(key.replace("-", "_") for key in given.pop("clear", ()))
        if both := arguments.keys() & given.keys():
            raise TrilogueError(Code.INVALID, f"{min(both)} is both set and cleared.")
        arguments |= {key: _from_flag(value, accepted[key]) for key, value in given.items()}
        return remote.run(daemon, calling.call, name, arguments, every_page, as_json)

    parameters = [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        for key, kind, default in _flags(request, accepted)
    ]
    parameters.sort(key=lambda parameter: parameter.default is not _REQUIRED)
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = request.__doc__
    return command


def _flags(request: type[Any], accepted: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Each flag's name, annotation and default. Flags left out are left out of the request."""
    docs, clearable = _COMMON_HELP | field_docs(request), []
    for field in attrs.fields(request):
        if own := _OWN_FLAGS.get(f"{request.__name__}.{field.name}", _OWN_FLAGS.get(field.name)):
            yield field.name, *own
            continue
        kinds = _alternatives(accepted[field.name])
        if msgspec.UnsetType in kinds and type(None) in kinds:
            clearable.append(field.name.replace("_", "-"))
        about = docs.get(field.name, "")
        if (
            field.default
            and field.default is not attrs.NOTHING
            and not hasattr(field.default, "factory")
        ):
            about = f"{about} [default: {field.default}]".strip()
        flag = Parameter(help=about, show_default=False, negative_iterable=(), negative_none=())
        if field.default is attrs.NOTHING:
            yield field.name, Annotated[_flag_type(kinds), flag], _REQUIRED
        else:
            yield field.name, Annotated[_flag_type(kinds) | None, flag], None
    if clearable:
        flag = Parameter(help="Remove this setting.", negative=(), show_default=False)
        yield "clear", Annotated[tuple[Literal[*clearable], ...], flag], ()  # type: ignore[valid-type]
    if issubclass(request, Paged):
        yield "every_page", _All, False
    yield "as_json", Json, False
    yield "daemon", Target, HERE


def _alternatives(accepted: Any) -> list[Any]:
    is_union = typing.get_origin(accepted) in (typing.Union, type(int | str))
    return list(typing.get_args(accepted)) if is_union else [accepted]


def _flag_type(kinds: list[Any]) -> Any:
    kind, *others = (kind for kind in kinds if kind not in (type(None), msgspec.UnsetType))
    if others:
        return str
    return kind if typing.get_origin(kind) in (None, Literal) else list[str]


def _from_flag(value: Any, accepted: Any) -> Any:
    """A duration such as "30" or "false" is meant as JSON. An id such as "30" is not."""
    is_duration = isinstance(value, str) and float in _alternatives(accepted)
    return json_or_text(value) if is_duration else value


def json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
