"""Models behind an HTTP API: OpenAI and every server that speaks like it, and Anthropic."""

import importlib.util
from typing import Protocol
from urllib.parse import urlsplit

from trilogue.agents.model import Model
from trilogue.domain.errors import misconfigured
from trilogue.domain.secrets import Secrets
from trilogue.transports.http import http_url

_VENDORS = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
}


class HostedModel(Model, Protocol):
    async def aclose(self) -> None: ...


def connect_model(
    name: str, *, base_url: str | None, api_key_env: str | None, secrets: Secrets
) -> HostedModel:
    """A client for "openai:NAME" or "anthropic:NAME". Imports the SDK, and makes no request.

    The vendor's usual key variable is read only for the vendor's own host.
    """
    vendor, _, model = (part.strip() for part in name.partition(":"))
    vendor = vendor.lower()
    if vendor not in _VENDORS or not model:
        raise misconfigured(
            f"The model {name[:100]!r} should be written 'anthropic:NAME' or 'openai:NAME', "
            "which with a base_url reaches any OpenAI-compatible server."
        )
    if importlib.util.find_spec(vendor) is None:
        package = "trilogue[anthropic]" if vendor == "anthropic" else vendor
        raise misconfigured(f"The model {name!r} needs a package: run pip install '{package}'.")

    home, usual_variable = _VENDORS[vendor]
    try:
        url = home if base_url is None else http_url(base_url)
    except ValueError as error:
        raise misconfigured(f"Bad base_url for the model {name!r} ({error}).") from None
    at_home = urlsplit(url)[:2] == urlsplit(home)[:2]
    if api_key_env is None and at_home:
        api_key_env = usual_variable
    key = None if api_key_env is None else secrets.read(api_key_env, f"the API key for {name}")

    if vendor == "anthropic":
        from .anthropic import AnthropicModel

        return AnthropicModel(model, url, key)

    from .openai import OpenAIModel

    return OpenAIModel(model, url, key, at_home=at_home)
