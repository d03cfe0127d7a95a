"""`agent_start`: presets, limits, folders, credentials, and what a session may start."""

import json
import stat

import pytest
import trio

from tests.rig import echo, settle
from trilogue import Preset, TrilogueError, open_runtime
from trilogue.agents.acp.harness import Harness
from trilogue.domain.spawning import SessionSettings
from trilogue.testing import ScriptedModel

HARNESSES = {"codex": Harness(command=["false"])}  # It is run only for a prompt.


def running(rig, default_preset=None, **sessions):
    presets = {
        "support": Preset(model=ScriptedModel(echo)),
        "coder": Preset(harness="codex", posture="read-only", browser=False),
    }
    settings = {"default_preset": default_preset, "sessions": SessionSettings(**sessions)}
    return rig.run(presets=presets, harnesses=HARNESSES, **settings)


async def start(runtime, by=None, **choices):
    if by is None:
        return await runtime.agent_start(**choices)
    caller = runtime.authenticate(runtime.gateway.token(by.sessionId))
    return await runtime.call("agent_start", choices, caller=caller)


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path.resolve() / "project" / "src").mkdir(parents=True)
    return folder.parent


async def test_the_model_is_told_its_role_and_an_executor_gets_no_tool_to_delegate(rig):
    async with rig.run(lambda _: "ok") as runtime:
        parent = await start(runtime, presetId="support", prompt="Lead")
        await settle()
        await start(runtime, parent, prompt="Work", promptAppend="Be brief.")
        await settle()
    lead, worker = rig.requests[0], rig.requests[1]
    assert "Roles that you may start: executor, supervisor." in lead.system
    assert worker.system.index("You are an executor") < worker.system.index("Be brief.")
    delegating = {"agent_start", "agent_prompt"}
    assert delegating <= {tool.name for tool in lead.tools}
    assert not delegating & {tool.name for tool in worker.tools}


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({}, "name a preset or a harness"),
        ({"presetId": "suport"}, "no preset 'suport'. Did you mean 'support'"),
        ({"harness": "codx"}, "Did you mean 'codex'"),
        ({"presetId": "support", "mayStart": ["codr"]}, "Did you mean 'coder'"),
        ({"presetId": "support", "servers": ["docs"]}, "'docs'"),
        ({"presetId": "support", "trace": True}, r"\[tracing\]"),
        ({"presetId": "support", "workspace": "lab"}, "no workspace 'lab'"),
        ({"presetId": "support", "auth": {"KEY": "value"}}, "harness takes 'auth'"),
        ({"presetId": "coder", "auth": {"sk-swapped": "KEY"}}, "names of environment variables"),
        ({"presetId": "coder", "cwd": "project"}, "absolute"),
        ({"presetId": "coder", "cwd": "/a\0b"}, "absolute"),
    ],
)
async def test_a_mistake_starts_nothing(rig, choices, cause):
    async with running(rig) as runtime:
        with pytest.raises(TrilogueError, match=cause):
            await start(runtime, **choices)
        assert (await runtime.session_list()).items == []


async def test_a_session_starts_a_harness_only_if_the_operator_lets_it(rig):
    async with running(rig, "support") as runtime:
        parent = await start(runtime)
        for choices in ({"presetId": "coder"}, {"harness": "codex"}, {"auth": {"KEY": "value"}}):
            with pytest.raises(TrilogueError) as refused:
                await start(runtime, parent, **choices)
            assert refused.value.code == "IM_FORBIDDEN"
    async with running(rig, "support", may_start={"support": ["coder"]}) as runtime:
        assert (await start(runtime, await start(runtime), presetId="coder")).harness == "codex"
        with pytest.raises(TrilogueError, match="the preset 'coder'"):
            await start(runtime, await start(runtime, mayStart=[]), presetId="coder")


async def test_a_preset_without_a_browser_beats_the_default(rig):
    async with running(rig, browser="headless") as runtime:
        await start(runtime, await start(runtime, harness="codex"), browser=True)
        with pytest.raises(TrilogueError, match="a browser"):
            await start(runtime, await start(runtime, presetId="coder"), browser=True)


async def test_calls_at_once_get_no_more_children_than_the_limit(rig):
    async with running(rig, "support", max_children=3) as runtime:
        parent, children, refusals = await start(runtime), [], []

        async def attempt():
            try:
                children.append(await start(runtime, parent))
            except TrilogueError as error:
                refusals.append(error.code)

        async with trio.open_nursery() as nursery:
            for _ in range(5):
                nursery.start_soon(attempt)
        assert (len(children), refusals) == (3, ["IM_TOO_MANY"] * 2)
        await runtime.agent_kill(sessionId=children[0].sessionId)
        assert (await start(runtime, parent)).depth == 1


