"""One conversation for each source and contact, such as "sms:42"."""

from urllib.parse import unquote

from trilogue.transports.webhook import Address


def address(source: str, contact: str) -> Address:
    """The source's own colons are escaped, so that the first one always ends it."""
    escaped = source.replace("%", "%25").replace(":", "%3A")
    return Address(f"{escaped}:{contact}")


def source_and_contact(conversation: str) -> tuple[str, str] | None:
    """The reverse of `address`, or `None` for an id that it cannot have made."""
    escaped, _, contact = conversation.partition(":")
    found = unquote(escaped), contact
    return found if contact and address(*found).conversation == conversation else None
