"""What an operator says about a WhatsApp account."""

import re

import attrs

from trilogue.domain.secrets import Secret
from trilogue.transports.http import http_url


def _number_id(value: str | int) -> str:
    if not re.fullmatch(r"[0-9]+", str(value)):
        raise ValueError("Expected the id that Meta gives the number, which is digits alone")
    return str(value)


def _version(value: str) -> str:
    if not re.fullmatch(r"v[0-9]+\.[0-9]+", value):
        raise ValueError("Expected a version of the Graph API, such as 'v26.0'")
    return value


def _name(value: str | None) -> str | None:
    if value is not None and not re.fullmatch(r"[a-z0-9_]+", value):
        raise ValueError("Expected a name of lower-case letters, digits and underscores")
    return value


@attrs.frozen(kw_only=True)
class WhatsAppOptions:
    phone_number_id: str = attrs.field(converter=_number_id)
    token: Secret
    app_secret: Secret
    verify_token: Secret | None = None
    template: str | None = attrs.field(default=None, converter=_name)
    """An approved template whose body has one variable. It carries text past the reply window."""
    template_language: str = "en_US"
    template_variable: str | None = attrs.field(default=None, converter=_name)
    """The variable's name, if it is not the positional `{{1}}`."""
    api_version: str = attrs.field(default="v26.0", converter=_version)
    base_url: str = attrs.field(default="https://graph.facebook.com", converter=http_url)
