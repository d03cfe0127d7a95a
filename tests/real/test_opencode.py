"""The daemon with a real harness: opencode, on a scripted model, and for one test with Chromium."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import attrs
import pytest
import trio
from starlette.responses import HTMLResponse

from tests.fakes.daemon import run_daemon
from tests.fakes.models import FakeOpenAI, Raw
from tests.fakes.server import serve
from tests.fakes.telegram import ANN, FakeTelegram
from tests.harnesses.support import until
from trilogue import AssistantMessage
from trilogue.testing import call

pytestmark = pytest.mark.real

PROGRAMS = Path(__file__).parent / "node_modules" / ".bin"
PATIENCE = 180


class Model(FakeOpenAI):
    """Streams if asked to. opencode's request for a title has no tools, and is not counted."""

    async def _answer(self, request):
        if not request.body.get("stream"):
            return await super()._answer(request)
        if request.tool_names:
            whole = (await super()._answer(request)).body
        else:
            whole = self.encode(AssistantMessage("A title"))
        [choice] = whole["choices"]
        choice["delta"] = choice.pop("message")
        for index, each in enumerate(choice["delta"].get("tool_calls", ())):
            each |= {"index": index, "id": f"call_{len(self.requests)}_{index}"}
        body = f"data: {json.dumps(whole)}\n\ndata: [DONE]\n\n".encode()
        return Raw(200, body, {"content-type": "text/event-stream"})

    def times_told(self, text):
        """In the history that its latest request held."""
        return json.dumps([m for m in self.requests[-1].messages if m["role"] == "user"]).count(
            text
        )


def offline(model_url, dead_end):
    """opencode's calls home are turned off, and any other would go to a proxy that hangs up."""
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{model_url}/v1"},
        "models": {"small": {}, "big": {}},
    }
    config = {
        "provider": {"fake": provider},
        "enabled_providers": ["fake"],
        "model": "fake/small",
        "small_model": "fake/small",
        "share": "disabled",
        "permission": {"bash": "ask"},
    }
    switches = "MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"
    return {f"OPENCODE_DISABLE_{name}": "1" for name in switches} | {
        "OPENCODE_PURE": "1",
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "npm_config_offline": "true",
        "HTTPS_PROXY": dead_end,
        "NO_PROXY": "127.0.0.1",
    }