async def test_a_killed_child_keeps_its_place_while_its_own_children_live(rig):
    async with running(rig, "support", max_children=1) as runtime:
        child = await start(runtime, parent := await start(runtime), role="supervisor")
        grandchild = await start(runtime, child)
        await runtime.agent_kill(sessionId=child.sessionId)
        await runtime.agent_revive(sessionId=grandchild.sessionId)
        with pytest.raises(TrilogueError, match="max_children"):
            await start(runtime, parent)


async def test_depth_is_limited(rig):
    async with running(rig, "support", max_depth=2) as runtime:
        session = await start(runtime)
        for _ in range(2):
            session = await start(runtime, session, role="supervisor")
        with pytest.raises(TrilogueError, match="max_depth"):
            await start(runtime, session)


async def test_a_cwd_exists_and_keeps_clear_of_the_data(rig, tmp_path, project):
    (project / "up").symlink_to(tmp_path)
    async with running(rig, "coder") as runtime:
        for cwd, cause in [
            (project / "missing", "not a folder"),
            (tmp_path, "contains the data folder.*exposed_folders"),
            (project / "up", "contains the data folder"),
            (rig.folder, "lies in the data folder"),
        ]:
            with pytest.raises(TrilogueError, match=cause):
                await start(runtime, cwd=str(cwd))
        parent = await start(runtime, cwd=f"{project}/src/..")
        assert (await start(runtime, parent)).cwd == str(project)
        assert (await start(runtime, parent, cwd=f"{project}/src")).cwd == f"{project}/src"
        for way_out in ("..", "up", "../missing"):
            with pytest.raises(TrilogueError, match="a cwd outside"):
                await start(runtime, parent, cwd=f"{project}/{way_out}")


async def test_the_config_can_expose_exactly_one_folder(rig, project):
    (config := project / "trilogue.toml").touch()
    async with rig.run(declared_in=str(config)) as runtime:
        with pytest.raises(TrilogueError, match="contains the config file"):
            await start(runtime, presetId="support", cwd=str(project))
    exposing = SessionSettings(exposed_folders=["."])
    async with rig.run(declared_in=str(config), sessions=exposing) as runtime:
        assert (await start(runtime, presetId="support", cwd=str(project))).cwd == str(project)
        with pytest.raises(TrilogueError, match="contains"):
            await start(runtime, presetId="support", cwd=str(project.parent))


async def test_auth_is_filed_once_for_a_session_that_started_and_nowhere_else(rig):
    async with running(rig, "coder") as runtime:
        with pytest.raises(TrilogueError, match="workspace"):
            await start(runtime, auth={"KEY": "not-needed"}, workspace="lab")
        async with trio.open_nursery() as nursery:
            for _ in range(2):
                nursery.start_soon(
                    lambda: start(runtime, auth={"KEY": "k-123456"}, operation_id="a")
                )
        [session] = (await runtime.session_list()).items
    filed = json.loads((rig.folder / "credentials.json").read_text())
    assert filed == {f"/sessions/{session.sessionId}": {"KEY": "k-123456"}}
    assert not [db for db in rig.folder.glob("trilogue.sqlite*") if b"k-123456" in db.read_bytes()]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"max_depth": 9}, "sessions: Bad value for 'max_depth'"),
        ({"adapters": {"codx": {}}}, "sessions.adapters: There is no harness 'codx'"),
    ],
)
async def test_a_mistake_in_the_settings_stops_the_start(rig, settings, cause):
    with pytest.raises(TrilogueError, match=cause):
        async with running(rig, **settings):
            pass


REVIEW = {"id": "review", "label": "Révision", "harness": "codex"}


async def saved(runtime):
    listing = await runtime.preset_list_saved()
    return [preset.id for preset in listing.items], listing.problems


async def test_a_user_preset_is_saved_replaced_used_and_deleted(rig, project):
    path = rig.folder / "presets.json"
    async with running(rig) as runtime:
        assert await saved(runtime) == ([], [])
        await runtime.preset_save(**REVIEW, model="old")
        await runtime.preset_save(**REVIEW | {"id": "other"})
        fields = {"cwd": str(project), "browser": "headless", "posture": {"harnessModeId": "m"}}
        assert (await runtime.preset_save(**REVIEW, **fields)).browser == "headless"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    presets = [REVIEW | fields, REVIEW | {"id": "other"}]
    assert json.loads(path.read_bytes()) == {"version": 1, "presets": presets}
    async with running(rig) as runtime:
        session = await start(runtime, presetId="review", operation_id="start")
        assert (session.harness, session.model, session.cwd) == ("codex", None, str(project))
        for _ in range(2):
            assert (await runtime.preset_delete(id="review", operation_id="delete")).deleted
        assert not (await runtime.preset_delete(id="review")).deleted
        assert await saved(runtime) == (["other"], [])
        assert await start(runtime, presetId="review", operation_id="start") == session


