"""The flags of `simulate` and `capture`. Each imports its work when it runs."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from .flags import HERE, Json, Switch, Target


def simulate(
    path: Path,
    /,
    *more: Annotated[Path, Parameter(show=False)],
    repeat: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100))] = 1,
    pass_rate: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=1))] = 1.0,
    jobs: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100))] = 4,
    junit: Path | None = None,
    html: Path | None = None,
    verbose: Switch = False,
    as_json: Json = False,
    daemon: Switch = False,
    target: Target = HERE,
) -> int:
    """Play scenario files against your agents. Nothing reaches a platform.

    Args:
        path: A scenario file, or a folder of them. Give as many as you like.
        repeat: Run each scenario this many times.
        pass_rate: The share of a scenario's runs that must pass, such as 0.8.
        jobs: How many run side by side.
        junit: Write JUnit XML to this file.
        html: Write a report with transcripts to this file.
        verbose: Show every transcript, and not just those that failed.
        daemon: Test the running daemon, and not the config file as it is now.
    """
    import logging

    from .logs import configure_logging
    from .simulate import Choices, run

    configure_logging(sys.stderr, logging.WARNING)
    choices = Choices(repeat, pass_rate, jobs, junit, html, verbose, as_json)
    return run([path, *more], choices, target, daemon)


def capture(
    file: Path,
    /,
    *,
    account: str,
    conversation: str,
    thread: str = "",
    until: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    exchanges: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=50))] = 1,
    target: Target = HERE,
) -> None:
    """Turn a real conversation into a scenario that fails while the agent repeats its answer.

    Args:
        file: The scenario to write, or - for the screen. An existing one is never overwritten.
        account: The conversation's account.
        conversation: Its id, as `trilogue customer list` shows it.
        thread: Its thread or topic, if any.
        until: The seq of the bad answer in `trilogue history list`. By default, the latest.
        exchanges: How many exchanges to replay. Earlier ones become history.
    """
    from . import remote
    from .capture import write_scenario

    scope = {"account": account, "conversation": conversation, "thread": thread}
    remote.run(target, write_scenario, file, scope, until, exchanges)
