"""Questions to platforms and models. None of them polls, acknowledges or sends to a chat."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import trio

from trilogue.actors.inbound.listener import identify
from trilogue.agents.clients import connect_model
from trilogue.agents.model import ModelError, ModelRequest, ToolSpec
from trilogue.agents.preset import Preset
from trilogue.domain.accounts import Identity
from trilogue.domain.entries import UserMessage
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.secrets import Secrets
from trilogue.transports.capabilities import Diagnoses, traits_of
from trilogue.transports.protocol import describe_fault
from trilogue.transports.registry import TransportRegistry, read_options

from .findings import Finding

_PING = ToolSpec(
    "ping",
    "Test the connection.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)
_ASKING = UserMessage('Call the ping tool with the text "hello".')


async def probe_account(
    platform: str, options: Mapping[str, Any], filed: Mapping[str, str] | None, secrets: Secrets
) -> tuple[Identity, Sequence[str], bool]:
    """Whose credentials these are, the account's problems, and whether it has its own webhook.

    Raises `TrilogueError`.
    """
    transport = TransportRegistry(()).get(platform)
    assert transport is not None
    connection = transport.connect(read_options(transport, options, secrets, filed))
    async with contextlib.aclosing(connection):
        try:
            identity = await identify(connection)
            problems = await connection.diagnose() if isinstance(connection, Diagnoses) else ()
        except Exception as error:
            problem = f"{describe_fault(error, secrets)}."
            raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, problem) from None
    return identity, problems, traits_of(connection).hook is not None


async def probe_model(subject: str, preset: Preset, secrets: Secrets) -> Finding:
    """One short request, which offers a tool of no effect. Raises `TrilogueError`."""
    assert isinstance(preset.model, str)
    model = connect_model(
        preset.model, base_url=preset.base_url, api_key_env=preset.api_key_env, secrets=secrets
    )
    request = ModelRequest("You test a connection.", [_ASKING], [_PING], preset.max_output_tokens)
    async with contextlib.aclosing(model):
        try:
            with trio.fail_after(preset.model_timeout):
                answer = await model.complete(request)
        except ModelError as error:
            return Finding("problem", subject, secrets.redact(str(error)))
        except trio.TooSlowError:
            return Finding("problem", subject, f"No answer within {preset.model_timeout:g} s.")
    if any(call.name == _PING.name for call in answer.calls):
        return Finding("ok", subject, f"{preset.model} answers, and can call a tool.")
    toolless = f"{preset.model} answers, but did not call a tool when asked to."
    if preset.reply == "tool":
        advice = 'It could not reply. Choose another model, or set reply = "final-text".'
        return Finding("problem", subject, f"{toolless} {advice}")
    return Finding("note", subject, f"{toolless} It can reply, but not hand off or look things up.")