def processes_of(folder):
    """The command lines of those whose environment or arguments name something in the folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (process / "cmdline").read_bytes()
            if bytes(folder) in command + (process / "environ").read_bytes():
                found.append(command.replace(b"\0", b" ").decode())
    return found


@attrs.frozen
class Scene:
    folder: Path
    model: Model
    telegram: FakeTelegram

    def daemon(self):
        variables = {"SHOP_TOKEN": self.telegram.token, "TMPDIR": str(self.folder / "tmp")}
        return run_daemon(self.folder / "trilogue.toml", variables)


@pytest.fixture
async def scene(tmp_path_factory, nursery):
    folder = tmp_path_factory.mktemp("oc")  # Short, since Chromium puts a socket in it.
    (folder / "tmp").mkdir()
    model, telegram = Model(), FakeTelegram()
    listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
    await nursery.start(trio.serve_listeners, trio.aclose_forcefully, listeners)
    dead_end = f"http://127.0.0.1:{listeners[0].socket.getsockname()[1]}"
    browser = [
        str(PROGRAMS / "chrome-devtools-mcp"),
        f"--executablePath={os.environ.get('CHROMIUM') or shutil.which('chromium')}",
        "--chromeArg=--no-sandbox",  # CI runs as root.
        f"--proxyServer={dead_end}",
    ]
    async with serve(model) as model_url, serve(telegram) as telegram_url:
        env = (f"env.{k} = {json.dumps(v)}" for k, v in offline(model_url, dead_end).items())
        (folder / "trilogue.toml").write_text(f"""
            server.listen = "127.0.0.1:0"
            sessions.browser_command = {json.dumps(browser)}

            [harnesses.opencode]
            command = ["{PROGRAMS / "opencode"}", "acp"]
            {os.linesep.join(env)}

            [presets.coder]
            harness = "opencode"
            model = "fake/big"

            [presets.plain]
            model = "openai:big"
            base_url = "{model_url}/v1"

            [accounts.shop]
            platform = "telegram"
            token_env = "SHOP_TOKEN"
            base_url = "{telegram_url}"

            [[routes]]
            account = "shop"
            kind = "direct"
            target = "all"
            preset = "coder"
            allow_from = [{ANN["id"]}]
        """)
        yield Scene(folder, model, telegram)
        await until(lambda: not processes_of(folder))


async def start(daemon, prompt, **choices):
    started = await daemon.call("agent_start", **{"presetId": "coder", "prompt": prompt} | choices)
    return started["sessionId"]


async def finished(daemon, session):
    with trio.fail_after(PATIENCE):
        while True:
            found = await daemon.call("agent_output", sessionId=session, waitMs=30_000)
            if found["status"] != "busy":
                assert found["error"] is None
                return found["output"]


async def test_it_messages_its_owner_and_has_the_answer_after_a_restart(scene):
    question = call("trilogue_transmit_message", text="The fix is ready. Shall I merge?")
    scene.model.answers = [question, "I have asked.", "Merging."]
    async with scene.daemon() as daemon:
        pairing = await daemon.call("pairing_start")
        scene.telegram.say(ANN, pairing["code"])
        await until(lambda: scene.telegram.texts(ANN["id"]))
        session = await start(daemon, "Fix the flaky test.")
        assert await finished(daemon, session) == "I have asked."
        assert scene.telegram.texts(ANN["id"])[1:] == ["The fix is ready. Shall I merge?"]
        assert await daemon.terminate() == 0
    async with scene.daemon() as daemon:
        scene.telegram.say(ANN, "Yes, go ahead.")
        await scene.model.wait_for_requests(3, timeout=PATIENCE)
        assert await finished(daemon, session) == "I have asked.\n\nMerging."
        log = (await daemon.call("session_log", session=session))["items"]
    assert scene.model.times_told("Fix the flaky test.") == 1
    assert scene.model.times_told("Yes, go ahead.") == 1
    assert scene.model.requests[-1].body["model"] == "big"
    [result] = [each["entry"] for each in log if each["kind"] == "tool"]
    assert json.loads(result["text"])["sent"] is True
    assert log[-1]["entry"]["usage"]["output_tokens"] > 0


async def test_a_turn_goes_on_after_the_daemon_is_killed_and_an_interrupt_stops_it(scene):
    async def hang(_):
        await trio.sleep_forever()

    scene.model.answers = [hang, hang, "Stopped."]
    async with scene.daemon() as daemon:
        session = await start(daemon, "Port the parser.")
        await scene.model.wait_for_requests(1, timeout=PATIENCE)
        await daemon.kill()
    await until(lambda: not processes_of(scene.folder))
    async with scene.daemon() as daemon:
        await scene.model.wait_for_requests(2, timeout=PATIENCE)
        assert scene.model.times_told("Port the parser.") == 1
        assert scene.model.times_told("cut you off") == 1
        await daemon.call("agent_prompt", sessionId=session, prompt="Leave it.", interrupt=True)
        assert await finished(daemon, session) == "Stopped."


async def test_it_answers_a_conversation_once_the_operator_has_allowed_its_command(scene):
    scene.model.answers = [
        call("bash", command="echo $((6 * 7))", description="Multiply"),
        call("trilogue_im_send_message", text="It is 42.", done=True),
        "Done.",
    ]
    async with scene.daemon() as daemon:

        async def waiting():
            return (await daemon.call("permissions_list"))["items"]

        scene.telegram.say(ANN, "What is six times seven?")
        [request] = await until(waiting, PATIENCE)
        assert "6 * 7" in request["title"] + request["arguments"]
        await daemon.call("permissions_respond", id=request["id"], decision="approve")
        await scene.model.wait_for_requests(3, timeout=PATIENCE)
        log = (await daemon.call("session_log", session=request["sessionId"]))["items"]
    assert scene.model.requests[1].last_text.strip() == "42"
    assert scene.telegram.texts(ANN["id"]) == ["It is 42."]
    calls = [each for entry in log for each in entry["entry"].get("calls", ())]
    assert [each["name"] for each in calls] == ["bash", "im_send_message"]
    assert "6 * 7" in calls[0]["arguments"]


@pytest.mark.parametrize(("preset", "tool"), [("coder", "_new_page"), ("plain", "__new_page")])
async def test_a_browser_loads_a_page_and_ends_with_the_session(scene, preset, tool):
    page = HTMLResponse("<script>document.title = 'Made ' + 'by script'</script>")
    async with serve(page) as url, scene.daemon() as daemon:
        scene.model.answers = [call(f"browser{tool}", url=url, timeout=60_000), "Seen."]
        session = await start(daemon, "Look at the page.", presetId=preset, browser="headless")
        assert await finished(daemon, session) == "Seen."
        assert "Made by script" in scene.model.requests[1].last_text
        [profile] = scene.folder.glob("tmp/trilogue-*/profile")
        assert any("chromium" in each for each in processes_of(profile))
        await daemon.call("agent_kill", sessionId=session)
        await until(lambda: not (profile.exists() or processes_of(profile)))
