"""Accounts, and the three separate facts about each: intent, authorization and listener state."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import attrs

from .messages import Kind
from .routes import ALL, RouteRecord, platform_ids
from .shapes import storable

Expects = Callable[[Kind, str, str], bool]
"""Whether a contact may write in a chat of this kind and id, from this sender."""


@attrs.frozen(init=False)
class Account:
    """Declares an account. `options` are its platform's, such as `token_env` and `base_url`."""

    platform: str
    observe: bool
    """Keep history flowing even while no route is enabled."""
    owners: tuple[str, ...]
    """The sender ids of those who speak with the operator's authority."""
    options: Mapping[str, Any]

    def __init__(
        self,
        /,
        platform: str,
        *,
        observe: bool = False,
        owners: Sequence[str | int] = (),
        **options: Any,
    ) -> None:
        self.__attrs_init__(platform, observe, platform_ids(owners) or (), options)


@attrs.frozen
class Identity:
    """Who the platform says the credentials belong to."""

    id: str
    """The `sender_id` that the account's own messages carry. Empty if it has none of its own."""
    name: str = attrs.field(default="", converter=storable)
    dedup_domain: str | None = None
    """Set where the platform drops a send whose key it has seen in the last hour.

    It names what that promise is tied to, such as a login. A send in doubt is repeated only
    while it is unchanged.
    """
    handles: tuple[str, ...] = ()
    """Other names that it has on the platform, which a webhook's dialect needs to know."""
    proven: bool = True
    """False if the platform takes the credentials, but has yet to show whose they are."""


@attrs.frozen
class Authorization:
    state: Literal["unchecked", "ready", "required", "failed"] = "unchecked"
    reason: str | None = None


def authorization_of(identity: Identity) -> Authorization:
    if identity.proven:
        return Authorization("ready")
    return Authorization("unchecked", "The platform has yet to show whose credentials these are")


@attrs.frozen
class ListenerStatus:
    state: Literal["stopped", "starting", "running", "reconnecting", "failed"]
    reason: str | None = None
    last_poll_at: float | None = None


@attrs.frozen(kw_only=True)
class AccountRecord:
    name: str
    platform: str
    options: dict[str, Any]
    observe: bool = False
    owners: tuple[str, ...] = ()
    """Those that the settings list. `owner_list` has the paired ones too."""
    declared: bool = True
    """It belongs to the config file or the host's settings, so operations cannot edit it."""
    connection: Literal["connected", "disconnected"] = "connected"
    paused: bool = False
    revision: int = 1
    """Rises with each change of intent or options. What the platform reports leaves it alone."""
    identity: Identity | None = None
    authorization: Authorization = Authorization()
    created_at: float
    setup_id: str | None = None
    """The preview that it was confirmed from."""
    receive_only: bool = False
    """It was made for a webhook endpoint, and has no credentials."""

    @property
    def can_send(self) -> bool:
        return self.connection == "connected" and self.authorization.state == "ready"


def without_credentials(name: str, platform: str, now: float, revision: int = 1) -> AccountRecord:
    """An account that the runtime makes itself. It has no identity to prove, so it starts ready."""
    return AccountRecord(
        name=name,
        platform=platform,
        options={},
        declared=False,
        receive_only=True,
        revision=revision,
        identity=Identity(""),
        authorization=Authorization("ready"),
        created_at=now,
    )


