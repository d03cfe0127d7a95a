"""Credentials can be revoked, and are never shown."""

from collections.abc import Sequence

from trilogue.domain.events import Subscription
from trilogue.supervision import open_plain_nursery

from .records import stored_rows
from .sending import WORD
from .trial import Trial, check, done

_ERROR_TEXT = "Quoted from the platform"


class Credentials:
    @check
    async def test_a_send_with_revoked_credentials_fails_for_good(self, trial: Trial) -> None:
        trial.need("credentials")
        await trial.converse("Hello")
        await trial.rest()
        await done(trial.adapter.revoke())
        reply = await trial.send(WORD)
        assert reply.state in ("confirmed-failed", "pre-send-failed")
        assert trial.adapter.received() == ["re: Hello"]

    @check
    async def test_revoked_credentials_stop_the_listener(self, trial: Trial) -> None:
        trial.need("credentials")
        trial.need("identity")
        await trial.converse("Hello")
        await _revoke(trial)
        status = await trial.status()
        assert status.listener.state in ("failed", "stopped")
        assert status.authorization.reason

    @check
    async def test_no_secret_is_shown_or_stored(self, trial: Trial) -> None:
        adapter, lacks = trial.adapter, trial.adapter.lacks
        events: list[str] = []

        async def follow() -> None:
            async with trial.runtime.subscribe(Subscription()) as frames:
                async for frame in frames:
                    events.append(repr(frame))

        async with open_plain_nursery() as nursery:
            nursery.start_soon(follow)
            await trial.converse("Hello")
            await done(adapter.refuse(f"{_ERROR_TEXT} {' '.join(_secrets(trial))}"))
            await trial.send("Refused")
            await done(adapter.lose_answer(WORD))
            await trial.send(WORD)
            if "connections" not in lacks:
                await done(adapter.drop())
                await trial.let_pass(2)
            if lacks.keys().isdisjoint({"credentials", "identity"}):
                await _revoke(trial)
            await trial.rest()
            nursery.cancel_scope.cancel()

        assert events
        await assert_no_secret(trial, events)


async def assert_no_secret(trial: Trial, events: Sequence[str] = ()) -> None:
    places = {
        "an outcome or an exception": "".join(trial.tap.said),
        "a page": repr(trial.tap.pages),
        "a log": repr(trial.logs),
        "an event": "".join(events),
        "the account's status": repr(await trial.status()),
        "the store": stored_rows(trial.data_dir),
    }
    for place, text in places.items():
        assert not [each for each in _secrets(trial) if each in text], f"A secret is in {place}"
        is_quoted = _ERROR_TEXT in text
        assert not is_quoted, f"The platform's error text is in {place}"


def _secrets(trial: Trial) -> list[str]:
    return [*trial.adapter.secrets.values(), *trial.adapter.issued_secrets()]


async def _revoke(trial: Trial) -> None:
    async def is_noticed() -> bool:
        return (await trial.status()).authorization.state in ("required", "failed")

    await done(trial.adapter.revoke())
    if "connections" not in trial.adapter.lacks:  # One that is open may outlive its credentials.
        await done(trial.adapter.drop())
    await trial.until("the account to need new credentials", is_noticed)
    await trial.rest()
