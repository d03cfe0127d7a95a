"""The options of a Telegram account."""

import attrs

from trilogue.domain.secrets import Secret
from trilogue.transports.http import http_url, secure_url

from .webhooks import SECRET_RULE, is_valid_secret


def _optional_url(value: str | None) -> str | None:
    return secure_url(value) if value else None


@attrs.frozen(kw_only=True)
class TelegramOptions:
    token: Secret
    base_url: str = attrs.field(default="https://api.telegram.org", converter=http_url)
    webhook_url: str | None = attrs.field(default=None, converter=_optional_url)
    """The public address of `/inbound/<account>`, which the account registers with Telegram."""
    webhook_secret: Secret | None = None

    def __attrs_post_init__(self) -> None:
        if self.webhook_url and not self.webhook_secret:
            raise ValueError(
                "A webhook_url needs a secret: name its variable in webhook_secret_env"
            )
        if self.webhook_secret and not is_valid_secret(self.webhook_secret):
            raise ValueError(SECRET_RULE)