@attrs.frozen
class Setup:
    """An account with its routes: all the configuration that one conversation depends on."""

    account: AccountRecord
    routes: Mapping[tuple[Kind, str], RouteRecord]
    echo_actors: frozenset[str] = frozenset()
    """Further sender ids under which our own sends have come back."""
    former_ids: Mapping[str, str] = attrs.field(factory=dict)
    """For each conversation that has moved, its first id, or the last that had a route."""
    pushed: bool = False
    """An enabled endpoint in its platform's dialect names it."""
    owners: frozenset[str] = frozenset()
    attended: bool = False
    """It has an owner, a binding, an open ask or a pairing, so a message may be relayed."""
    watched: bool = False
    _in_force: Mapping[Kind, Mapping[str, RouteRecord | None]] = attrs.field(
        init=False, eq=False, repr=False
    )
    _generations: Mapping[Kind, Mapping[str, str | None]] = attrs.field(
        init=False, eq=False, repr=False
    )
    _linked_ids: Mapping[str, set[str]] = attrs.field(init=False, eq=False, repr=False)

    @_in_force.default
    def _resolve_routes(self) -> dict[Kind, dict[str, RouteRecord | None]]:
        """A disabled specific route does not let "all" take over."""
        table: dict[Kind, dict[str, RouteRecord | None]] = {
            "direct": {ALL: None},
            "group": {ALL: None},
        }
        for (kind, target), route in self.routes.items():
            table[kind][target] = route if route.enabled else None
        for targets in table.values():
            moved = {new: targets[old] for new, old in self.former_ids.items() if old in targets}
            targets.update(moved | targets)
        return table

    @_generations.default
    def _name_generations(self) -> dict[Kind, dict[str, str | None]]:
        return {
            kind: {to: self.generation_of(route) if route else None for to, route in routes.items()}
            for kind, routes in self._in_force.items()
        }

    @_linked_ids.default
    def _link_ids(self) -> dict[str, set[str]]:
        linked: dict[str, set[str]] = {}
        for new, old in self.former_ids.items():
            ids = linked.get(old, {old}) | linked.get(new, {new})
            linked.update(dict.fromkeys(ids, ids))
        return linked

    def generation_of(self, route: RouteRecord) -> str:
        """A key that changes exactly when the route's conversations must start new sessions."""
        return f"{route.id}.{route.generation}.{self.account.revision}"

    def generation_for(self, kind: Kind, conversation: str) -> str | None:
        keys = self._generations[kind]
        return keys[conversation if conversation in keys else ALL]

    def route_for(self, kind: Kind, conversation: str) -> RouteRecord | None:
        targets = self._in_force[kind]
        return targets[conversation if conversation in targets else ALL]

    def other_ids(self, conversation: str) -> list[str]:
        """Those that a conversation which has moved has had besides this one, before or since."""
        return sorted(self._linked_ids.get(conversation, set()) - {conversation})

    def is_own(self, sender_id: str) -> bool:
        identity = self.account.identity
        is_identity = identity is not None and sender_id == identity.id != ""
        return is_identity or sender_id in self.echo_actors


@attrs.frozen
class Plan:
    """What a listener is listening for. When it changes, the listener is restarted."""

    routes: frozenset[tuple[Kind, str]]
    """The kind and target of each enabled route."""
    needs_mentions: bool = False
    observed: bool = False
    """History is wanted from every conversation, routed or not."""
    pushed: bool = False
    """A webhook endpoint in this platform's dialect names the account."""
    watched: bool = False
    expects: Expects | None = attrs.field(default=None, eq=False, repr=False)
    """It reads the present, so that a new binding needs no new plan."""

    def covers(self, kind: Kind, conversation: str, sender: str = "") -> bool:
        """Give the `sender` where it is known: a person may be expected in a chat that is new."""
        if self.observed or self.watched:
            return True
        is_routed = not self.routes.isdisjoint({(kind, ALL), (kind, conversation)})
        return is_routed or bool(self.expects and self.expects(kind, conversation, sender))


def plan_for(setup: Setup, leased: bool, expects: Expects | None = None) -> Plan | str:
    """The plan that the account's listener should follow, or why it should be stopped."""
    account = setup.account
    enabled = [route for route in setup.routes.values() if route.enabled]
    observed = leased or account.observe
    if account.connection == "disconnected":
        return "manual"
    if account.paused:
        return "account-paused"
    if account.authorization.state != "ready":
        return "authorization-required"
    if not (enabled or observed or setup.attended or setup.watched):
        return "no-enabled-route"
    targets = frozenset((route.kind, route.target) for route in enabled)
    needs_mentions = any(route.mention for route in enabled)
    return Plan(
        targets,
        needs_mentions,
        observed,
        setup.pushed,
        setup.watched,
        expects=expects,
    )
