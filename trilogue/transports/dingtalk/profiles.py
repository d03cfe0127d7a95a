"""The logins that `dws` keeps on this machine, and how each stands."""

import re

from trilogue.domain.accounts import Authorization, Identity
from trilogue.domain.discovery import Candidate
from trilogue.domain.shapes import storable
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import Unauthorized

from .dws import Dws

# `dws` takes a comma to mean several profiles, and would run the command as each.
PROFILE = re.compile(r"[\w.-]{1,128}:[\w.@$+=/-]{1,128}", re.ASCII)

_STATES = {
    "active": Authorization("ready"),
    "expired": Authorization("required", "The login has expired"),
    "revoked": Authorization("required", "The login was revoked"),
}
_UNAVAILABLE = Authorization("failed", "dws cannot read the login")


async def installed(dws: Dws) -> list[Candidate]:
    listed = (await dws.ask("profile list"))["profiles"].elements
    return [candidate for each in listed if (candidate := _candidate(each))]


def _candidate(entry: Loose) -> Candidate | None:
    profile = f"{entry['corpId'].id}:{entry['userId'].id}"
    if entry["profile"].text != profile or not PROFILE.fullmatch(profile):
        return None
    return Candidate(
        id=profile,
        name=_name(entry["userName"].text or entry["userId"].id, entry["corpName"].text),
        authorization=_STATES.get(entry["status"].text, _UNAVAILABLE),
        options={"profile": profile},
    )


async def logged_in(dws: Dws) -> Identity:
    """Who the profile is. Asking also makes `dws` refresh its token."""
    status = await dws.ask("auth status")
    if status["authenticated"].value is not True:
        raise _rejection(status["reason"].text)
    if status["token_valid"].value is not True:
        raise _rejection("token_invalid")
    user = status["user_id"].id
    if (profile := f"{status['corp_id'].id}:{user}") != dws.profile:
        problem = "DINGTALK_REFRESH_IDENTITY_MISMATCH: the profile holds someone else's login"
        raise Unauthorized(problem, "failed")
    return Identity(profile, _name(status["user_name"].text or user, status["corp_name"].text))


def _rejection(reason: str) -> Unauthorized:
    if not reason:
        return Unauthorized("The profile is not logged in: log in again")
    if reason == "token_refresh_failed":
        return Unauthorized("The profile's login has expired: log in again")
    code = reason.upper() if re.fullmatch("[a-z_]{1,40}", reason) else "FAILED"
    return Unauthorized(f"DINGTALK_AUTH_{code}: dws cannot use the profile's login", "failed")


def _name(user: str, organisation: str) -> str:
    return storable(f"{user} ({organisation})" if organisation else user)
