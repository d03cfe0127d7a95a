"""Whether harnesses and imported servers could start. None is run: each has the user's powers."""

import os
import shutil
from collections.abc import Iterator

from trilogue.domain.imports import ServerStatus

from ..config import Config
from .findings import Finding


def check_harnesses(config: Config, running: bool) -> Iterator[Finding]:
    for name, harness in config.harnesses.items():
        program = (harness.sandbox or harness.command)[0]
        found = shutil.which(program, path=harness.env.get("PATH"))
        yield _looked_up(f"harness {name}", program, found, running)
    if _needs_browser(config):
        program = config.sessions.browser_command[0]
        yield _looked_up("browser", program, shutil.which(program), running)


def check_servers(config: Config) -> Iterator[Finding]:
    """With no daemon to ask."""
    for alias, server in config.mcp_servers.items():
        subject, folder = f"server {alias}", server.cwd or "."
        if not server.command:
            yield Finding("note", subject, "Its url is tried only while the daemon is running.")
        elif not os.path.isdir(folder):
            yield Finding("problem", subject, f"Its cwd {folder} is not a folder that exists.")
        else:
            program = server.command[0]
            found = shutil.which(os.path.join(folder, program) if os.sep in program else program)
            yield _looked_up(subject, program, found, running=False)


def server_as_the_daemon_sees(server: ServerStatus) -> Finding:
    subject = f"server {server.alias}"
    if server.state == "running":
        return Finding("ok", subject, f"It is running. Tools: {server.tools}.")
    state = f"It is {': '.join(filter(None, [server.state, server.reason]))}."
    return Finding("note" if server.state == "starting" else "problem", subject, state)


def _needs_browser(config: Config) -> bool:
    """A sandbox may have programs of its own, which cannot be seen from outside."""
    boxed = {name for name, harness in config.harnesses.items() if harness.sandbox}
    presets = (preset for preset in config.presets.values() if preset.harness not in boxed)
    return any(preset.browser or config.sessions.browser for preset in presets)


def _looked_up(subject: str, program: str, found: str | None, running: bool) -> Finding:
    """A running daemon has a PATH of its own."""
    if found:
        return Finding("ok", subject, f"{found} is installed. It was not started.")
    problem = f"There is no program {program!r} to run. Install it, or give its whole path."
    return Finding("note" if running and os.sep not in program else "problem", subject, problem)
