"""One transport for each platform: given in code, built in, or found by its entry point."""

import contextlib
import pkgutil
import typing
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any, cast

import attrs

from trilogue.domain.errors import Code, TrilogueError, invalid, suggest
from trilogue.domain.secrets import Secret, Secrets
from trilogue.domain.shapes import build
from trilogue.domain.views import Platform, PlatformOption

from .capabilities import Addresses, TakesWebhooks
from .protocol import Transport
from .webhook import Address, Dialect, usual_address

_BUILT_IN = {
    "telegram": "trilogue.transports.telegram:TelegramTransport",
    "matrix": "trilogue.transports.matrix:MatrixTransport",
    "slack": "trilogue.transports.slack:SlackTransport",
    "whatsapp": "trilogue.transports.whatsapp:WhatsAppTransport",
    "dingtalk": "trilogue.transports.dingtalk:DingTalkTransport",
    "dingtalk-robot": "trilogue.transports.dingtalk_robot:DingTalkRobotTransport",
    "wangwang": "trilogue.transports.wangwang:WangwangTransport",
    "generic": "trilogue.transports.generic:GenericTransport",
    "native": "trilogue.transports.generic:NativeTransport",
    "agentpush": "trilogue.transports.agentpush:AgentpushTransport",
}
_ABILITIES = {"webhooks": "dialect", "candidates": "candidates", "login": "log_in"}


class TransportRegistry:
    def __init__(self, given: Iterable[Transport]) -> None:
        self._transports: dict[str, Transport | None] = {}
        for transport in given:
            self.add(transport)

    def add(self, transport: Transport) -> None:
        if self._transports.get(transport.platform) is not None:
            raise TrilogueError(Code.CONFLICT, f"{transport.platform!r} already has a transport.")
        self._transports[transport.platform] = transport

    def remove(self, platform: str) -> None:
        self._transports[platform] = None

    def get(self, platform: str) -> Transport | None:
        """The platform's transport, or `None` if it has been removed."""
        if platform not in self._transports:
            sources = _BUILT_IN if platform in _BUILT_IN else _sources()
            if platform not in sources:
                hint = suggest(platform, {*sources, *self._transports})
                raise TrilogueError(Code.INVALID, f"There is no platform {platform!r}. {hint}")
            try:
                self._transports[platform] = pkgutil.resolve_name(sources[platform])()
            except Exception as error:
                problem = f"The transport for {platform!r} cannot be loaded: {error}."
                raise TrilogueError(Code.INVALID, problem) from error
        return self._transports[platform]

    def require(self, platform: str) -> Transport:
        if transport := self.get(platform):
            return transport
        raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, f"{platform!r} has no transport just now.")

    def dialect(self, platform: str) -> Dialect:
        # Not `isinstance`, which for a protocol takes longer than storing the push.
        if not hasattr(transport := self.get(platform), "dialect"):
            raise TrilogueError(Code.UNSUPPORTED, f"{platform!r} has no webhook dialect.")
        return cast(TakesWebhooks, transport).dialect

    def address(self, platform: str, source: str, contact: str) -> Address:
        """The conversation that a source and a contact stand for on a platform."""
        if hasattr(transport := self.get(platform), "address"):
            return cast(Addresses, transport).address(source, contact)
        return usual_address(platform, source, contact)

    def describe(self) -> list[Platform]:
        """Every platform that has a transport, with the options that an account on it takes."""
        platforms = []
        for name in sorted({*_sources(), *self._transports}):
            with contextlib.suppress(TrilogueError):  # One broken plug-in must not hide the rest.
                if transport := self.get(name):
                    able = [word for word, need in _ABILITIES.items() if hasattr(transport, need)]
                    platforms.append(Platform(name, _describe_options(transport), able))
        return platforms


def read_options(
    transport: Transport,
    options: Mapping[str, Any],
    secrets: Secrets,
    given: Mapping[str, str] | None = None,
) -> Any:
    """Check an account's options. Its secrets are those `given`, or else in the environment."""
    described = _describe_options(transport)
    secret = [option.name for option in described if option.secret]
    known = [option.name for option in described if not option.secret]
    if given is None:
        known += [f"{name}_env" for name in secret]
    for key in options:
        if key in secret:
            place = f"an environment variable, and name that in {key}_env"
            raise invalid(f"Put the {key} in {place if given is None else 'secrets'}.")
        if key not in known:
            raise invalid(
                f"Unknown key {key[:100]!r}. {suggest(key, [*known, 'observe', 'owners'])}"
            )
    values = dict(options)
    required = {option.name for option in described if option.secret and option.required}
    if given is not None and not required <= given.keys() <= set(secret):
        listed = [name if name in required else f"{name} (optional)" for name in secret]
        raise invalid(f"The secrets of a {transport.platform} account are {listed}.")
    for name in secret:
        if name not in required and name not in (given or ()) and f"{name}_env" not in values:
            continue
        if given is not None:
            if not ((value := given[name].strip()) and value.isascii() and value.isprintable()):
                raise invalid(f"The {name} is empty, or has characters that no credential has.")
            values[name] = secrets.adopt(value)
        elif isinstance(variable := values.pop(f"{name}_env", None), str):
            values[name] = secrets.read(variable, f"the {transport.platform} {name}")
        else:
            raise invalid(f"It needs {name}_env: the name of the variable that holds its {name}.")
    return build(transport.options, values)


def keyless_options(transport: Transport, options: Mapping[str, Any]) -> Any:
    """An account's options with a blank for each secret, for a connection that makes no call."""
    secret = [option for option in _describe_options(transport) if option.secret]
    variables = {f"{option.name}_env" for option in secret}
    plain = {key: value for key, value in options.items() if key not in variables}
    given = [option.name for option in secret if option.required or f"{option.name}_env" in options]
    return read_options(transport, plain, Secrets({}), dict.fromkeys(given, "blank"))


def _describe_options(transport: Transport) -> list[PlatformOption]:
    types = typing.get_type_hints(transport.options)
    return [
        PlatformOption(
            name=field.name,
            secret=types[field.name] in (Secret, Secret | None),
            required=field.default is attrs.NOTHING,
            default=field.default if isinstance(field.default, str | int | float) else None,
        )
        for field in attrs.fields(transport.options)
        if field.init
    ]


def _sources() -> dict[str, str]:
    found = metadata.entry_points(group="trilogue.transports")
    return {entry.name: entry.value for entry in found} | _BUILT_IN
