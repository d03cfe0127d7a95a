"""Nothing is sent twice, and nothing after a pause."""

import trio

from trilogue.supervision import open_plain_nursery
from trilogue.transports import Retry

from .trial import Trial, check, done

# In one piece after any encoding, so that it can be found on the wire.
WORD = "Xylophone"
_ANSWER = f"re: {WORD}"
_DELAY = 17


class Sending:
    @check
    async def test_a_send_is_authorized_once_before_its_first_byte(self, trial: Trial) -> None:
        await trial.converse("Hello")
        await trial.let_pass(6)  # Idle connections end, so this send must make its own.
        network, early, in_hand = trial.adapter.network, [], set()

        async def look() -> None:
            await trial.rest()
            early.append(bool(network.links(WORD.encode())) or WORD in trial.adapter.received())
            in_hand.update(network.links())

        trial.tap.before_authorize = look
        assert (await trial.send(WORD)).state == "sent"
        assert early == [False], "Expected one call of `authorize`, before the text had left"
        assert network.links(WORD.encode()) <= in_hand, "It was authorized with no connection"

    @check
    async def test_a_pause_during_preparation_stops_the_reply(self, trial: Trial) -> None:
        await trial.converse("Hello")

        async def pause() -> None:
            await trial.rest()
            with trio.CancelScope(shield=True):
                await trial.runtime.handling_set(**trial.scope, paused=True)

        trial.tap.before_authorize = pause
        await trial.say(WORD)
        reply = await trial.settled(_ANSWER)
        assert (reply.state, reply.reason) == ("pre-send-failed", "handling-paused")
        trial.tap.before_authorize = None
        await trial.runtime.handling_resolve(**trial.scope)
        await trial.converse("Later")
        assert trial.adapter.received() == ["re: Hello", "re: Later"]

    @check
    async def test_a_lost_response_makes_no_second_copy(self, trial: Trial) -> None:
        await trial.converse("Hello")
        await done(trial.adapter.lose_answer(WORD))
        reply = await trial.send(WORD)
        await trial.let_pass(10)
        assert trial.adapter.received() == ["re: Hello", WORD]
        if await _drops_repeats(trial):
            assert reply.state == "sent"
        else:  # An echo or a report may have settled it by now.
            assert reply.state in ("result-unknown", "sent")
            assert reply.attempts == 1

    @check
    async def test_a_send_into_silence_is_not_taken_for_a_failure(self, trial: Trial) -> None:
        trial.need("connections")
        await trial.converse("Hello")

        async def hang() -> None:
            trial.tap.before_authorize = None
            await done(trial.adapter.hang())
            nursery.start_soon(time_out)

        async def time_out() -> None:
            attempt = trial.tap.attempts[-1]
            await trial.rest()
            while not attempt.ended:
                trial.jump(1)
                await trial.rest()

        async with open_plain_nursery() as nursery:
            trial.tap.before_authorize = hang
            reply = await trial.send(WORD)
        copies = trial.adapter.received().count(WORD)
        assert (reply.state, copies) in [("result-unknown", 0), ("result-unknown", 1), ("sent", 1)]
        assert reply.attempts == 1 or await _drops_repeats(trial), "It was sent again"

    @check
    async def test_a_rate_limit_is_obeyed(self, trial: Trial) -> None:
        trial.need("rate limits")
        adapter = trial.adapter
        await trial.converse("Hello")
        await done(adapter.limit_rate(_DELAY))
        reply = await trial.send(WORD)
        if not adapter.rate_limit_is_proof:
            assert (reply.state, reply.attempts) == ("result-unknown", 1)
            return
        assert reply.state == "sent"
        assert adapter.received() == ["re: Hello", WORD]
        limited, *_, accepted = [a for a in trial.tap.attempts if a.message.text == WORD]
        assert isinstance(limited.outcome, Retry)
        if adapter.hints_delay:
            waited = accepted.started_at - limited.started_at
            assert _DELAY <= waited < _DELAY + 60, "The platform's delay was not kept"

    @check
    async def test_a_refusal_is_final_and_holds_nothing_back(self, trial: Trial) -> None:
        await trial.converse("Hello")
        await done(trial.adapter.refuse("Not allowed"))
        reply = await trial.send(WORD)
        assert (reply.state, reply.attempts) == ("confirmed-failed", 1)
        await trial.converse("Later")
        assert trial.adapter.received() == ["re: Hello", "re: Later"]


async def _drops_repeats(trial: Trial) -> bool:
    identity = (await trial.status()).identity
    return bool(identity and identity.dedup_domain)
