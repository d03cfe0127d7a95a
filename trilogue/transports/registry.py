"""One transport for each platform: given in code, built in, or found by its entry point."""

import pkgutil
import typing
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any

import attrs

from trilogue.domain.errors import Code, TrilogueError, suggest
from trilogue.domain.secrets import Secret, Secrets
from trilogue.domain.shapes import build

from .protocol import Transport

_BUILT_IN = {
    "telegram": "trilogue.transports.telegram:TelegramTransport",
    "matrix": "trilogue.transports.matrix:MatrixTransport",
}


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
            sources = dict(_BUILT_IN)
            if platform not in sources:
                found = metadata.entry_points(group="trilogue.transports")
                sources |= {entry.name: entry.value for entry in found}
            if platform not in sources:
                hint = suggest(platform, {*sources, *self._transports})
                raise TrilogueError(Code.INVALID, f"There is no platform {platform!r}. {hint}")
            try:
                self._transports[platform] = pkgutil.resolve_name(sources[platform])()
            except Exception as error:
                problem = f"The transport for {platform!r} cannot be loaded: {error}."
                raise TrilogueError(Code.INVALID, problem) from error
        return self._transports[platform]


def read_options(transport: Transport, options: Mapping[str, Any], secrets: Secrets) -> Any:
    """Check an account's options, and fetch the secrets that they name from the environment."""
    types = typing.get_type_hints(transport.options)
    names = [field.name for field in attrs.fields(transport.options) if field.init]
    secret = [name for name in names if types[name] is Secret]
    known = [f"{name}_env" if name in secret else name for name in names]
    for key in options:
        if key in secret:
            problem = f"Put the {key} in an environment variable, and name that in {key}_env."
            raise TrilogueError(Code.INVALID, problem)
        if key not in known:
            hint = suggest(key, [*known, "observe"])
            raise TrilogueError(Code.INVALID, f"Unknown key {key[:100]!r}. {hint}")
    values = dict(options)
    for name in secret:
        if not isinstance(variable := values.pop(f"{name}_env", None), str):
            problem = f"It needs {name}_env: the name of the variable that holds its {name}."
            raise TrilogueError(Code.INVALID, problem)
        values[name] = secrets.read(variable, f"the {transport.platform} {name}")
    return build(transport.options, values)
