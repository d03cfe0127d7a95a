"""Whatever a platform delivers is refused as malformed, or else stored, shown and answered."""

import contextlib
import json

import msgspec
import pytest

from tests.proofs.fuzzing import mutation
from tests.proofs.fuzzing.platforms import EVENTS, READERS
from tests.rig import Platform, direct, group, settle
from tests.runtime.conftest import logs, rig  # noqa: F401
from trilogue.domain.secrets import Secret
from trilogue.testing import send
from trilogue.transports.registry import TransportRegistry
from trilogue.transports.webhook import BadSignature, Hook, Malformed, Push

each_reader = pytest.mark.parametrize("name", READERS)


class Fed(Platform):
    async def listen(self, plan, inbox):
        self.inbox = inbox
        await super().listen(plan, inbox)


def pages_in(name, body):
    with contextlib.suppress(Malformed):
        return READERS[name].read(body)
    return []


def messages_in(name, *events):
    body = json.dumps(READERS[name].delivery(*events)).encode()
    return [message for page in pages_in(name, body) for message in page.messages]


def fuzzed_pages(name, purpose, count):
    reader = READERS[name]
    for chance in mutation.cases(f"{name}, {purpose}", count):
        delivery = reader.delivery(mutation.mutated(chance, reader.samples))
        if chance.random() < 0.2:
            delivery = mutation.mutated(chance, [json.loads(json.dumps([delivery]))])
        yield from pages_in(name, mutation.on_the_wire(chance, delivery))


@each_reader
def test_what_is_read_can_be_encoded(name):
    pages = list(fuzzed_pages(name, "read", 300))
    assert any(page.messages for page in pages)
    for page in pages:
        msgspec.json.encode([page.messages, page.reports, page.moves])


@each_reader
@pytest.mark.parametrize("odd", ["\ud83d", mutation.HUGE], ids=["half an emoji", "a megabyte"])
def test_no_field_gives_an_id_or_a_name_that_the_api_would_refuse(name, odd):
    for sample in READERS[name].samples:
        for event in mutation.each_with(sample, odd):
            for m in messages_in(name, event):
                short = [m.conversation, m.thread, m.id, m.sender_id, m.sender_name, m.title]
                assert max(map(len, [*short, m.echo_key])) <= 256
                msgspec.json.encode(m)


@pytest.mark.parametrize("name", [name for name in READERS if READERS[name].is_batched])
def test_an_odd_event_costs_only_itself(name):
    samples = READERS[name].samples
    sound, *_ = messages_in(name, samples[0])
    for chance in mutation.cases(f"{name}, neighbours", 100):
        before, after = mutation.mutated(chance, samples), mutation.mutated(chance, samples)
        found = messages_in(name, before, samples[0], after)
        assert (sound.conversation, sound.id, "Hello") in [
            (message.conversation, message.id, message.text) for message in found
        ]


@each_reader
async def test_what_is_read_is_stored_and_answered(name, rig):  # noqa: F811
    rig.platform = Fed()
    async with rig.run(lambda _: send("Noted"), routes=[direct(), group(every_n=1)]):
        for number, page in enumerate(fuzzed_pages(name, "stored", 30)):
            for message in page.messages:  # Or else most would be repeats.
                message.id += str(number) if len(message.id) < 200 else ""
            await rig.platform.inbox.store(page)
            await settle()
            for message in page.messages:
                stored = await rig.call("history_list", message.conversation, thread=message.thread)
                assert message.id in [each.id for each in stored.items]
                msgspec.json.encode(stored)
        msgspec.json.encode(await rig.runtime.customer_list(account="shop"))
        await rig.say("Still there?")
        assert rig.received() == ["Noted"]


@pytest.mark.parametrize(
    "platform", ["generic", "native", "agentpush", "telegram", "whatsapp", "slack"]
)
def test_no_header_passes_for_a_signature(platform):
    dialect = TransportRegistry([]).dialect(platform)
    names = [
        *("x-agentproto-signature", "x-agentpush-signature", "x-hub-signature-256"),
        *("x-telegram-bot-api-secret-token", "x-slack-signature", "x-slack-request-timestamp"),
        "hub.verify_token",
    ]
    pieces = [
        "sha256=",
        "v0=",
        "0" * 64,
        "1800000000",
        ".",
        "",
        "\0",
        "\xff",
        "²",
        "inf",
        "9" * 400,
    ]
    for chance in mutation.cases(f"{platform}, signatures", 100):
        given = {name: mutation.composed(chance, pieces, 2) for name in names}
        push = Push(method=chance.choice(["GET", "POST"]), headers=given, query=given, now=1.8e9)
        with pytest.raises(BadSignature):
            dialect.verify(push, Hook(Secret("the secret")))


@each_reader
def test_time_is_near_linear_in_each_list_and_text(name):
    def swollen(value, size):
        if isinstance(value, dict):
            return {key: swollen(each, size) for key, each in value.items()}
        if isinstance(value, list):
            return value * (size // 20)
        return value + "<@a|" * size if isinstance(value, str) and " " in value else value

    for sample in READERS[name].samples:
        mutation.assert_near_linear(
            lambda event: messages_in(name, event), lambda n, s=sample: swollen(s, n), 8000
        )


def test_many_long_telegram_entities_are_read_in_linear_time():
    def update(size):
        entities = [{"type": "mention", "offset": 0, "length": 100 * size}] * size
        message = {"text": "x" * 100 * size, "entities": entities}
        return {"message": EVENTS["telegram"][0]["message"] | message}

    mutation.assert_near_linear(lambda event: messages_in("telegram poll", event), update, 4000)
