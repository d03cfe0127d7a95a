"""The model judge. A bare model call, as a session would have tools for a transcript to steer."""

import contextlib

import trio

from trilogue.agents.clients import connect_model
from trilogue.agents.model import Model, ModelError, ModelRequest
from trilogue.domain.entries import UserMessage
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.requests.judging import SimulationJudge
from trilogue.domain.verdicts import Verdict, question, read_verdict

from .call import Call

_TRIES = 3
_TIME_LIMIT = 55.0  # Within the Python client's own.


async def simulation_judge(call: Call, request: SimulationJudge) -> Verdict:
    call.caller.check_account(None)
    secrets, (_, preset) = call.services.secrets, call.services.roster.agent(request.preset)
    if (model := preset.model) is None or preset.harness:
        raise TrilogueError(Code.INVALID, f"The preset {request.preset!r} has no model to ask.")
    system, material = question(request.claim, request.transcript)
    system = f"{preset.instructions.strip()}\n\n{system}".lstrip()
    asking = ModelRequest(system, [UserMessage(material)], (), preset.max_output_tokens)
    async with contextlib.AsyncExitStack() as stack:
        if isinstance(model, str):
            model = hosted = connect_model(
                model, base_url=preset.base_url, api_key_env=preset.api_key_env, secrets=secrets
            )
            stack.push_async_callback(hosted.aclose)
        with trio.move_on_after(limit := min(preset.model_timeout, _TIME_LIMIT)):
            try:
                return read_verdict(secrets.redact(await _answer(model, asking)))
            except ModelError as error:
                return Verdict("error", secrets.redact(str(error)))
    return Verdict("error", f"The judge gave no answer within {limit:g} s.")


async def _answer(model: Model, request: ModelRequest) -> str:
    for tries in range(1, _TRIES):
        try:
            return (await model.complete(request)).text
        except ModelError as error:
            if not error.passing:
                raise
            await trio.sleep(error.retry_after or tries)
    return (await model.complete(request)).text
