"""A command for each operation, made from its request: `noun_verb` is `trilogue noun verb`."""

import inspect
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal

import attrs
import msgspec
from cyclopts import Parameter

from trilogue.domain.docstrings import field_docs
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests.common import Paged
from trilogue.domain.subjects import find_operation, operation_named, operation_names

from ..flags import HERE, Json, Switch, Target
from .conveniences import CONVENIENCES
from .inputs import OWN_FLAGS, REQUIRED, Flag
from .values import json_or_text

_PLACING = {True: inspect.Parameter.POSITIONAL_OR_KEYWORD, False: inspect.Parameter.KEYWORD_ONLY}
_All = Annotated[Switch, Parameter(name="--all", help="Fetch every page.")]
# Where one of these is all that names the subject, it may stand first, without its flag.
_SUBJECTS = ("sessionId", "session", "id")
_COMMON_HELP = {
    "account": "The account's name.",
    "conversation": "The platform's id of the conversation, as `customer list` shows it.",
    "thread": "The thread or topic, if it is in one.",
    "revision": "The record's revision as you last saw it. A stale one is refused.",
    "request_id": "The reply's id, as `outbox list` shows it. For a new one, choose it.",
    "sessionId": "The session's id, as `session list` shows it.",
    "alias": "The account's name.",
    "ids": 'A message\'s id, or "all". Repeat it for more.',
    "contact_ref": "The person's or the chat's id on the platform.",
    "route_id": "The route's id, as `route list` shows it.",
    "timeoutMs": "How long to wait, in milliseconds.",
    "limit": "The most items in a page.",
    "cursor": "Go on from where an earlier page ended.",
}


def commands_of(noun: str, verb: str) -> dict[str, Callable[..., Any]]:
    """By verb: just the one given, or all if the noun has no such verb.

    A convenience takes the place of the plain command of the same name.
    """
    wanted = f"{noun}_{verb}".replace("-", "_")
    if "_" not in verb and (wanted in CONVENIENCES or find_operation(wanted)):
        names = [wanted]
    else:
        names = [*operation_names(noun), *(n for n in CONVENIENCES if n.startswith(f"{noun}_"))]
    return {
        name.partition("_")[2].replace("_", "-"): CONVENIENCES.get(name) or _command_for(name)
        for name in names
    }


def _command_for(name: str) -> Callable[..., int]:
    request, own = operation_named(name).request, OWN_FLAGS.get(name, {})
    accepted = typing.get_type_hints(request.__init__)

    def command(*first: str, as_json: bool = False, daemon: Target = HERE, **given: Any) -> int:
        from .. import remote
        from . import calling

        given |= dict(zip(subjects, first, strict=False))
        every_page = given.pop("every_page", False)
        arguments = dict.fromkeys(key.replace("-", "_") for key in given.pop("clear", ()))
        if both := arguments.keys() & given.keys():
            raise TrilogueError(Code.INVALID, f"{min(both)} is both set and cleared.")
        for key, typed in given.items():
            value = flag.read(typed) if (flag := own.get(key)) else _from_flag(typed, accepted[key])
            arguments[key.removesuffix("_")] = value  # On the wire, `from_` is "from".
        return remote.run(daemon, calling.call, name, arguments, every_page, as_json)

    flags = list(_flags(request, accepted, own))
    subjects = [key for key, _, default in flags if key in _SUBJECTS and default is REQUIRED]
    parameters = [
        inspect.Parameter(key, _PLACING[key in subjects], annotation=kind, default=default)
        for key, kind, default in flags
    ]
    parameters.sort(key=lambda parameter: (parameter.kind, parameter.default is not REQUIRED))
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = request.__doc__
    return command


def _flags(
    request: type[Any], accepted: dict[str, Any], own: Mapping[str, Flag | None]
) -> Iterator[tuple[str, Any, Any]]:
    """Each flag's name, annotation and default. Flags left out are left out of the request."""
    docs, clearable = _COMMON_HELP | field_docs(request), []
    for field in attrs.fields(request):
        if (special := own.get(field.name, Flag())) is None:
            continue
        if special.annotation:
            yield field.name, special.annotation, special.default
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
            yield field.name, Annotated[_flag_type(kinds), flag], REQUIRED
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
        return list[str] if typing.get_origin(kind) is list else str
    return kind if typing.get_origin(kind) in (None, Literal) else list[str]


def _from_flag(value: Any, accepted: Any) -> Any:
    """A duration such as "30" or "false" is meant as JSON. An id such as "30" is not."""
    words = [typing.get_args(k) for k in _alternatives(accepted) if typing.get_origin(k) is Literal]
    if isinstance(value, list) and tuple(value) in words:  # Such as "all", in place of a list.
        return value[0]
    is_duration = isinstance(value, str) and float in _alternatives(accepted)
    return json_or_text(value) if is_duration else value
