"""What `agent_start` settles reaches a harness's process, and its credentials reach no trace."""

import json
import sys

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.fakes import harness
from trilogue import Tracing, open_runtime
from trilogue.agents.acp.harness import Harness
from trilogue.domain.settings import World


async def test_a_saved_preset_and_auth_reach_the_harness_after_a_restart(tmp_path):
    (project := tmp_path.resolve() / "project").mkdir()
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    command = [sys.executable, harness.__file__, str(project)]
    settings = {
        "harnesses": {"fake": Harness(command=command, secrets_env={"A": "OURS", "B": "OURS"})},
        "world": World(environ={"OURS": "configured", "C": "ambient"}),
        "tracing": Tracing(provider=provider),
    }
    async with open_runtime(tmp_path / "data", **settings) as runtime:
        chosen = {"model": "big", "effort": "high", "posture": "plan", "cwd": str(project)}
        await runtime.preset_save(id="mine", label="Mine", harness="fake", **chosen)
        started = await runtime.agent_start(presetId="mine", auth={"A": "from-call"}, trace=True)
    async with open_runtime(tmp_path / "data", **settings) as runtime:
        await runtime.agent_prompt(sessionId=started.sessionId, prompt="!say from-call")
        await runtime.agent_output(sessionId=started.sessionId, waitMs=40_000)

    heard = [json.loads(line) for line in (project / "heard.jsonl").read_text().splitlines()]
    env = heard[0]["params"]["env"]
    assert (env["A"], env["B"], env.get("C")) == ("from-call", "configured", None)
    given = {frame["params"].get(key) for frame in heard for key in ("cwd", "value", "modeId")}
    assert given == {None, *chosen.values()}
    spans = exporter.get_finished_spans()
    assert [span.name for span in spans] == ["chat big", "invoke_agent mine"]
    assert not [span for span in spans if "from-call" in span.to_json()]
