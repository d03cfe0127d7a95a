"""LangGraph: one node, `AsyncSqliteSaver` and `durability="sync"`."""

import asyncio
import operator
from pathlib import Path
from typing import Annotated, TypedDict

import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph

from bench.job import Job
from trilogue.stress.turns import Figures
from trilogue.stress.workload import Model

from .base import Peer, count_commits


class State(TypedDict):
    # Plain dicts under `operator.add` are faster than `MessagesState` and its message objects.
    messages: Annotated[list[dict[str, str]], operator.add]


class LangGraph(Peer):
    def __init__(self, saver: AsyncSqliteSaver, model: Model) -> None:
        async def reply(state: State) -> State:
            return _said("assistant", await model.answer(state["messages"][-1]["content"]))

        builder = StateGraph(State).add_node("reply", reply).add_edge(START, "reply")
        self._graph = builder.compile(checkpointer=saver)

    async def ask(self, conversation: str, text: str) -> str:
        state = await self._graph.ainvoke(
            _said("user", text), _thread(conversation), durability="sync"
        )
        return str(state["messages"][-1]["content"])

    async def stored(self, conversation: str) -> list[str]:
        snapshot = await self._graph.aget_state(_thread(conversation))
        return [message["content"] for message in snapshot.values["messages"]]


def _said(role: str, text: str) -> State:
    return {"messages": [{"role": role, "content": text}]}


def _thread(conversation: str) -> RunnableConfig:
    return {"configurable": {"thread_id": conversation}}


async def _measure(job: Job, folder: Path, model: Model) -> Figures:
    async with AsyncSqliteSaver.from_conn_string(str(folder / "checkpoints.sqlite")) as saver:
        return await LangGraph(saver, model).measure(job, model)


def run(job: Job, folder: Path) -> Figures:
    langsmith.configure(enabled=False)  # Tracing is off, whatever the environment says.
    count_commits()
    return asyncio.run(_measure(job, folder, Model()))
