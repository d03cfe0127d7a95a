import contextlib
import functools
import json
import subprocess
import sys

import attrs
import pytest
import trio
import trio.testing
from starlette.responses import JSONResponse

import trilogue
from tests.fakes import dingtalk_robot_sdk
from tests.fakes.daemon import environment
from tests.fakes.dingtalk_robot import ANN, DIRECT, GROUP, ROBOT, FakeDingTalk, callback, error
from tests.fakes.server import serve
from tests.transports.support import Inbox, allow, listening, samples, until
from trilogue.transports import (
    File,
    Media,
    Outgoing,
    Quote,
    Refused,
    Retry,
    Secret,
    Sent,
    TransportError,
    Unknown,
)
from trilogue.transports.dingtalk_robot import (
    DingTalkRobotOptions,
    DingTalkRobotTransport,
    stream,
    templates,
)
from trilogue.transports.dingtalk_robot.api import secured
from trilogue.transports.dingtalk_robot.callbacks import translate
from trilogue.transports.loose import Loose

HELLO = Outgoing(DIRECT, "", "Hello", "key", recipient=ANN)
PHOTO = File(type="photo", name="a.png", mime="image/png", size=3, digest="", data=b"png")


@pytest.fixture
def fake():
    return FakeDingTalk()


@pytest.fixture
async def url(fake):
    async with serve(fake) as url:
        yield url


@pytest.fixture
async def connection(fake, url):
    secret = Secret(fake.client_secret)
    options = DingTalkRobotOptions(client_id=fake.client_id, client_secret=secret, base_url=url)
    async with contextlib.aclosing(DingTalkRobotTransport().connect(options)) as connection:
        yield connection


def heard(data):
    return translate(Loose(data), now=2000)


@pytest.mark.parametrize(
    ("name", "shape", "text", "media"),
    [
        ("text", "text", "hello DingTalk!", None),
        ("picture", "image", "", Media("picture", "", "mIof****JE0E")),
        ("video", "file", "", Media("video", "", "mIof****SaqP")),
        ("file", "file", "", Media("file", "foobar.zip", "LJYY****bw==")),
        ("audio", "file", "钉钉PaaS", Media("audio", "", "mIof****7g==")),
        ("richText", "image", "这个问题", Media("picture", "", "mIof****7A==")),
        ("unknown", "unsupported", "", Media("unknownMsgType")),
    ],
)
def test_the_samples(name, shape, text, media):
    [sample] = [s for key, s in samples("dingtalk").items() if key.endswith(f"_{name}.json")]
    [message] = heard(sample)
    assert (message.conversation, message.kind) == (sample["conversationId"], "direct")
    assert (message.sender_id, message.sender_name) == (sample["senderStaffId"], "张三")
    assert (message.format, message.media) == (shape, media)
    assert message.text.startswith(text) if text else not message.text
    assert message.occurred_at == sample["createAt"] / 1000
    assert "session=" not in repr(message)


def test_each_picture_of_a_rich_text_is_a_message():
    pieces = [{"text": "Is"}, {"downloadCode": "1"}, {"text": "it?"}, {"downloadCode": "2"}]
    first, second = heard(callback(msgtype="richText", content={"richText": pieces}, msgId="m"))
    assert (first.id, first.text, first.media.reference) == ("m", "Is\nit?", "1")
    assert (second.id, second.text, second.media.reference) == ("m#2", "", "2")


@pytest.mark.parametrize(
    ("fields", "mentioned"),
    [
        ({"atUsers": []}, True),
        ({"isInAtList": False}, True),
        ({"isInAtList": False, "atUsers": [{"dingtalkId": "$:bob"}]}, False),
        ({"isInAtList": None, "atUsers": [{}], "chatbotUserId": None}, False),
    ],
)
def test_mentions_come_from_metadata(fields, mentioned):
    [message] = heard(callback(" @Shop hi", group=True, **fields))
    assert (message.kind, message.title, message.mentioned) == ("group", "Sales", mentioned)


def test_a_quote_of_the_robot_names_the_key_of_its_send():
    replied = {"msgId": "m1", "content": {"text": "Tea?"}}
    reply = callback() | {"msgtype": "text", "text": {"content": "Yes", "repliedMsg": replied}}
    assert heard(reply)[0].quote == Quote("m1", "", "Tea?")
    assert heard(reply | {"originalProcessQueryKey": "key"})[0].quote.id == "key"


@pytest.mark.parametrize("junk", [None, 1.5, [], {"a": []}, "\ud800"])
def test_a_misshapen_field_does_not_lose_the_message(junk):
    whole = callback("Hi", group=True)
    for field in whole.keys() - {"conversationId", "msgId"}:
        assert len(heard(whole | {field: junk})) == 1


