"""`trilogue doctor`: finds what would keep a customer from being answered."""

import os
from collections.abc import Callable
from pathlib import Path

import attrs

from trilogue.domain.errors import TrilogueError
from trilogue.domain.secrets import Secrets

from .. import folder
from ..config import Config, load
from ..terminal import print_json, progress, say
from . import checks, programs
from .findings import Finding, not_tried
from .probes import probe_model
from .settings import check_settings
from .stored import check_database

_STYLES = {"ok": "green", "note": "yellow", "problem": "bold red"}
_NOT_RUNNING = "Not running. Only a running daemon can tell whether another program polls your bot."


async def run(path: Path, as_json: bool) -> int:
    """Returns the exit status: 1 if there is a problem."""
    with progress("Checking") as report:
        try:
            config = load(path)
        except TrilogueError as error:
            findings = [Finding("problem", "config", error.message)]
        else:
            findings = await _examine(config, report)
    if as_json:
        print_json({"items": [attrs.asdict(finding) for finding in findings]})
    else:
        width = max(len(finding.subject) for finding in findings)
        for result, subject, message in map(attrs.astuple, findings):
            say((f"{result:9}", _STYLES[result]), (f"{subject:{width}}  ", "bold"), message)
    return int(any(finding.result == "problem" for finding in findings))


async def _examine(config: Config, report: Callable[[str], None]) -> list[Finding]:
    address = folder.announced(config.data_dir)
    findings = [found async for found in check_settings(config, running=bool(address))]
    report("Checking the database")
    findings.append(check_database(config.data_dir))
    findings += programs.check_harnesses(config, running=bool(address))
    report("Checking the accounts")
    if not address:
        findings += programs.check_servers(config)
        findings.append(Finding("note", "daemon", _NOT_RUNNING))
    try:
        async for found in (
            checks.check_daemon(config, address) if address else checks.check_accounts(config)
        ):
            findings.append(found)
    except TrilogueError as error:
        findings.append(Finding("problem", "accounts", error.message))
    for name, preset in config.presets.items():
        if preset.agent or preset.harness:
            continue
        report(f"Asking {preset.model} to call a tool")
        try:
            findings.append(await probe_model(f"preset {name}", preset, Secrets(os.environ)))
        except TrilogueError:
            findings.append(not_tried(f"preset {name}"))
    return findings
