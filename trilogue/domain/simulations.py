"""Simulations: rehearsals of one route, in which nobody is real.

An instance is an internal account with a frozen copy of the route. So it runs on the inbox, the
actors and the outbox that real traffic does, and shares no row with any other account.
"""

from collections.abc import Mapping
from typing import Literal

import attrs

from .accounts import AccountRecord, Authorization, Identity
from .errors import invalid
from .messages import Chat, Kind, Message
from .routes import ALL, RouteRecord
from .scopes import Scope
from .views import Imported

State = Literal["creating", "running", "stopping", "stopped", "failed"]

PREFIX = "/sim/"
MESSAGE_LIMIT = 50
TIME_LIMIT = 1800.0
BY_LIMIT = "limit"

CONVERSATION_OPERATIONS = frozenset(
    {
        *("customer_list", "customer_get", "customer_read", "generation_list", "session_prompt"),
        *("history_list", "history_import", "history_export", "media_get"),
        *("handling_set", "handling_resolve", "outbox_list", "reply_approve", "reply_reject"),
        *("manual_send", "manual_query"),
    }
)
"""Those that take an instance's account. No other does."""

ONLINE_OPERATIONS = frozenset(
    {
        *("account_preview", "account_reauthorize", "account_candidates", "login_start"),
        *("telegram_bot_token_set", "telegram_bot_token_status", "telegram_bot_set_webhook"),
        *("transmit_message", "ask_person", "pairing_start", "inbound_watcher_start"),
        *("manual_send", "manual_retry", "reply_approve", "session_prompt"),
    }
)
"""Those that reach a platform, at once or when its account next runs."""


@attrs.frozen(kw_only=True)
class SimulationTarget:
    """The route that the free sessions of a workspace may rehearse."""

    workspace: str
    route_id: str
    message_limit: int
    time_limit: float
    revision: int


@attrs.frozen(kw_only=True)
class SimulatedUser:
    session: str
    workspace: str
    dedicated: bool = False
    """The session was started for this rehearsal, and can never do anything else."""
    speaks_in_text: bool = False
    """The last text of each of its turns is said by the first member, with no tool call."""


@attrs.frozen(kw_only=True)
class Simulation:
    id: str
    state: State = "creating"
    reason: str | None = None
    """Why it failed or was stopped."""
    stopped_by: str | None = None
    """A caller's name, or "limit"."""
    account: str
    """Give this and `conversation` to `history_list`, `handling_set` and the like."""
    conversation: str
    kind: Kind
    members: dict[str, str]
    """Who may speak: each id with its name."""
    session: str
    """Of the agent that is tested."""
    user: SimulatedUser | None = None
    route: RouteRecord
    """As it was at the start, with the default preset filled in."""
    platform: str
    account_revision: int
    target: SimulationTarget | None = None
    history_file: str | None = None
    """The base name of the history that was imported."""
    history: Imported | None = None
    message_limit: int
    time_limit: float
    created_at: float
    ended_at: float | None = None

    @property
    def is_over(self) -> bool:
        return self.state in ("stopped", "failed")

    @property
    def confines_user(self) -> bool:
        """Its user's session is kept apart from real people."""
        return bool(self.user and (self.user.dedicated or not self.is_over))


@attrs.frozen(kw_only=True)
class Injection:
    request_id: str
    """Give it to `receipt_get` as `operation_id`."""
    messages_left: int


@attrs.frozen(kw_only=True)
class Lull:
    state: State
    quiet: bool
    """Neither session has a turn running or due. False if the wait ran out first."""
    next_at: float | None
    """When a debounce, an interval or a timed pause will end, with no further message."""
    messages: list[Message]
    """The first 1,000 that follow `after`."""


@attrs.frozen(kw_only=True)
class SimulationRole:
    role: Literal["tested", "user"]
    peer: str | None
    """The other session, unless an operator plays the user."""
    simulation: Simulation


def is_simulated(account: str) -> bool:
    return account.startswith(PREFIX)


def stand_in(real: AccountRecord, name: str, now: float) -> AccountRecord:
    """An instance's account. It is ready, however the real one stands."""
    own_id = real.identity.id if real.identity else ""
    return AccountRecord(
        name=name,
        platform=real.platform,
        options={"account": real.name, "options": real.options},
        declared=False,
        revision=real.revision,
        identity=Identity(own_id, dedup_domain=name),
        authorization=Authorization("ready"),
        created_at=now,
        receive_only=real.receive_only,
    )


def chat_of(scope: Scope, account: AccountRecord) -> Chat:
    """How agents, tools and policies know a scope: a simulated one as the real account's."""
    place = scope.kind, scope.conversation, scope.thread
    if is_simulated(account.name):
        return Chat(account.platform, account.options["account"], *place, rehearsal=True)
    return Chat(account.platform, account.name, *place)


def conversation_for(route: RouteRecord, named: str | None) -> str:
    if route.target != ALL:
        if named not in (None, route.target):
            raise invalid(f"The route has one conversation, {route.target!r}: name no other.")
        return route.target
    if named in (None, ALL):
        raise invalid("The route covers all conversations, so make up the id of one.")
    return str(named)


def members_for(
    route: RouteRecord, conversation: str, named: Mapping[str, str] | None, own_id: str
) -> dict[str, str]:
    """Those named, or else a direct chat's peer, or else those whom the route answers."""
    if route.kind == "direct":
        usual = route.peer_ids or (conversation,)
    else:
        usual = tuple(each for each in route.allow_from or () if each != "*")
    members = dict(named or dict.fromkeys(usual, ""))
    if not members:
        raise invalid("Name the members who may speak in the group.")
    if own_id in members:
        raise invalid(f"{own_id!r} is the account itself, and cannot be a member.")
    return members


def casting(persona: str, goal: str) -> str:
    """The instructions of a session that is started to play the user."""
    parts = (
        "You play a person who writes to a chat for help. You are the customer, and never the "
        "assistant: its answers come to you labelled [counterpart]. Write as that person would, "
        "one short message at a time, with no label, and never say that you are playing.",
        persona and f"Who you are: {persona}",
        goal and f"What you want: {goal}",
    )
    return "\n".join(filter(None, parts))


def cue(record: Simulation, instructions: str) -> str:
    """That session's first prompt. A small model heeds that more than its system prompt."""
    if record.user and record.user.speaks_in_text:
        return f"{instructions}\n\nWrite your first message, which says what you want."
    return (
        f"The {record.kind} chat is open, and you may speak as: {', '.join(record.members)}. "
        "Write with im_sim_send_as_member, and then end your turn: the replies come as messages. "
        "Call im_sim_stop once you have what you want, or will not get it."
    )
