"""Says what a failed model call means. A server's own words are matched and never repeated."""

import re

from trilogue.agents.model import ContextOverflow, ModelError, RequestRefused
from trilogue.transports.http import Response

_OVERFLOW = "|".join(
    (
        r"context_length_exceeded",  # OpenAI
        r"maximum context length|maximum model length",  # OpenAI, vLLM
        r"prompt (is )?too long",  # Anthropic, Ollama
        r"exceed\w* (\w+ ){0,3}context[ _](size|length|limit|window)",  # Those, and llama.cpp
        r"exceed_context_size",  # llama.cpp
        r"context length is only",  # vLLM
        r"input token count.{0,30}exceeds",  # Gemini
    )
)

_NO_IMAGES = r"image input"  # llama.cpp and Ollama say so with a 500, which would be retried.

_LIKELY_CAUSES = {
    r"insufficient_quota|credit balance": "the account has no credit left",
    r"not support tools|--jinja|enable-auto-tool-choice": (
        "tool calls are off; turn them on in the server, or choose a model that has them"
    ),
}

_ADVICE = {
    200: "the answer was not a model's message; if this lasts, check base_url",
    401: "check the API key, and that api_key_env names its variable",
    402: "the account has no credit left",
    403: "check that the API key may use this model",
    404: "check the model's name and base_url, which for OpenAI-compatible servers ends in /v1",
    408: "it gave up waiting for the request",
    409: "it is busy",
    429: "a rate limit was reached",
}


def explain(response: Response) -> ModelError:
    status = response.status
    opening = f"The model's server answered HTTP {status}"
    if status == 413 or (status != 429 and says(response, _OVERFLOW)):
        return ContextOverflow(
            f"{opening}: the conversation is too long for the model; lower context_window."
        )
    if status != 429 and says(response, _NO_IMAGES):
        return RequestRefused(f"{opening}: the model takes no images.")
    passing = status in (200, 408, 409, 429) or status >= 500
    kind = RequestRefused if status in (400, 422) else ModelError
    return kind(
        f"{opening}: {_advice(response)}.", passing=passing, retry_after=response.retry_after
    )


def says(response: Response, pattern: str) -> bool:
    return bool(re.search(pattern, response.body[:8192].decode(errors="replace"), re.IGNORECASE))


def _advice(response: Response) -> str:
    for pattern, cause in _LIKELY_CAUSES.items():
        if says(response, pattern):
            return cause
    if response.status >= 500:
        return "it is failing or overloaded"
    if 300 <= response.status < 400:
        return "redirects are not followed, so set base_url to the final address"
    return _ADVICE.get(response.status, "check the model's name, max_output_tokens and the tools")
