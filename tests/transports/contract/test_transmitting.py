"""On every platform's fake: a session's message and file go out, and the answer comes back."""

from trilogue.testing.contract.trial import check
from trilogue.transports.capabilities import SendsFiles

from . import (
    test_dingtalk,
    test_dingtalk_robot,
    test_generic,
    test_matrix,
    test_slack,
    test_telegram,
    test_wangwang,
    test_whatsapp,
)

DATA = b"%PDF-1.7\r\n" + bytes(range(256))


class Transmitting:
    @check
    async def test_a_session_writes_and_is_answered(self, trial):
        await trial.converse("Hello")
        runtime, path = trial.runtime, trial.data_dir.with_name("report.pdf")
        path.write_bytes(DATA)
        session = (await runtime.agent_start(presetId="echo")).sessionId
        chat = trial.scope["conversation"]
        to = {"alias": "shop", "contact_ref": chat, "sessionId": session}
        with_file = await runtime.transmit_message(**to, attachments=[{"path": str(path)}])
        if isinstance(trial.tap.connection, SendsFiles):
            assert (with_file.error, list(trial.adapter.received_files())) == (None, [DATA])
        else:
            assert (with_file.sent, with_file.error) == (False, "This account cannot send files.")
        sent = await runtime.transmit_message(**to, text="Finished")
        assert (sent.sent, sent.bound) == (True, True)
        assert "Finished" in trial.adapter.received()

        async def given():
            log = (await runtime.session_log(session=session)).items
            return [each.entry["text"] for each in log if each.kind == "user"]

        trial.answers["Thanks"] = None
        await trial.say("Thanks")
        await trial.until("the answer", given)
        [text] = await given()
        assert text.endswith("Thanks")


class TestTelegram(Transmitting):
    adapter = test_telegram.Polled


class TestSlack(Transmitting):
    adapter = test_slack.SocketMode


class TestWhatsApp(Transmitting):
    adapter = test_whatsapp.WhatsApp


class TestMatrix(Transmitting):
    adapter = test_matrix.Matrix


class TestDingTalk(Transmitting):
    adapter = test_dingtalk.DingTalk


class TestDingTalkRobot(Transmitting):
    adapter = test_dingtalk_robot.Robot


class TestWangwang(Transmitting):
    adapter = test_wangwang.Wangwang


class TestGeneric(Transmitting):
    adapter = test_generic.Generic
