"""The commands that are not operations.

Each imports what it needs when it runs, so that `--help` is instant.
"""

import gc
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import cyclopts

from .flags import DEFAULT_CONFIG, HERE, Json, Local, Switch, Target
from .scenario_commands import capture, simulate

_PORTS = cyclopts.validators.Number(gte=0, lte=65535)


def _up_to(most: int) -> cyclopts.validators.Number:
    return cyclopts.validators.Number(gte=1, lte=most)


def demo(
    *,
    once: Switch = False,
    port: Annotated[int | None, cyclopts.Parameter(validator=_PORTS)] = None,
    no_open: Switch = False,
) -> None:
    """Open the console on a scripted tea shop. Needs no key and no account.

    Args:
        once: Exit after the two narrated scenes, and serve nothing.
        port: The console's port. By default 8470 if that is free, and otherwise any.
        no_open: Print the link, and do not open a browser.
    """
    from .signals import exit_on_signal

    exit_on_signal(0)

    import trio

    from .demo import run

    trio.run(lambda: run(once=once, port=port, open_browser=not no_open))


def init(
    *,
    platform: str = "telegram",
    platform_url: Annotated[
        str | None, cyclopts.Parameter(name=["--platform-url", "--homeserver"])
    ] = None,
    model: str = "openai:gpt-5-mini",
    base_url: str | None = None,
    config: Path = DEFAULT_CONFIG,
) -> None:
    """Write a config file to start from.

    Args:
        platform: Where the account lives: telegram, matrix, slack, whatsapp, dingtalk,
            dingtalk-robot, wangwang or generic.
        platform_url: The Matrix homeserver, the Wangwang gateway, where generic replies go, or
            another API server.
        model: openai:NAME for any OpenAI-compatible server, or anthropic:NAME.
        base_url: The model's server, if it is not the vendor's own.
        config: The file to write. An existing one is never overwritten.
    """
    from .init import write_config

    next_steps = write_config(
        config, platform=platform, platform_url=platform_url, model=model, base_url=base_url
    )
    print(next_steps)


def serve(*, config: Path = DEFAULT_CONFIG) -> None:
    """Answer the configured accounts until SIGTERM or Ctrl-C.

    Args:
        config: The config file. Paths in it are relative to it.
    """
    from .signals import exit_on_signal

    exit_on_signal(0)  # While the rest loads there is nothing to drain.
    gc.disable()  # Until the daemon has loaded.

    import trio

    from .config import load
    from .daemon import run
    from .logs import configure_logging

    configure_logging(sys.stderr)
    trio.run(run, load(config))


def console(*, local: Local = HERE) -> None:
    """Print a fresh link that signs in to the console. It is good for 10 minutes."""
    from trilogue.api.signin import sign_in_link

    from . import remote

    address = remote.address(Target(config=local.config, data_dir=local.data_dir))
    print(sign_in_link(address.console_url, address.token))


def status(*, as_json: Json = False, target: Target = HERE) -> int:
    """Show health, listeners and what needs you. Exits with 1 if work is not progressing."""
    from . import remote
    from .status import show_status

    return remote.run(target, show_status, as_json)


def tail(
    *,
    account: str | None = None,
    conversation: str | None = None,
    types: Annotated[
        tuple[str, ...], cyclopts.Parameter(name="--type", negative=(), show_default=False)
    ] = (),
    after: int | None = None,
    as_json: Json = False,
    target: Target = HERE,
) -> None:
    """Follow events as they happen, across restarts, until Ctrl-C.

    Args:
        account: Only this account's.
        conversation: Only this conversation's. It needs --account.
        types: Only this type, such as message, reply, log or customer. Repeat it for more.
        after: Start after this position, and not from now.
    """
    from . import remote
    from .tail import follow

    wanted = {"account": account, "conversation": conversation, "types": types or None}
    remote.run(target, follow, wanted | {"after": after}, as_json)


def chat(
    preset: str | None = None,
    *,
    workspace: str | None = None,
    name: str = "Customer",
    config: Path = DEFAULT_CONFIG,
) -> int:
    """Talk to a preset as a customer would. No account or stored data is touched.

    Args:
        preset: By default the default preset, or the only one.
        workspace: By default that of the first route with this preset.
        name: Your name, as the agent sees it.
        config: The config file.
    """
    import logging

    import trio

    from .chat import run
    from .config import load
    from .logs import configure_logging

    configure_logging(sys.stderr, logging.WARNING)
    return trio.run(
        run, load(config), preset, workspace, name, restrict_keyboard_interrupt_to_checkpoints=True
    )


