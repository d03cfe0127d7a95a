"""What a room's state says about it. Matrix itself has no direct or group rooms."""

from collections.abc import Iterable, Sequence

import attrs

from trilogue.domain.messages import Kind
from trilogue.transports.loose import Loose


@attrs.define
class Room:
    """A room as the account `me` sees it, rebuilt from state events after every start."""

    id: str
    me: str
    marked_direct: bool = False
    encrypted: bool = False
    crowded: bool = False
    """Its state is too large to read, so only some of its members are known."""
    inviter: str = ""
    _name: str = ""
    _alias: str = ""
    _public: bool = False
    _names: dict[str, str] = attrs.Factory(dict)
    """The display name of everyone who was ever a member."""
    _others: set[str] = attrs.Factory(set)
    """Who else has joined, or is invited."""

    def apply(self, events: Iterable[Loose]) -> None:
        for event in events:
            content = event["content"]
            match event["type"].text, event["state_key"].value:
                case "m.room.member", str(user):
                    self._apply_member(user, event)
                case "m.room.name", "":
                    self._name = content["name"].text
                case "m.room.canonical_alias", "":
                    self._alias = content["alias"].text
                case "m.room.join_rules", "":
                    self._public = content["join_rule"].text == "public"
                case "m.room.encryption", "":
                    self.encrypted = True

    def _apply_member(self, user: str, event: Loose) -> None:
        content = event["content"]
        membership = content["membership"].text
        self._names[user] = content["displayname"].text
        if user == self.me:
            # Once we have joined, the invitation's content lives on as the previous one.
            if content["is_direct"] or event["unsigned"]["prev_content"]["is_direct"]:
                self.marked_direct = True
            if membership == "invite":
                self.inviter = event["sender"].text
        elif membership in ("join", "invite"):
            self._others.add(user)
        else:
            self._others.discard(user)

    @property
    def kind(self) -> Kind:
        if self.crowded:
            return "group"
        if self.marked_direct:
            return "direct" if len(self._others) <= 1 else "group"
        # Former members count, so that a group does not turn direct by shrinking.
        is_pair = len(self._names) - (self.me in self._names) <= 1
        return "direct" if is_pair and not (self._name or self._alias or self._public) else "group"

    @property
    def title(self) -> str:
        if named := self._name or self._alias:
            return named
        return ", ".join(self.name_of(user) or user for user in sorted(self._others)[:3])

    @property
    def size(self) -> int | None:
        return None if self.crowded else len(self._others) + 1

    def name_of(self, user: str) -> str:
        return self._names.get(user, "")


@attrs.frozen
class Arrival:
    """Where in a run of events the account came into the room."""

    index: int
    """Events before this one were not written for us."""
    invited_earlier: bool = False
    """That event accepts an invitation that the run does not reach back to."""


def arrival(events: Sequence[Loose], me: str) -> Arrival:
    found, latest = Arrival(0), None
    for index, event in enumerate(events):
        if event["type"].text == "m.room.member" and event["state_key"].text == me:
            previous = latest or event["unsigned"]["prev_content"]["membership"].text
            membership = event["content"]["membership"].text
            if membership == "invite" and latest != "invite":
                found = Arrival(index)
            elif membership == "join" and previous != "join" and latest != "invite":
                found = Arrival(index, invited_earlier=previous == "invite")
            latest = membership
    return found


def direct_rooms(account_data: Loose) -> set[str]:
    """The rooms that the content of an `m.direct` event lists."""
    return {room.text for rooms in account_data.fields.values() for room in rooms.elements}
