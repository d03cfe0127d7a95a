"""A webhook takes only what the platform signed, and acknowledges only what it has stored."""

import json
import time
from collections.abc import Mapping

import pytest

from trilogue.api.inbound import MAX_PUSH

from .adapter import WebhookAdapter
from .trial import ACCOUNT, Trial, check

_MALFORMED = [b"", b"{", b"[]", b"\xff\xfe", b"[" * 100_000, b'{"a":' * 100_000]
_QUICK = 2.0  # Seconds of processor time, so that a busy machine does not matter.


class Webhooks:
    @check
    async def test_a_forged_or_stale_push_is_refused(self, trial: Trial) -> None:
        adapter = _pushing(trial)

        def sign_wrongly(body: bytes) -> Mapping[str, str]:
            headers = adapter.sign(body).items()
            return {name: text[:-1] + ("0" if text[-1] != "0" else "1") for name, text in headers}

        message = adapter.compose("Forged")
        assert await adapter.network.push(message, lambda _: {}) == 401
        assert await adapter.network.push(message, sign_wrongly) == 401
        if adapter.signs_time:
            trial.jump(3600)
            assert await adapter.network.push(message, adapter.sign) == 401
        assert await _is_empty(trial)

    @check
    async def test_a_malformed_push_is_refused_quickly(self, trial: Trial) -> None:
        adapter = _pushing(trial)
        for body in _MALFORMED:
            started = time.process_time()
            assert await adapter.network.push(body, adapter.sign) == 400, f"For {body[:10]!r}"
            assert time.process_time() - started < _QUICK
        assert await _is_empty(trial)
        await trial.converse("Hello")

    @check
    async def test_an_oversized_push_is_refused(self, trial: Trial) -> None:
        adapter = _pushing(trial)
        body = json.dumps(adapter.compose("Padded")).encode().ljust(MAX_PUSH + 1)
        assert await adapter.network.push(body, adapter.sign) == 413
        assert await _is_empty(trial)
        assert await adapter.network.push(body[:-1], adapter.sign) == 200
        await trial.answered("Padded")

    @check
    async def test_a_push_that_was_not_stored_is_not_acknowledged(self, trial: Trial) -> None:
        adapter = _pushing(trial)
        message = adapter.compose("Precious")

        async def is_taken() -> bool:
            return await adapter.network.push(message, adapter.sign) == 200

        trial.disk.is_full = True
        try:
            assert await adapter.network.push(message, adapter.sign) // 100 == 5
        finally:
            trial.disk.is_full = False
        await trial.until("the webhook to take it", is_taken)
        await trial.answered("Precious")
        assert trial.texts == ["Precious"]


def _pushing(trial: Trial) -> WebhookAdapter:
    if not isinstance(trial.adapter, WebhookAdapter):
        pytest.skip("The account has no webhook")
    return trial.adapter


async def _is_empty(trial: Trial) -> bool:
    await trial.rest()
    return not (await trial.runtime.customer_list(account=ACCOUNT)).items