async def test_every_frame_is_answered_and_none_stalls_the_feed(fake, connection):
    async with listening(connection) as inbox:
        ping = fake.push({"opaque": "123"}, "SYSTEM", "ping")
        other = fake.push({}, "EVENT", "chat_update")
        odd = fake.push(["no", "message"])
        hello = fake.push(callback("Hello"))
        await until(lambda: hello in fake.acks)
    assert inbox.texts == ["Hello"]
    assert fake.acks == {
        ping: (200, {"opaque": "123"}),
        other: (404, {}),
        odd: (200, {"response": None}),
        hello: (200, {"response": None}),
    }


async def test_a_socket_that_is_given_notice_is_replaced_and_still_read(
    fake, connection, monkeypatch
):
    monkeypatch.setattr(stream, "SHORTEST_LIFE", 0)
    async with listening(connection, Inbox()) as inbox:
        [old] = fake.sockets
        await old.send_json({"type": "SYSTEM", "headers": {"topic": "disconnect"}, "data": "{}"})
        await until(lambda: len(fake.sockets) == 2)
        fake.push(callback("On the new"))
        await old.send_json(fake.frames[-1] | {"data": json.dumps(callback("On the old"))})
        await inbox.heard("On the old")
        await old.close()
        fake.push(callback("Later"))
        await inbox.heard("Later")
    assert sorted(inbox.texts) == ["Later", "On the new", "On the old"]


@pytest.fixture
def clock():
    return trio.testing.MockClock(rate=1)


async def test_one_token_serves_all_sends_and_is_renewed_early(fake, connection, clock):
    async def burst():
        async with trio.open_nursery() as nursery:
            for _ in range(5):
                nursery.start_soon(connection.send, HELLO, allow)
        return fake.calls.count("accessToken")

    assert await burst() == 1
    clock.jump(6600)
    assert await burst() == 1
    clock.jump(310)
    assert await burst() == 2
    assert len(fake.sent) == 15


@pytest.mark.parametrize("rejection", [error("InvalidAuthentication"), error("", 401)])
async def test_a_rejected_token_is_replaced(fake, connection, rejection):
    fake.overrides["batchSend"].append(rejection)
    outcomes = [type(await connection.send(HELLO, allow)) for _ in range(2)]
    assert (outcomes, fake.calls.count("accessToken")) == ([Retry, Sent], 2)


async def test_getting_a_token_is_preparation(fake, connection):
    fake.overrides["accessToken"].append(error("system.error", 500))
    with pytest.raises(TransportError, match="HTTP 500"):
        await connection.send(HELLO, pytest.fail)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (JSONResponse({"processQueryKey": "k", "invalidStaffIdList": [ANN]}), Refused),
        (JSONResponse({"processQueryKey": "k", "filteredStaffIdList": [ANN]}), Refused),
        (JSONResponse({"processQueryKey": "k", "flowControlledStaffIdList": [ANN]}), Retry),
        (JSONResponse({}), Unknown),
        (error("send.byToken.tooFast"), Retry),
        (error("too.many.people"), Retry),
        (error("Forbidden.AccessDenied.QpsLimitForAppkeyAndApi", 403), Retry),
        (error("Forbidden.AccessDenied.ApiCountLimitForOrg", 403), Refused),
        (error("staffId.notExisted"), Refused),
        (error("never.seen.before"), Unknown),
        (error("send.too.fast", 500), Unknown),
    ],
)
async def test_what_an_answer_means(fake, connection, answer, outcome):
    fake.overrides["batchSend"].append(answer)
    result = await connection.send(HELLO, allow)
    assert type(result) is outcome
    assert "Quoted" not in result.reason


@pytest.mark.parametrize(
    ("source", "key", "shown"),
    [
        ("2 * 3, snake_case", "sampleText", "2 * 3, snake_case"),
        ("- Run `ls`", "sampleText", "• Run ls"),
        ("**Tea**\n- green", "sampleMarkdown", "**Tea**  \n• green"),
        ("**A** <font> `*b*`", "sampleMarkdown", r"**A** \<font> \*b\*"),
        ("![A](https://example.org/a_b)", "sampleMarkdown", "[A](https://example.org/a_b)"),
        ("Hi!!![A](https://example.org)", "sampleMarkdown", r"Hi!\![A](https://example.org)"),
        ("> A\nB", "sampleMarkdown", "> A  \n  \nB"),
    ],
)
async def test_markdown_is_used_only_for_styles(fake, connection, source, key, shown):
    await connection.send(Outgoing(GROUP, "", source, "key", kind="group", markdown=True), allow)
    assert (fake.sent[0][1], fake.texts(GROUP)) == (key, [shown])


async def test_long_markdown_fits_once_it_is_serialised(fake, connection):
    parts = connection.split('**九点** "开门" <\n' * 1500, True)
    for part in parts:
        await connection.send(attrs.evolve(HELLO, text=part, markdown=True), allow)
    assert "".join(fake.texts(ANN)).count("**九点**") == 1500


