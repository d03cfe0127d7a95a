"""The console's sign-in codes and tokens.

Each is an expiry time signed with the admin token. So nothing is stored, a restart keeps them,
and replacing the admin token revokes them all.
"""

import hmac
import re
import time
from typing import Literal

Purpose = Literal["code", "console"]

LIFETIMES: dict[Purpose, int] = {"code": 600, "console": 7 * 86400}

_EXPIRY = re.compile(r"[a-z]+\.([0-9]{1,12})\.[0-9a-f]+")


def sign_in_link(base_url: str, admin_token: str) -> str:
    """A link that opens the console as the admin. It is good for ten minutes."""
    # In the fragment, which browsers send to no server or proxy.
    return f"{base_url.rstrip('/')}/#code={issue('code', admin_token, time.time())}"


def issue(purpose: Purpose, admin_token: str, now: float) -> str:
    return _signed(purpose, admin_token, int(now) + LIFETIMES[purpose])


def valid_until(purpose: Purpose, admin_token: str, given: str, now: float) -> int | None:
    """When `given` expires, or `None` if it has done so or was not issued for this purpose."""
    if not (match := _EXPIRY.fullmatch(given)):
        return None
    expiry = int(match[1])
    is_ours = hmac.compare_digest(given, _signed(purpose, admin_token, expiry))
    return expiry if is_ours and now < expiry else None


def _signed(purpose: Purpose, admin_token: str, expiry: int) -> str:
    claim = f"{purpose}.{expiry}"
    return f"{claim}.{hmac.digest(admin_token.encode(), claim.encode(), 'sha256')[:16].hex()}"
