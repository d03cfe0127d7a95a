"""The bot's webhook as Telegram keeps it: setting it, and telling whether it works."""

import re

from trilogue.domain.secrets import Secret
from trilogue.transports.loose import Loose
from trilogue.transports.protocol import Denied, TransportError

from .api import BotApi
from .updates import WANTED

SECRET_RULE = "A webhook's secret must be 1 to 256 letters, digits, '_' and '-'"

_RECENT = 300  # While an update waits, Telegram tries again at least every two minutes.
_STATUS = re.compile(r"response from the webhook: ([0-9]{3})")
_ADVICE = {
    "401": "its secret is not the endpoint's",
    "404": "its URL must lead to /inbound/<account>, or to an endpoint",
}


def is_valid_secret(secret: Secret) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9_-]{1,256}", secret.reveal()))


async def register(api: BotApi, url: str, secret: Secret) -> None:
    """Updates that are waiting are kept, and go to the new address."""
    if not is_valid_secret(secret):
        raise TransportError(SECRET_RULE)
    try:
        await api.ask("setWebhook", url=url, secret_token=secret.reveal(), allowed_updates=WANTED)
    except Denied:
        rule = "It needs https, a public host name, and port 443, 80, 88 or 8443"
        raise TransportError(f"Telegram refuses the webhook's URL. {rule}") from None


def delivery_fault(info: Loose, now: float) -> str | None:
    """Why pushes fail, by `getWebhookInfo`, which goes on showing an error long after it passed."""
    failed_at = info["last_error_date"].number
    if not failed_at or now - failed_at > _RECENT or info["pending_update_count"].integer == 0:
        return None
    if found := _STATUS.search(info["last_error_message"].text):
        advice = _ADVICE.get(found[1], "check what serves its URL")
        return f"The webhook answers Telegram with HTTP {found[1]}: {advice}"
    return "Telegram cannot reach the webhook: check its host name, port and certificate"
