"""Fills in an HTTP tool's request, so that no value can change the request's shape."""

import json
import keyword
import operator
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from trilogue.domain.errors import suggest
from trilogue.domain.secrets import Secret
from trilogue.transports.http import http_url

from . import ToolContext, ToolError

_PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w.-]*)\}")
_URL = re.compile(r"([^/]*//[^/?]*)([^?]*)\??(.*)", re.DOTALL)
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
_FACTS = (
    *("chat.platform", "chat.account", "chat.kind", "chat.conversation", "chat.thread"),
    *("sender.id", "sender.name", "call_id"),
)

Values = Mapping[str, Any]


class RequestTemplate:
    """A placeholder names a parameter, a fact from the `ToolContext`, or `secret`.

    `parameters` says of each whether it is required. A mistake is a `ValueError`.
    """

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        body: Mapping[str, Any] | None,
        parameters: Mapping[str, bool],
        secret: Secret | None,
    ) -> None:
        self._origin, self._path, self._query = _split(url.strip())
        self._headers = {name.lower(): value.strip() for name, value in headers.items()}
        self._body = body
        self._secret = secret
        used = _names(" ".join([url, *self._headers.values(), *_strings(body)]))
        self._facts = [fact for fact in _FACTS if fact in used]
        _check_names(used, parameters, has_secret=secret is not None)
        for name in _names(self._path):
            if not parameters.get(name, True):
                raise ValueError(f"{name!r} is in the URL's path, so it must be required")
        for name, value in self._headers.items():
            _check_header(name, value, parameters)
        if secret and "secret" not in used:
            if "authorization" in self._headers:
                raise ValueError("write {secret} where the value of secret_env belongs")
            self._headers["authorization"] = "Bearer {secret}"

    def fill(self, arguments: Values, context: ToolContext) -> tuple[str, dict[str, str], Any]:
        """The URL, headers and JSON body. What holds an argument left out is itself left out."""
        if context.sender is None and any(fact.startswith("sender.") for fact in self._facts):
            raise ToolError("This tool acts for one person, and this turn has none or several.")
        facts = {fact: operator.attrgetter(fact)(context) for fact in self._facts}
        if facts.get("sender.id") == "":
            raise ToolError("This tool acts for one person, whose id is not known.")
        secret = {"secret": self._secret.reveal()} if self._secret else {}
        values = {**arguments, **facts, **secret}

        path = "/".join(_segment(segment, values) for segment in self._path.split("/"))
        pairs = [_in_url(pair, values) for pair in self._query if _complete(pair, values)]
        url = self._origin + path + ("?" + "&".join(pairs) if pairs else "")
        encoded = {name: quote(value, safe="@:!+=$") for name, value in facts.items()} | secret
        headers = {name: _in_text(value, encoded).strip() for name, value in self._headers.items()}
        return url, headers, _in_json(self._body, values)


def _split(url: str) -> tuple[str, str, list[str]]:
    parts = _URL.fullmatch(url)
    origin, path, query = parts.groups() if parts else ("", "", "")
    pairs = [pair for pair in query.split("&") if pair]
    if "{" in origin or any("{" in pair.partition("=")[0] for pair in pairs):
        raise ValueError("a placeholder can stand in the URL's path or after a '=', nowhere else")
    if re.search(r"[{}#\s]", _PLACEHOLDER.sub("", url)):
        raise ValueError("the URL has a space, a '#' or a brace that is no part of a {placeholder}")
    try:
        return http_url(origin), path, pairs
    except ValueError:
        raise ValueError("the URL must start with http:// or https:// and hold no login") from None


def _check_names(used: list[str], parameters: Mapping[str, bool], *, has_secret: bool) -> None:
    for name in parameters:
        reserved = name in ("secret", *_FACTS) or keyword.iskeyword(name)
        if reserved or not (name.isascii() and name.isidentifier()):
            raise ValueError(f"{name!r} cannot be a parameter's name, so choose another")
    if "secret" in used and not has_secret:
        raise ValueError("{secret} needs secret_env, the name of the variable that holds it")
    known = [*parameters, *_FACTS, "secret"]
    for name in used:
        if name not in known:
            raise ValueError(f"{{{name}}} is not among its parameters. {suggest(name, known)}")
    for name in parameters:
        if name not in used:
            raise ValueError(f"write {{{name}}} in the URL or the body, or drop that parameter")


def _check_header(name: str, value: str, parameters: Mapping[str, bool]) -> None:
    if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
        raise ValueError("a header must have a plain name, and one line of ASCII as its value")
    if any(used in parameters for used in _names(value)):
        raise ValueError(f"the header {name!r} holds a parameter, and a model may not set headers")


def _strings(body: Any) -> Iterator[str]:
    if isinstance(body, str):
        yield body
    elif isinstance(body, Mapping):
        if any(map(_names, body)):
            raise ValueError("a placeholder cannot stand in a key of the body")
        yield from _strings(list(body.values()))
    elif isinstance(body, list | tuple):
        for item in body:
            yield from _strings(item)
    else:
        json.dumps(body, allow_nan=False)  # Refuses what TOML has and JSON lacks, such as dates.


def _names(template: str) -> list[str]:
    return _PLACEHOLDER.findall(template)


def _complete(template: Any, values: Values) -> bool:
    return not isinstance(template, str) or all(values[n] is not None for n in _names(template))


def _segment(template: str, values: Values) -> str:
    # Escaping is not enough: many servers and proxies unescape a path before they route it.
    for name in _names(template):
        text = _spell(values[name])
        if not text.strip(". ") or "/" in text or "\\" in text:
            raise ToolError(f"Bad value for {name!r}. It cannot be empty, only dots, or hold '/'.")
    return _in_url(template, values)


def _in_url(template: str, values: Values) -> str:
    return _PLACEHOLDER.sub(lambda found: quote(_spell(values[found[1]]), safe=""), template)


def _in_text(template: str, values: Values) -> str:
    return _PLACEHOLDER.sub(lambda found: _spell(values[found[1]]), template)


def _in_json(template: Any, values: Values) -> Any:
    if isinstance(template, Mapping):
        return {k: _in_json(v, values) for k, v in template.items() if _complete(v, values)}
    if isinstance(template, list | tuple):
        return [_in_json(item, values) for item in template if _complete(item, values)]
    if not isinstance(template, str):
        return template
    alone = _PLACEHOLDER.fullmatch(template)
    return values[alone[1]] if alone else _in_text(template, values)


def _spell(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