async def test_a_user_presets_adapter_beats_its_harness_and_none_means_the_default(rig):
    async with running(rig, "coder") as runtime:
        await runtime.preset_save(id="a", label="A", adapter="codex", harness="unused")
        await runtime.preset_save(id="b", label="B", model="small")
        a, b = await start(runtime, presetId="a"), await start(runtime, presetId="b")
    assert (a.harness, a.preset, b.preset, b.model) == ("codex", None, "coder", "small")


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"id": "My Preset"}, "'id'"),
        ({"id": "support"}, "A configured preset is named"),
        ({"harness": "codx"}, "no harness 'codx'"),
        ({"effort": "huge"}, "'effort'"),
        ({"cwd": "here"}, "absolute"),
        ({"modle": "x"}, "Did you mean 'model'"),
        ({"route": {"baseUrl": "x"}}, "'gateway'"),
        ({"route": {"gateway": "x", "baseUrl": "https://ann:hunter22@example.org"}}, "no secret"),
        ({"access": {"key": "x"}}, "'profileRef'"),
    ],
)
async def test_a_bad_preset_is_refused_alike_in_a_call_and_in_the_file(rig, mistake, cause):
    path, bad = rig.folder / "presets.json", REVIEW | {"id": "bad"} | mistake
    async with running(rig) as runtime:
        with pytest.raises(TrilogueError, match=cause):
            await runtime.preset_save(**bad)
        path.write_text(json.dumps({"version": 1, "presets": [bad]}))
        await runtime.preset_save(**REVIEW)
        names, [problem] = await saved(runtime)
    assert (names, cause in problem) == (["review"], True)
    assert json.loads(path.read_bytes())["presets"][0] == bad


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"presets": [\n,]}', "line 2"),
        (b"[]", "Expected `object`"),
        (b'{"version": 2, "presets": []}', "'version'"),
        (b"[" * 100_000, "recursion"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(5),
)
async def test_a_malformed_file_is_reported_and_kept(rig, logs, content, cause):
    rig.folder.mkdir()
    (path := rig.folder / "presets.json").write_bytes(content)
    async with running(rig) as runtime:
        names, [problem] = await saved(runtime)
        assert (names, cause in problem) == ([], True)
        assert problem in [entry.get("cause") for entry in logs]
        for change in (runtime.preset_save(**REVIEW), runtime.preset_delete(id="review")):
            with pytest.raises(TrilogueError, match="left as it is"):
                await change
        await start(runtime, presetId="support")
    assert path.read_bytes() == content


async def test_a_file_saved_on_windows_reads_the_same(rig):
    text = json.dumps({"version": 1, "presets": [REVIEW]}, indent=2, ensure_ascii=False)
    async with running(rig) as runtime:
        (rig.folder / "presets.json").write_text(text, "utf-8-sig", newline="\r\n")
        assert [preset.label for preset in (await runtime.preset_list_saved()).items] == [
            "Révision"
        ]


async def test_presets_saved_at_once_are_all_kept(tmp_path):
    async with open_runtime(tmp_path, harnesses=HARNESSES) as runtime:  # With real threads.
        async with trio.open_nursery() as nursery:
            for name in "abc":
                nursery.start_soon(runtime.call, "preset_save", REVIEW | {"id": name})
        assert sorted((await saved(runtime))[0]) == ["a", "b", "c"]


async def test_a_mistyped_always_on_tool_is_refused(rig):
    with pytest.raises(TrilogueError, match="Did you mean 'agent_start'"):
        async with running(rig, deferred_tools=("docs__find", "tool_search", "agent_strat")):
            pass


async def test_sessions_started_at_once_each_keep_their_credentials(tmp_path):
    keys = {}

    async def start_one(key):
        keys[(await start(runtime, harness="codex", auth={"KEY": key})).sessionId] = key

    async with open_runtime(tmp_path, harnesses=HARNESSES) as runtime, trio.open_nursery() as tasks:
        for number in range(20):
            tasks.start_soon(start_one, f"key-number-{number}")
    filed = json.loads((tmp_path / "credentials.json").read_text())
    assert len(filed) == 20
    assert filed == {f"/sessions/{session}": {"KEY": key} for session, key in keys.items()}


@pytest.mark.parametrize("field", [{"route": {"gateway": "g"}}, {"access": {"profileRef": "p"}}])
async def test_another_gateways_field_is_kept_and_never_passed_over(rig, field):
    preset = REVIEW | field | {"contextProfile": "lean"}
    async with running(rig) as runtime:
        saved = await runtime.preset_save(**preset)
        assert (await runtime.preset_list_saved()).items == [saved]
        with pytest.raises(TrilogueError, match="cannot be followed"):
            await start(runtime, presetId=preset["id"])
    assert json.loads((rig.folder / "presets.json").read_text())["presets"] == [preset]