def pair(account: str | None = None, *, as_json: Json = False, target: Target = HERE) -> None:
    """Become an account's owner, and get the config that lets an MCP client reach you.

    Args:
        account: By default, the only one.
    """
    from .pair import run

    run(account, target, as_json)


def push(
    *,
    alias: Annotated[str, cyclopts.Parameter(env_var="TRILOGUE_PUSH_ALIAS")] = "demo",
    source: Annotated[str, cyclopts.Parameter(env_var="TRILOGUE_PUSH_SOURCE")] = "sms",
    contact: Annotated[str, cyclopts.Parameter(env_var="TRILOGUE_PUSH_CONTACT")] = "42",
    text: Annotated[str, cyclopts.Parameter(env_var="TRILOGUE_PUSH_TEXT")] = "Hello",
    session_id: Annotated[
        str, cyclopts.Parameter(env_var="TRILOGUE_PUSH_SESSION_ID")
    ] = "sess_stand_in",
    port: Annotated[int, cyclopts.Parameter(env_var="TRILOGUE_PUSH_PORT", validator=_PORTS)] = 0,
    token: Annotated[str | None, cyclopts.Parameter(env_var="TRILOGUE_PUSH_TOKEN")] = None,
) -> int:
    """Push a made-up message through HTTP and routing to a stand-in session. Needs no daemon.

    Args:
        alias: The account that it comes to.
        source: Its channel.
        contact: Who sends it.
        text: What it says.
        session_id: The id of the session that the contact is bound to.
        port: The loopback port to serve on. By default, any that is free.
        token: The bearer token to require and to send. By default, a random one.
    """
    import logging

    import trio

    from .logs import configure_logging
    from .push import Trial, run

    configure_logging(sys.stderr, logging.WARNING)
    return trio.run(run, Trial(alias, source, contact, text, session_id, port, token))


def doctor(*, config: Path = DEFAULT_CONFIG, as_json: Json = False) -> int:
    """Check the config, database, credentials, polling and models. No chat is read or written.

    Args:
        config: The config file. Its daemon may be running or not.
    """
    import trio

    from .doctor import run

    return trio.run(run, config, as_json)


def backup(
    destination: Path, /, *, whole: bool = False, as_json: Json = False, local: Local = HERE
) -> None:
    """Copy the database, running or not, and check the copy.

    Args:
        destination: The file to write. An existing one is never overwritten.
        whole: Write a folder that also has the secrets and saved presets, ready to serve from.
    """
    from . import remote
    from .backup import run

    run(remote.data_dir(local), destination, as_json, whole)


def bench(
    *,
    folder: Path = Path(),
    conversations: Annotated[
        tuple[int, ...], cyclopts.Parameter(negative=(), validator=_up_to(100_000))
    ] = (1, 100, 1000),
    messages: Annotated[int, cyclopts.Parameter(validator=_up_to(10_000))] = 5,
    runs: Annotated[int, cyclopts.Parameter(validator=_up_to(1000))] = 3,
    as_json: Json = False,
) -> int:
    """Measure turns a second and reply times on this machine. Needs no config and no daemon.

    Args:
        folder: Where the temporary data goes, and so which disk is measured.
        conversations: How many talk at once. Repeat it to compare several loads.
        messages: How many each sends. It waits for the reply to each.
        runs: How often to measure each load. The medians are shown.
    """
    import logging

    import trio

    from .bench import run
    from .logs import configure_logging

    configure_logging(sys.stderr, logging.WARNING)
    return trio.run(run, folder, conversations, messages, runs, as_json)


def mcp(
    *,
    deferred: Annotated[bool | None, cyclopts.Parameter(show_default=False)] = None,
    target: Target = HERE,
) -> None:
    """Serve the daemon's tools to an MCP client over stdio. Reads TRILOGUE_URL and TRILOGUE_TOKEN.

    Args:
        deferred: List only the usual few tools, and a search for the rest.
    """
    from .signals import exit_on_signal

    exit_on_signal(0)

    import trio

    from .bridge import run

    trio.run(run, target, deferred)


COMMANDS: list[Callable[..., int | None]] = [
    demo,
    init,
    serve,
    console,
    status,
    tail,
    chat,
    simulate,
    capture,
    mcp,
    pair,
    push,
    doctor,
    backup,
    bench,
]