async def test_a_photo_is_shown_as_one(fake, connection):
    await connection.send(attrs.evolve(HELLO, text="", files=(PHOTO,)), allow)
    [(_, key, param)] = fake.sent
    assert (key, fake.uploads[param["photoURL"]]) == ("sampleImageMsg", ("image", "a.png", b"png"))


@pytest.mark.parametrize(("errcode", "outcome"), [(40006, Refused), (40014, Retry), (-1, Retry)])
async def test_a_failed_upload_sends_nothing(fake, connection, errcode, outcome):
    fake.overrides["upload"].append(JSONResponse({"errcode": errcode}))
    message = attrs.evolve(HELLO, text="", files=(PHOTO,))
    assert isinstance(await connection.send(message, pytest.fail), outcome)


@pytest.mark.parametrize("change", [{"size": 0}, {"size": 21 * 2**20}, {"caption": "Look"}])
def test_a_file_that_cannot_be_sent_is_refused_at_once(change):
    with pytest.raises(TransportError):
        templates.group([attrs.evolve(PHOTO, **change)])


async def test_a_file_is_fetched_despite_a_stale_token(fake, connection):
    await connection.identify()
    fake.tokens.clear()
    assert await connection.fetch(Media("file", "", fake.hold(b"data")), 10) == b"data"


async def test_a_file_on_another_host_is_not_fetched(fake, connection):
    async with serve(FakeDingTalk()) as elsewhere:
        fake.overrides["download"].append(JSONResponse({"downloadUrl": f"{elsewhere}/files/a"}))
        with pytest.raises(TransportError, match="own hosts"):
            await connection.fetch(Media("file", "", "code"), 10)


def test_only_dingtalks_own_buckets_are_trusted_and_only_over_tls():
    host = "wukong-file-im-zjk.oss-cn-zhangjiakou.aliyuncs.com"
    assert secured(f"http://{host}/a%2Fb?s=1") == (f"https://{host}/a%2Fb?s=1", (host,))
    for other in (host.replace("wukong", "other"), f"{host}.example.org", f"{host}@example.org"):
        assert secured(f"https://{other}/a")[1] == ()


async def test_colleagues_and_groups_are_answered_and_an_outsider_fails_visibly(
    fake, url, tmp_path, monkeypatch
):
    async def agent(turn):
        return f"You said {turn.messages[-1].text}"

    async def failure():
        outbox = (await runtime.outbox_list(account="shop", conversation="cid-guest")).items
        return next((reply for reply in outbox if reply.state.endswith("failed")), None)

    monkeypatch.setenv("SECRET", fake.client_secret)
    options = {"client_id": fake.client_id, "client_secret_env": "SECRET", "base_url": url}
    async with trilogue.open_runtime(
        tmp_path,
        accounts={"shop": trilogue.Account("dingtalk-robot", **options)},
        routes=[
            trilogue.Route(account="shop", kind="direct", preset="echo"),
            trilogue.Route(account="shop", kind="group", preset="echo", mention=True),
        ],
        presets={"echo": trilogue.Preset(agent=agent)},
    ) as runtime:
        fake.push(callback("three", conversationId="cid-guest", senderStaffId=None))
        fake.push(callback("one"))
        fake.push(callback(" two", group=True, senderStaffId=None))
        await until(lambda: len(fake.sent) == 2)
        assert "DINGTALK_DIRECT_RECIPIENT_UNAVAILABLE" in (await until(failure)).reason
        customers = (await runtime.customer_list(account="shop")).items
    assert [customer.conversation for customer in customers if customer.flags] == ["cid-guest"]
    assert (fake.texts(ANN), fake.texts(GROUP)) == (["You said one"], ["You said two"])
    assert fake.calls.count("batchSend") == 1


async def test_the_fake_satisfies_dingtalks_own_sdk(fake, url):
    picture = callback(group=True, msgtype="picture", content={"downloadCode": fake.hold(b"x")})
    pushed = fake.push(picture)
    script = [sys.executable, "-P", dingtalk_robot_sdk.__file__]
    command = [*script, url, fake.client_id, fake.client_secret]
    run = functools.partial(trio.run_process, command, stdout=subprocess.PIPE, env=environment())
    async with trio.open_nursery() as nursery:
        robot = await nursery.start(run)
        await until(lambda: pushed in fake.acks, timeout=60)
        seen = json.loads(await robot.stdout.receive_some())
        nursery.cancel_scope.cancel()
    assert fake.acks[pushed] == (200, {"response": None})
    assert seen == {
        "conversation": [GROUP, "Sales"],
        "sender": [ANN, "Ann"],
        "mentions": [ROBOT],
        "url": f"{url}/files/{fake.issued[-1]}",
    }
