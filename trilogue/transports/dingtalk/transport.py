"""An account's options, and what comes before there is an account: profiles and the login."""

import collections
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import attrs

from trilogue.domain.discovery import Candidate, LoginPrompt
from trilogue.domain.messages import Incoming
from trilogue.domain.shapes import build

from . import login, profiles
from .connection import DingTalkConnection
from .dws import Dws


def _command(value: str) -> str:
    # Options also come through the API, which must not become a way to run any program.
    path = PurePath(value)
    if value != "dws" and not (path.is_absolute() and path.name == "dws" and value.isprintable()):
        raise ValueError("Expected 'dws', or an absolute path that ends in /dws")
    return value


def _profile(value: str) -> str:
    if not profiles.PROFILE.fullmatch(value):
        raise ValueError("Expected one corpId:userId, as `dws profile list` shows it")
    return value


@attrs.frozen(kw_only=True)
class _Installation:
    command: str = attrs.field(default="dws", converter=_command)


@attrs.frozen(kw_only=True)
class DingTalkOptions(_Installation):
    profile: str = attrs.field(converter=_profile)
    """Never left to `dws`, whose current profile can be switched at any time."""


class DingTalkTransport:
    platform = "dingtalk"
    options = DingTalkOptions

    def __init__(self) -> None:
        # Kept here, since a failed commit makes the runtime replace its connections.
        self._unstored: dict[str, list[Incoming]] = collections.defaultdict(list)

    def connect(self, options: DingTalkOptions) -> DingTalkConnection:
        dws = Dws(options.command, options.profile)
        return DingTalkConnection(dws, self._unstored[options.profile])

    async def candidates(self, options: Mapping[str, Any]) -> Sequence[Candidate]:
        found = await profiles.installed(await _usable(options))
        return [attrs.evolve(each, options={**options, **each.options}) for each in found]

    async def log_in(
        self, options: Mapping[str, Any], prompt: Callable[[LoginPrompt], None]
    ) -> None:
        await login.log_in(await _usable(options), prompt)


async def _usable(options: Mapping[str, Any]) -> Dws:
    known = {key: value for key, value in options.items() if key != "profile"}
    dws = Dws(build(_Installation, known).command)
    await dws.check_version()
    return dws
