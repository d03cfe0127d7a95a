"""Translates Slack's events, and the messages of its history calls, which have the same shape."""

import re
from collections.abc import Mapping, Sequence

import attrs

from trilogue.domain.accounts import Identity
from trilogue.domain.messages import Format, Incoming, Media, Origin, Quote
from trilogue.transports.loose import Loose

from .text import mentions, readable

KEY_EVENT = "trilogue_send"
"""The `event_type` of the metadata that carries a send's key."""

_WRITTEN = ("", "file_share", "thread_broadcast", "me_message", "bot_message")
_CHANGES = ("message_changed", "message_deleted", "message_replied", "tombstone")
_TIMESTAMP = re.compile(r"\d{1,12}(\.\d+)?", re.ASCII)


@attrs.frozen
class Bot:
    """Our own ids. An account that only receives may know none of them."""

    user: str = ""
    name: str = ""
    bot: str = ""
    team: str = ""

    @classmethod
    def of(cls, identity: Identity) -> "Bot":
        return cls(identity.id, identity.name, *identity.handles[:2])

    @property
    def identity(self) -> Identity:
        return Identity(self.user, self.name, handles=(self.bot, self.team))

    def wrote(self, message: Loose) -> bool:
        authors = {message["user"].text, message["bot_id"].text} - {""}
        return not authors.isdisjoint({self.user, self.bot})


def message_in(envelope: Loose, bot: Bot) -> Loose | None:
    """The new message that an envelope brings for our workspace, if it does."""
    event = envelope["event"]
    kind = event["type"].text
    # An edit that keeps or adds a mention comes as another `app_mention`.
    is_new = kind == "message" or (kind == "app_mention" and not event["edited"]["ts"].text)
    return event if is_new and _is_for(envelope, bot) else None


def ends_access(envelope: Loose, bot: Bot) -> bool:
    event = envelope["event"]
    is_revoked = any(user.text == bot.user for user in event["tokens"]["bot"].elements)
    return (is_revoked or event["type"].text == "app_uninstalled") and _is_for(envelope, bot)


def _is_for(envelope: Loose, bot: Bot) -> bool:
    """An app that is installed in several workspaces hears them all at one address."""
    parties = [envelope, *envelope["authorizations"].elements]
    teams = {party[key].text for party in parties for key in ("team_id", "enterprise_id")} - {""}
    return not (bot.team and teams) or bot.team in teams or bool(envelope["is_ext_shared_channel"])


def translate(
    message: Loose, channel: str, bot: Bot, names: Mapping[str, str], now: float
) -> list[Incoming]:
    """A message's rows: one, unless it has files.

    A mention is delivered twice, as `message` and as `app_mention`. No row's id or thread may
    depend on which of the two it is read from.
    """
    ts, subtype = message["ts"].text, message["subtype"].text
    if not (channel and ts) or message["hidden"] or subtype in _CHANGES:
        return []
    sender, raw = message["user"].text or message["bot_id"].text, message["text"].text
    is_direct = message["channel_type"].text == "im" or channel.startswith("D")
    is_own, is_written = bot.wrote(message), subtype in _WRITTEN
    is_live = is_written and not is_own
    # In history, the root of a thread names itself.
    root = "" if message["thread_ts"].text == ts else message["thread_ts"].text
    named = mentions(raw)
    may_name_us = bot.user in named if bot.user else bool(named)
    answers_us = bool(root and bot.user) and message["parent_user_id"].text == bot.user
    mentioned = bot.user in named or answers_us or message["type"].text == "app_mention"
    row = Incoming(
        conversation=channel,
        # A mention at a channel's top level starts the thread in which it is answered.
        thread=root or (ts if may_name_us and is_live and not is_direct else ""),
        kind="direct" if is_direct else "group",
        id=ts,
        sender_id=bot.user if is_own and bot.user else sender,
        sender_name=names.get(sender) or name_of(message["user_profile"]) or _bot_name(message),
        origin="echo" if is_own else _origin(message),
        occurred_at=seconds(ts) or now,
        text=readable(raw, {**names, bot.user: bot.name}),
        quote=_shared(message) or (Quote(root) if root and (mentioned or is_direct) else None),
        mentioned=mentioned and is_live,
        echo_key=key_of(message) if is_own else "",
        # Nobody can type as a bot, so an echo that matches no send is not the operator's.
        passive=not is_live,
    )
    if files := message["files"].elements:
        # An upload has no key and its answer no `ts`, so its echo could only be a second copy.
        return [] if is_own else _with_files(row, files, has_twin=bool(named))
    if is_written and (row.text or _shared(message)):
        return [row]
    return [attrs.evolve(row, format="unsupported", media=Media(subtype[:64] or "blocks"))]


def _with_files(row: Incoming, files: Sequence[Loose], has_twin: bool) -> list[Incoming]:
    # A row is stored once. If a twin without the files came first, they need rows of their own.
    first, rest = (row, files) if has_twin else (_holding(row, files[0]), files[1:])
    bare = attrs.evolve(row, text="", quote=None)
    return [first] + [
        attrs.evolve(_holding(bare, file), id=f"{row.id}/{number}")
        for number, file in enumerate(rest, 1)
    ]


def _holding(row: Incoming, file: Loose) -> Incoming:
    mime = file["mimetype"].text
    shape: Format = "image" if mime.startswith("image/") else "file"
    name = file["name"].text or file["title"].text
    media = Media(shape, name, file["id"].text, mime, file["size"].integer)
    return attrs.evolve(row, format=shape, media=media)


def seconds(ts: str) -> float:
    return float(ts) if _TIMESTAMP.fullmatch(ts) else 0.0


def name_of(profile: Loose) -> str:
    return profile["display_name"].text or profile["real_name"].text or profile["name"].text


def _bot_name(message: Loose) -> str:
    return message["username"].text or message["bot_profile"]["name"].text


def _origin(message: Loose) -> Origin:
    is_bot = message["bot_id"].text or message["subtype"].text == "bot_message"
    return "bot" if is_bot or message["user"].text == "USLACKBOT" else "person"


def key_of(message: Loose) -> str:
    metadata = message["metadata"]
    return metadata["event_payload"]["key"].text if metadata["event_type"].text == KEY_EVENT else ""


def _shared(message: Loose) -> Quote | None:
    """A forwarded message. It has no id, since it may be from any conversation."""
    for attachment in message["attachments"].elements:
        if attachment["is_share"] and (text := attachment["text"].text):
            return Quote("", attachment["author_name"].text, readable(text, {}))
    return None
