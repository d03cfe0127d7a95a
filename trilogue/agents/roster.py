"""Turns presets and workspaces into agents and folders, and finds their mistakes at start-up."""

import contextlib
from collections.abc import Collection, Mapping
from pathlib import Path

import attrs

from trilogue.domain.errors import Code, TrilogueError, suggest
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import World
from trilogue.domain.shapes import build
from trilogue.domain.spawning import Spawn
from trilogue.domain.views import PresetSummary
from trilogue.transports.http import HttpClient

from .asking import Asker
from .chat_tools import CHAT_TOOLS
from .clients import connect_model
from .function_tool import function_tool
from .http_tool import HttpTool, http_tool
from .model_loop import ModelLoop
from .preset import Preset, PresetOptions
from .protocol import Agent
from .tool import Tool
from .turn import FunctionAgent
from .workspace import EMPTY, Content, WorkspaceFolder

_DEFAULTS = PresetOptions()


class Roster:
    def __init__(
        self,
        presets: Mapping[str, Preset],
        default_preset: str | None,
        secrets: Secrets,
        world: World,
    ) -> None:
        self.default_preset = default_preset
        self.harnesses: Collection[str] = ()
        """The names of those that are configured."""
        self._secrets, self._world = secrets, world
        self._resources = contextlib.AsyncExitStack()
        self._http = HttpClient()
        self._resources.push_async_callback(self._http.aclose)
        self._agents: dict[str, tuple[Agent, Preset]] = {}
        self._variants: dict[tuple[str | None, str | None], tuple[Agent, Preset]] = {}
        for name, preset in presets.items():
            try:
                self._agents[name] = self._make_agent(preset), preset
            except TrilogueError as error:
                raise TrilogueError(Code.CONFIG_INVALID, f"preset {name!r}: {error}") from None
        self._folders: dict[str, WorkspaceFolder | None] = {}
        self._paths: Mapping[str, str | None] = {}

    def use_workspaces(self, paths: Mapping[str, str | None]) -> None:
        """Take a new list of workspaces. A turn that is running keeps the content it leased."""
        before, self._folders = self._folders, {}
        for name, path in paths.items():
            if path and path != self._paths.get(name):
                self._folders[name] = WorkspaceFolder(Path(path), threads=self._world.threads)
            else:
                self._folders[name] = before[name] if path else None
        self._paths = paths

    def summaries(self) -> list[PresetSummary]:
        return [
            PresetSummary(
                name=name,
                model=preset.model if isinstance(preset.model, str) else None,
                is_default=name == self.default_preset,
            )
            for name, (_, preset) in self._agents.items()
        ]

    def agent(self, preset: str | None) -> tuple[Agent, Preset]:
        """A recorded preset is used as it is: nothing stands in for one that is missing."""
        name = preset or self.default_preset
        if name is None:
            raise _invalid("The route names no preset, and there is no default_preset.")
        if name not in self._agents:
            raise _invalid(f"There is no preset {name!r}. {suggest(name, self._agents)}")
        return self._agents[name]

    def spawned(self, spawn: Spawn) -> tuple[Agent, Preset]:
        """The agent of a free session."""
        agent, preset = self.agent(spawn.preset)
        if spawn.model in (None, preset.model):
            return agent, preset
        key = spawn.preset, spawn.model
        if key not in self._variants:
            preset = attrs.evolve(preset, model=spawn.model)
            self._variants[key] = self._make_agent(preset), preset
        return self._variants[key]

    def can_steer(self, spawn: Spawn) -> bool:
        """Whether input can enter a running turn of this agent."""
        return not (spawn.harness or self.options_of(spawn.preset).harness)

    def options_of(self, preset: str | None) -> PresetOptions:
        return self._agents[preset][1] if preset in self._agents else _DEFAULTS

    def check_workspace(self, name: str) -> None:
        if name not in self._folders:
            raise _invalid(f"There is no workspace {name!r}. {suggest(name, self._folders)}")

    async def lease(self, workspace: str) -> Content:
        self.check_workspace(workspace)
        folder = self._folders[workspace]
        return await folder.lease() if folder else EMPTY

    async def aclose(self) -> None:
        await self._resources.aclose()

    def _make_agent(self, preset: Preset) -> Agent:
        fields = attrs.fields(PresetOptions)
        options = build(
            PresetOptions, {field.name: getattr(preset, field.name) for field in fields}
        )
        if preset.agent is not None:
            if preset.model is not None or preset.tools:
                raise _invalid("An agent function takes no model and no tools.")
            return FunctionAgent(preset.agent)
        model = preset.model
        if model is None:
            raise _invalid("It needs a model, such as 'openai:NAME', or an agent function.")
        if isinstance(model, str):
            model = hosted = connect_model(
                model,
                base_url=preset.base_url,
                api_key_env=preset.api_key_env,
                secrets=self._secrets,
            )
            self._resources.push_async_callback(hosted.aclose)
        return ModelLoop(Asker(model, options, self._world, self._secrets), self._tools(preset))

    def _tools(self, preset: Preset) -> list[Tool]:
        tools: dict[str, Tool] = {}
        for granted in preset.tools:
            if isinstance(granted, HttpTool):
                tool = http_tool(granted, self._http, self._secrets)
            else:
                tool = function_tool(granted)
            if tool.spec.name in tools or tool.spec.name in CHAT_TOOLS:
                raise _invalid(f"Two of its tools are named {tool.spec.name!r}.")
            tools[tool.spec.name] = tool
        return list(tools.values())


def _invalid(message: str) -> TrilogueError:
    return TrilogueError(Code.CONFIG_INVALID, message)
