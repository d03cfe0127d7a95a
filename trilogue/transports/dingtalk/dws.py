"""Runs the `dws` command."""

import contextlib
import re
from collections.abc import Sequence

import attrs

from trilogue.transports.loose import Loose
from trilogue.transports.processes import Child, inherited, open_child, run_command
from trilogue.transports.protocol import TransportError

TIMEOUT = 15.0

_OLDEST = (1, 0, 61)
_VERSION = re.compile(rb"(\d{1,9})\.(\d{1,9})\.(\d{1,9})")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_INHERITED = (
    *("HOME", "PATH", "USER", "LANG", "TMPDIR", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"),
    *("DWS_CONFIG_DIR", "DWS_KEYCHAIN_DIR", "DWS_DISABLE_KEYCHAIN"),
    *("DWS_CLIENT_ID", "DWS_CLIENT_SECRET"),
    *_PROXIES,
    *map(str.lower, _PROXIES),
)
_QUIET = {"NO_COLOR": "1", "DWS_NO_UPDATE_CHECK": "1", "DO_NOT_TRACK": "1"}


def flag(name: str, value: str) -> str:
    """One argument, so that no value can be read as another flag."""
    return f"--{name}={value}"


@attrs.frozen
class Answer:
    status: int | None
    body: Loose

    @property
    def ending(self) -> str:
        """How it ended, in words that may be shown. What `dws` prints never is."""
        return "was stopped" if self.status is None else f"ended with status {self.status}"


@attrs.frozen
class Dws:
    command: str
    profile: str | None = None

    async def check_version(self) -> None:
        finished = await run_command([self.command, "--version"], _environment(), TIMEOUT)
        found = _VERSION.search(finished.output)
        if not found or tuple(map(int, found.groups())) < _OLDEST:
            oldest = ".".join(map(str, _OLDEST))
            raise TransportError(f"DINGTALK_DWS_VERSION_UNSUPPORTED: install dws {oldest} or later")

    async def run(self, action: str, *flags: str, timeout: float = TIMEOUT) -> Answer:
        command = self._command(action, [*flags, "--format=json"])
        finished = await run_command(command, _environment(), timeout)
        return Answer(finished.status, Loose.read(finished.output))

    async def ask(self, action: str, *flags: str) -> Loose:
        """The answer of a command that must succeed."""
        answer = await self.run(action, *flags)
        if answer.status != 0:
            raise TransportError(f"DINGTALK_COMMAND_FAILED: dws {action} {answer.ending}")
        if not answer.body.fields or answer.body["success"].value is False:
            raise TransportError(f"DINGTALK_COMMAND_FAILED: dws {action} gave no usable answer")
        return answer.body

    def open(self, action: str, *flags: str) -> contextlib.AbstractAsyncContextManager[Child]:
        return open_child(self._command(action, flags), _environment())

    def _command(self, action: str, flags: Sequence[str]) -> list[str]:
        profile = [flag("profile", self.profile)] if self.profile else []
        return [self.command, *action.split(), *flags, *profile]


def _environment() -> dict[str, str]:
    return inherited(_INHERITED) | _QUIET
