"""How a request to the gateway is signed."""

import base64
from collections.abc import Mapping
from urllib.parse import quote_plus

from trilogue.domain.secrets import Secret
from trilogue.transports.webhook import sign


def canonical_query(parameters: Mapping[str, str | int | None]) -> str:
    """The query as it is both signed and sent."""
    pairs = [(key, value) for key, value in sorted(parameters.items()) if value is not None]
    return "&".join(f"{_encode(key)}={_encode(str(value))}" for key, value in pairs)


def signature(secret: Secret, method: str, path: str, query: str, timestamp: str) -> str:
    """`path` starts at "/openapi", whatever prefix the gateway's URL has."""
    signed = f"{method}\n{path}\n{query}\n{timestamp}"
    return base64.b64encode(sign(secret, signed.encode())).decode()


def _encode(text: str) -> str:
    # As browsers encode a form, which differs from Python's way in these two characters.
    return quote_plus(text, safe="*").replace("~", "%7E")
