"""The OpenAI Agents SDK: one agent with an in-process model, and `SQLiteSession`."""

import asyncio
import errno
import itertools
import os
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import agents
from openai.types.responses import ResponseOutputMessage, ResponseOutputText

from bench.job import Job
from trilogue.stress.turns import Figures
from trilogue.stress.workload import INSTRUCTIONS, Model

from .base import Peer, count_commits

# Without a window, every turn reads and converts the conversation's whole history.
_WINDOW = agents.SessionSettings(limit=20)
_FILES_PER_SESSION = 2  # The database and its write-ahead log.


class _InProcessModel(agents.Model):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._ids = itertools.count()

    async def get_response(
        self,
        system_instructions: str | None,
        input: Any,  # noqa: A002 - the SDK names it
        *args: Any,
        **kwargs: Any,
    ) -> agents.ModelResponse:
        text = await self._model.answer(input[-1]["content"])
        message = ResponseOutputMessage(
            id=f"msg_{next(self._ids)}",
            type="message",
            role="assistant",
            status="completed",
            content=[ResponseOutputText(type="output_text", text=text, annotations=[])],
        )
        return agents.ModelResponse(output=[message], usage=agents.Usage(), response_id=None)

    def stream_response(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("The benchmark does not stream")


class OpenAIAgents(Peer):
    def __init__(self, database: Path, model: Model) -> None:
        self._database = database
        self._agent = agents.Agent("shop", instructions=INSTRUCTIONS, model=_InProcessModel(model))
        self._config = agents.RunConfig(tracing_disabled=True)
        self._sessions: dict[str, agents.SQLiteSession] = {}

    async def ask(self, conversation: str, text: str) -> str:
        if conversation not in self._sessions:
            self._sessions[conversation] = agents.SQLiteSession(
                conversation, self._database, session_settings=_WINDOW
            )
        result = await agents.Runner.run(
            self._agent, text, session=self._sessions[conversation], run_config=self._config
        )
        return str(result.final_output)

    async def stored(self, conversation: str) -> list[str]:
        items: list[Any] = await self._sessions[conversation].get_items(limit=-1)
        return [
            item["content"] if item["role"] == "user" else item["content"][0]["text"]
            for item in items
        ]


async def _measure(job: Job, folder: Path, model: Model) -> Figures:
    # A session opens a connection in each thread that it meets, and one lock serializes them
    # all. So one thread is faster than asyncio's pool, and takes far fewer files and bytes.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(max_workers=1))
    return await OpenAIAgents(folder / "sessions.sqlite", model).measure(job, model)


def run(job: Job, folder: Path) -> Figures:
    most_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if job.conversations * _FILES_PER_SESSION >= most_files:
        # Running into the limit would end the same way, minutes later.
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
    # By default, traces are exported to OpenAI.
    agents.set_tracing_disabled(True)
    agents.set_trace_processors([])
    count_commits()
    return asyncio.run(_measure(job, folder, Model()))
