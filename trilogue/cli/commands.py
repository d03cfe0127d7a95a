"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import cyclopts

from trilogue.domain.errors import TrilogueError

DEFAULT_CONFIG = Path("trilogue.toml")

app = cyclopts.App(
    name="trilogue",
    help="AI agents on chat accounts, with a person able to step in at any moment.",
    help_format="plaintext",
    version_format="plaintext",
)


@app.command(sort_key=1)
def demo() -> None:
    """Watch scripted customers talk to a scripted agent. Needs no key and no account."""
    import trio

    from .demo import run

    trio.run(run, restrict_keyboard_interrupt_to_checkpoints=True)


@app.command(sort_key=2)
def init(
    *,
    platform: Literal["telegram", "matrix"] = "telegram",
    platform_url: Annotated[
        str | None, cyclopts.Parameter(name=["--platform-url", "--homeserver"])
    ] = None,
    model: str = "openai:gpt-5-mini",
    base_url: str | None = None,
    config: Path = DEFAULT_CONFIG,
) -> None:
    """Write a config file to start from.

    Args:
        platform: Where the account lives.
        platform_url: The Matrix homeserver, or a Telegram Bot API server of your own.
        model: openai:NAME for any OpenAI-compatible server, or anthropic:NAME.
        base_url: The model's server, if it is not the vendor's own.
        config: The file to write. An existing one is never overwritten.
    """
    from .init import write_config

    next_steps = write_config(
        config, platform=platform, platform_url=platform_url, model=model, base_url=base_url
    )
    print(next_steps)


@app.command(sort_key=3)
def serve(*, config: Path = DEFAULT_CONFIG) -> None:
    """Answer the configured accounts until SIGTERM or Ctrl-C.

    Args:
        config: The config file. Paths in it are relative to it.
    """
    from .signals import exit_on_signal

    exit_on_signal(0)  # While the rest loads there is nothing to drain.

    import trio

    from .config import load
    from .daemon import run
    from .logs import configure_logging

    configure_logging(sys.stderr)
    trio.run(run, load(config))


def main() -> None:
    try:
        app()
    except TrilogueError as error:
        sys.exit(f"trilogue: {error.message}")
