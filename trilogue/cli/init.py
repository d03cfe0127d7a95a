"""`trilogue init`: a first config file."""

import json
import shlex
from pathlib import Path

from trilogue.domain.errors import Code, TrilogueError
from trilogue.transports.http import http_url

_TOKENS = {
    "telegram": ("TELEGRAM_BOT_TOKEN", "the bot's token, from @BotFather"),
    "matrix": ("MATRIX_ACCESS_TOKEN", "the account's access token"),
}
_KEYS = {
    "openai": ("OPENAI_API_KEY", "your OpenAI API key"),
    "anthropic": ("ANTHROPIC_API_KEY", "your Anthropic API key"),
}
# A name of its own, so that a vendor's key that is already exported never goes to another server.
_OTHER_KEY = ("MODEL_API_KEY", "the model server's key, or any text if it needs none")

_CONFIG = """\
data_dir = "data"  # relative to this file

[presets.assistant]
model = {model}
{model_url}api_key_env = "{key}"  # secrets stay in the environment
instructions = "You answer for a small business. Be brief, friendly and honest."

[accounts.main]
platform = "{platform}"
{platform_url}token_env = "{token}"

[[routes]]  # for groups, add one with kind = "group" and mention = true
account = "main"
kind = "direct"
preset = "assistant"
pause_on_human_reply = "30m"  # the agent steps back when a person answers
# allow_from = ["{someone}"]  # without this, anyone who writes is answered
"""

_NEXT = """\
Wrote {path}. Edit its instructions, then run:

{steps}

Then write to the account, and the agent answers."""


def write_config(
    path: Path, *, platform: str, platform_url: str | None, model: str, base_url: str | None
) -> str:
    """Write the file, and return what to tell the user."""
    vendor, _, name = model.partition(":")
    if vendor not in _KEYS or not name.strip() or not name.isprintable():
        raise _invalid("Give --model as openai:NAME (any compatible server) or anthropic:NAME.")
    if platform == "matrix" and platform_url is None:
        raise _invalid("Matrix needs the account's server: add --homeserver https://HOST.")
    token, key = _TOKENS[platform], _KEYS[vendor] if base_url is None else _OTHER_KEY
    text = _CONFIG.format(
        model=_quoted(model),
        model_url=_url_line("--base-url", base_url),
        key=key[0],
        platform=platform,
        platform_url=_url_line("--platform-url", platform_url),
        token=token[0],
        someone="@you:example.org" if platform == "matrix" else "123456789",
    )
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise _invalid(f"{path} already exists. Edit it, or name another with --config.") from None
    except OSError as error:
        raise _invalid(f"Cannot write {path} ({error.strerror}).") from None
    steps = [f"export {variable}=...  # {what}" for variable, what in (token, key)]
    if vendor == "anthropic":
        steps.insert(0, "pip install anthropic")
    steps.append(f"trilogue serve --config {shlex.quote(str(path))}")
    return _NEXT.format(path=path, steps="\n".join(f"  {step}" for step in steps))


def _url_line(flag: str, url: str | None) -> str:
    try:
        return "" if url is None else f"base_url = {_quoted(http_url(url))}\n"
    except ValueError as error:
        raise _invalid(f"Bad value for {flag}. {error}.") from None


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # Also a valid TOML string, for printable text.


def _invalid(message: str) -> TrilogueError:
    return TrilogueError(Code.INVALID, message)
