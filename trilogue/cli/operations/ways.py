"""Where an operation's command differs from the rest: its layout, paging and exit status."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

import attrs

from trilogue.api.client import Client

from ..files import read_lines
from . import accounts, layouts
from .layouts import listing

Json = dict[str, Any]


@attrs.frozen
class Ways:
    show: Callable[[Json], None] = layouts.as_it_comes
    newest_last: bool = False
    """Its pages go back in time, while the items in each page go forward."""
    complete: Callable[[Client, Json], Awaitable[Json]] | None = None
    """Gives the arguments what no single flag can."""
    is_over: Callable[[Json], bool] | None = None
    """For a wait, which may take several calls."""
    succeeded: Callable[[Json], bool] = lambda answer: answer.get("ok") is not False


async def _with_history(_: Client, arguments: Json) -> Json:
    path = arguments.get("history")
    return arguments | ({"history": read_lines(path), "history_file": path.name} if path else {})


_with_options = functools.partial(accounts.with_settings, secrets=False)
_with_secrets = functools.partial(accounts.with_settings, secrets=True)
_MESSAGES = listing(
    "seq time=occurred_at from=sender.kind name=sender.name barred media=media.type "
    "file=media.name text",
    layouts.with_barred_senders,
)
_MAIL = listing("id time=ts from=from.relation session=from.sessionId label=from.label kind text")
_SEND = Ways(succeeded=lambda reply: reply["state"] in ("sent", "pending", "dispatching"))
_TRANSMISSION = Ways(succeeded=lambda answer: answer["sent"])

WAYS = {
    "account_candidates": Ways(
        listing("id name authorization=authorization.state"), complete=_with_options
    ),
    "account_list": Ways(
        listing(
            "name platform connection paused authorization=authorization.state "
            "listener=listener.state reason=listener.reason revision"
        )
    ),
    "account_preview": Ways(complete=_with_secrets),
    "account_reauthorize": Ways(complete=_with_secrets),
    "agent_output": Ways(layouts.agent_output),
    "ask_list": Ways(
        listing("id status account=alias conversation asker asked=asked_at question answer"),
        newest_last=True,
    ),
    "ask_person": _TRANSMISSION,
    "binding_list": Ways(
        listing(
            "account=alias conversation sender session=sessionId by_operator last_seen=lastSeenTs"
            " expires=expiresTs"
        ),
        newest_last=True,
    ),
    "customer_list": Ways(
        listing(
            "account conversation thread title last=last_message_at unread paused flags preview"
        )
    ),
    "generation_list": Ways(listing("id generation current workspace preset route_id")),
    "history_list": Ways(_MESSAGES, newest_last=True),
    "inbound_endpoint_list": Ways(
        listing("slug provider alias source mode enabled has_secret declared last_push=lastSeenTs")
    ),
    "inbox_list": Ways(_MAIL),
    "inbox_wait": Ways(_MAIL),
    "login_start": Ways(complete=_with_options),
    "manual_retry": _SEND,
    "manual_send": _SEND,
    "outbox_list": Ways(
        listing(
            "request_id time=created_at from=sender state awaits_approval reason text "
            "files=attachments"
        ),
        newest_last=True,
    ),
    "owner_list": Ways(listing("account=alias id name paired=paired_at")),
    "permissions_list": Ways(
        listing("id session=sessionId account conversation asked=asked_at title arguments options")
    ),
    "platform_list": Ways(
        listing("platform option=name secret required default", layouts.each_option)
    ),
    "preset_list_saved": Ways(layouts.saved_presets),
    "route_list": Ways(
        listing(
            "id account kind target workspace preset enabled mention every_n interval approve "
            "revision"
        )
    ),
    "session_list": Ways(
        listing(
            "session=branch label status queued preset harness role started=started_at error",
            layouts.as_tree,
        ),
        newest_last=True,
    ),
    "session_log": Ways(listing("position time=at kind entry", layouts.as_lines), newest_last=True),
    "simulation_list": Ways(
        listing(
            "id state account=route.account kind conversation preset=route.preset "
            "user=user.session started=created_at reason"
        ),
        newest_last=True,
    ),
    "simulation_start": Ways(complete=_with_history),
    "simulation_wait": Ways(_MESSAGES, is_over=lambda answer: answer["quiet"]),
    "simulation_wait_stopped": Ways(is_over=lambda each: each["state"] in ("stopped", "failed")),
    "token_list": Ways(listing("name role account created_at")),
    "transmit_message": _TRANSMISSION,
}
