"""`trilogue init`: a first config file."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

import attrs

from trilogue.domain.errors import invalid, suggest
from trilogue.transports.http import exact_url


@attrs.frozen
class _Platform:
    secrets: Mapping[str, tuple[str, str]]
    """By option: the variable to name, and what it holds."""
    someone: str
    """An id of the kind that `allow_from` takes."""
    blanks: Mapping[str, str] = attrs.field(factory=dict)
    """Options that only the user knows, and what each is."""
    url_key: str = "base_url"
    needs_url: str = ""
    """What to say if there is no --platform-url."""
    pushed: bool = False
    """Messages come only by webhook, from the internet."""


_PLATFORMS = {
    "telegram": _Platform(
        {"token": ("TELEGRAM_BOT_TOKEN", "the bot's token, from @BotFather")}, "123456789"
    ),
    "matrix": _Platform(
        {"token": ("MATRIX_ACCESS_TOKEN", "the account's access token")},
        "@you:example.org",
        needs_url="Matrix needs the account's server: add --homeserver https://HOST.",
    ),
    "slack": _Platform(
        {
            "token": ("SLACK_BOT_TOKEN", "the bot token, xoxb-"),
            "app_token": ("SLACK_APP_TOKEN", "the app-level token for Socket Mode, xapp-"),
        },
        "U012AB3CD",
    ),
    "whatsapp": _Platform(
        {
            "token": ("WHATSAPP_TOKEN", "a system user's access token"),
            "app_secret": ("WHATSAPP_APP_SECRET", "the Meta app's secret"),
            "verify_token": ("WHATSAPP_VERIFY_TOKEN", "a word of your choice, to give Meta too"),
        },
        "15550100101",
        {"phone_number_id": "Meta's id for the number, not the number itself"},
        pushed=True,
    ),
    "dingtalk": _Platform(
        {}, "an openDingTalkId", {"profile": "corpId:userId, from `dws profile list`"}, url_key=""
    ),
    "dingtalk-robot": _Platform(
        {"client_secret": ("DINGTALK_CLIENT_SECRET", "the app's Client Secret")},
        "a staff id",
        {"client_id": "the app's Client ID"},
    ),
    "wangwang": _Platform(
        {"access_key_secret": ("WANGWANG_KEY_SECRET", "the access key's secret")},
        "a customerId",
        {
            "merchant_id": "the merchant whose feed is read",
            "main_service_account_id": "the service account that replies",
            "access_key_id": "from whoever runs the gateway",
        },
        needs_url="Wangwang needs its gateway: add --platform-url https://HOST.",
    ),
    "generic": _Platform(
        {"secret": ("WEBHOOK_SECRET", "signs pushes to /inbound/main, and the replies")},
        "sms:42",
        url_key="url",
        needs_url="Say where replies are posted: add --platform-url https://HOST/PATH.",
    ),
}
_KEYS = {
    "openai": ("OPENAI_API_KEY", "your OpenAI API key"),
    "anthropic": ("ANTHROPIC_API_KEY", "your Anthropic API key"),
}
# A name of its own, so that a vendor's key that is already exported never goes to another server.
_OTHER_KEY = ("MODEL_API_KEY", "the model server's key, or any text if it needs none")

_CONFIG = """\
data_dir = "data"  # relative to this file

{server}[presets.assistant]
model = {model}
{model_url}api_key_env = "{key}"  # secrets stay in the environment
instructions = "You answer for a small business. Be brief, friendly and honest."

[accounts.main]
platform = "{platform}"
{options}
[[routes]]  # for groups, add one with kind = "group" and mention = true
account = "main"
kind = "direct"
preset = "assistant"
pause_on_human_reply = "30m"  # the agent steps back when a person answers
# allow_from = ["{someone}"]  # without this, anyone who writes is answered
"""

_SERVER = """\
[server]
public_listen = "127.0.0.1:8471"  # serves only webhooks: put an HTTPS proxy in front
# public_url = "https://chat.example.com"  # that proxy, for `trilogue doctor` to check

"""
_WEBHOOK = "Give the platform your proxy's address for /inbound/main as its webhook.\n"

_NEXT = """\
Wrote {path}. {blanks}Edit its instructions, then run:

{steps}

{webhook}Then write to the account, and the agent answers."""


def write_config(
    path: Path, *, platform: str, platform_url: str | None, model: str, base_url: str | None
) -> str:
    """Write the file, and return what to tell the user."""
    vendor, _, name = model.partition(":")
    if vendor not in _KEYS or not name.strip() or not name.isprintable():
        raise invalid("Give --model as openai:NAME (any compatible server) or anthropic:NAME.")
    if (facts := _PLATFORMS.get(platform)) is None:
        raise invalid(f"There is no template for {platform!r}. {suggest(platform, _PLATFORMS)}")
    if facts.needs_url and platform_url is None:
        raise invalid(facts.needs_url)
    if platform_url is not None and not facts.url_key:
        raise invalid(f"A {platform} account takes no --platform-url.")
    key = _KEYS[vendor] if base_url is None else _OTHER_KEY
    options = [
        _url_line("--platform-url", facts.url_key, platform_url),
        *(f'# {name} = ""  # fill in: {what}\n' for name, what in facts.blanks.items()),
        *(f'{name}_env = "{variable}"\n' for name, (variable, _) in facts.secrets.items()),
    ]
    text = _CONFIG.format(
        model=_quoted(model),
        model_url=_url_line("--base-url", "base_url", base_url),
        key=key[0],
        platform=platform,
        server=_SERVER if facts.pushed else "",
        options="".join(options),
        someone=facts.someone,
    )
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise invalid(f"{path} already exists. Edit it, or name another with --config.") from None
    except OSError as error:
        raise invalid(f"Cannot write {path} ({error.strerror}).") from None
    steps = [
        f"export {variable}=...  # {what}" for variable, what in (*facts.secrets.values(), key)
    ]
    if vendor == "anthropic":
        steps.insert(0, "pip install anthropic")
    steps.append(f"trilogue serve --config {shlex.quote(str(path))}")
    return _NEXT.format(
        path=path,
        blanks=f"Fill in and uncomment {', '.join(facts.blanks)}. " if facts.blanks else "",
        steps="\n".join(f"  {step}" for step in steps),
        webhook=_WEBHOOK if facts.pushed else "",
    )


def _url_line(flag: str, key: str, url: str | None) -> str:
    try:
        return "" if url is None else f"{key} = {_quoted(exact_url(url))}\n"
    except ValueError as error:
        raise invalid(f"Bad value for {flag}. {error}.") from None


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # Also a valid TOML string, for printable text.
