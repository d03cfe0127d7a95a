"""Webhooks: how a platform signs what it pushes, and how that reads. All of it is pure."""

import hmac
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import attrs

from trilogue.domain.accounts import Identity
from trilogue.domain.messages import Kind, Page
from trilogue.domain.secrets import Secret

from .loose import Loose, parse

MOST_ITEMS = 10_000
"""In all the lists of one push. Each may become a message, and all are read in one go."""


class BadSignature(Exception):
    """Answered with 401. The message is a short code, such as "signature_mismatch"."""


class Malformed(Exception):
    """Answered with 400. The message is a short code, such as "missing_contact_ref"."""


@attrs.frozen(kw_only=True)
class Push:
    """One request to an endpoint."""

    method: str = "POST"
    query: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    headers: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    """With their names in lower case."""
    body: bytes = b""
    now: float

    def json(self) -> Loose:
        """The body, which must be a JSON object."""
        try:
            body = parse(self.body)
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise Malformed("invalid_json")
        if len(self.body) > 2 * MOST_ITEMS and _has_too_many_items(body):
            raise Malformed("too_many_items")
        return Loose(body)


def _has_too_many_items(body: object) -> bool:
    pending, items = [body], 0
    while pending:
        if isinstance(value := pending.pop(), dict):
            pending += value.values()
        elif isinstance(value, list):
            if (items := items + len(value)) > MOST_ITEMS:
                return True
            pending += value
    return False


@attrs.frozen
class Hook:
    """What proves that a push is the platform's."""

    secret: Secret
    verify_token: Secret | None = None
    """For a handshake that is not signed. Without it, the handshake must give the secret."""


@attrs.frozen
class Address:
    conversation: str
    sender: str | None = None
    """One person in it, if the conversation has several."""
    kind: Kind = attrs.field(default="direct", eq=False)
    """As far as the ids tell."""


@attrs.frozen(kw_only=True)
class Receiver:
    """The account that an endpoint delivers to."""

    identity: Identity
    """Its `id` is empty for an account that only receives, and so has no credentials."""
    source: str | None = None
    """The endpoint's forced source, which beats the payload's."""
    address: Callable[[str, str], Address]
    """Turns a source and a contact into one of the account's conversations."""


@attrs.frozen
class Challenge:
    """The answer to a handshake."""

    body: bytes
    content_type: str = "application/json"


class Dialect(Protocol):
    def verify(self, push: Push, hook: Hook) -> None:
        """Raise `BadSignature` unless the platform sent this. It is called before `read`."""

    def read(self, push: Push, receiver: Receiver) -> Challenge | Sequence[Page]:
        """Translate a push. One with nothing usable gives no page; it is not `Malformed`."""


def usual_address(platform: str, source: str, contact: str) -> Address:
    """The source names the platform and the contact a chat, or else a chat and a person in it."""
    if source.lower() in ("", platform) or source == contact:
        return Address(contact)
    return Address(source, contact or None)


def sign(secret: Secret, content: bytes) -> bytes:
    return hmac.digest(secret.reveal().encode(), content, "sha256")


def expect(given: str | None, expected: str) -> None:
    """Compare a signature or a token in constant time."""
    if not given:
        raise BadSignature("missing_signature")
    if not hmac.compare_digest(given.encode(errors="replace"), expected.encode()):
        raise BadSignature("signature_mismatch")


def body_signature(secret: Secret, body: bytes) -> str:
    """The header's value in the commonest scheme."""
    return f"sha256={sign(secret, body).hex()}"
