"""Turns presets and workspaces into agents and folders, and finds their mistakes at start-up."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from trilogue.domain.errors import TrilogueError, blaming, misconfigured, suggest
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import World
from trilogue.domain.shapes import build
from trilogue.domain.spawning import Spawn
from trilogue.domain.views import PresetSummary, WorkspaceRecord
from trilogue.transports.http import HttpClient

from .acp.harness import Harness, check_exposure, check_name
from .acp.host import Recipe
from .asking import Asker
from .browser import Surfer
from .clients import connect_model
from .model_loop import ModelLoop
from .preset import Preset, PresetOptions
from .protocol import Agent
from .slots import Slots
from .tools import Tool
from .tools.chat import CHAT_TOOLS
from .tools.function import function_tool
from .tools.http import HttpTool, http_tool
from .turn import FunctionAgent
from .workspace import EMPTY, Content, WorkspaceFolder

_DEFAULTS = PresetOptions()
_FOR_HARNESSES = ("posture", "effort", "skills")

AnyAgent = Agent | Recipe | Surfer


class Roster:
    def __init__(
        self,
        presets: Mapping[str, Preset],
        default_preset: str | None,
        secrets: Secrets,
        world: World,
        harnesses: Mapping[str, Harness] = {},
    ) -> None:
        self.default_preset = default_preset
        self._secrets, self._world = secrets, world
        self._resources = contextlib.AsyncExitStack()
        self._http = HttpClient()
        self._resources.push_async_callback(self._http.aclose)
        self.slots = Slots()
        self._steerable: set[str] = set()
        self._bare = {name: self._bare_recipe(name, each) for name, each in harnesses.items()}
        self.harnesses = self._bare.keys()
        """The names of those that are configured."""
        self._agents: dict[str, tuple[AnyAgent, Preset]] = {}
        self._variants: dict[tuple[object, ...], tuple[AnyAgent, Preset]] = {}
        for name, preset in presets.items():
            with blaming(f"preset {name!r}"):
                self._agents[name] = self._make_agent(preset), preset
        self._folders: dict[str, WorkspaceFolder | None] = {}
        self._paths: dict[str, str | None] = {}

    def use_workspace(self, name: str, record: WorkspaceRecord | None) -> None:
        """`None` removes it. A turn that is running keeps the content it leased."""
        if record is None:
            self._folders.pop(name, None)
        elif name not in self._folders or record.folder != self._paths[name]:
            path = self._paths[name] = record.folder
            threads = self._world.threads
            self._folders[name] = WorkspaceFolder(Path(path), threads=threads) if path else None

    def summaries(self) -> list[PresetSummary]:
        return [
            PresetSummary(
                name=name,
                model=preset.model if isinstance(preset.model, str) else None,
                is_default=name == self.default_preset,
            )
            for name, (_, preset) in self._agents.items()
        ]

    def agent(self, preset: str | None) -> tuple[AnyAgent, Preset]:
        """A recorded preset is used as it is: nothing stands in for one that is missing."""
        name = preset or self.default_preset
        if name is None:
            raise misconfigured("The route names no preset, and there is no default_preset.")
        if name not in self._agents:
            raise misconfigured(f"There is no preset {name!r}. {suggest(name, self._agents)}")
        return self._agents[name]

    def spawned(self, spawn: Spawn) -> tuple[AnyAgent, Preset]:
        """The agent of a free session."""
        if spawn.harness:
            preset = self._preset_with_harness(spawn)
            return attrs.evolve(self._recipe(preset), options=spawn.options), preset
        agent, preset = self.agent(spawn.preset)
        if spawn.model in (None, preset.model) and spawn.browser == bool(preset.browser):
            return agent, preset
        key = spawn.preset, spawn.model, spawn.browser
        if key not in self._variants:
            preset = attrs.evolve(preset, model=spawn.model or preset.model, browser=spawn.browser)
            self._variants[key] = self._make_agent(preset), preset
        return self._variants[key]

    def can_steer(self, spawn: Spawn) -> bool:
        """Whether input can enter its running turn. A harness says so when it is first started."""
        if harness := spawn.harness or self.options_of(spawn.preset).harness:
            return harness in self._steerable
        return not self.is_function(spawn)

    def is_function(self, spawn: Spawn) -> bool:
        found = self._agents.get(spawn.preset or self.default_preset or "")
        return bool(found and found[1].agent and not spawn.harness)

    def check_exposure(self, agent: Spawn | str | None, allow_from: Sequence[str] | None) -> None:
        """Refuse a watcher's spawn, or a route's preset, that gives too many a powerful agent."""
        has = agent if isinstance(agent, Spawn) else self.options_of(agent or self.default_preset)
        if has.harness or has.browser:
            check_exposure(self._named(has.harness).harness if has.harness else None, allow_from)

    def options_of(self, preset: str | None) -> PresetOptions:
        return self._agents[preset][1] if preset in self._agents else _DEFAULTS

    def check_workspace(self, name: str) -> None:
        if name not in self._folders:
            raise misconfigured(f"There is no workspace {name!r}. {suggest(name, self._folders)}")

    async def lease(self, workspace: str) -> Content:
        self.check_workspace(workspace)
        folder = self._folders[workspace]
        return await folder.lease() if folder else EMPTY

    async def aclose(self) -> None:
        await self._resources.aclose()

    def _make_agent(self, preset: Preset) -> AnyAgent:
        fields = attrs.fields(PresetOptions)
        options = build(
            PresetOptions, {field.name: getattr(preset, field.name) for field in fields}
        )
        if preset.harness:
            return self._recipe(preset)
        if given := [key for key in _FOR_HARNESSES if getattr(preset, key)]:
            raise misconfigured(f"{given[0]!r} needs a harness.")
        if preset.agent is not None:
            if preset.model is not None or preset.tools or preset.browser:
                raise misconfigured("An agent function takes no model, no tools and no browser.")
            return FunctionAgent(preset.agent)
        model = preset.model
        if model is None:
            raise misconfigured(
                "It needs a model, such as 'openai:NAME', a harness or an agent function."
            )
        if isinstance(model, str):
            model = hosted = connect_model(
                model,
                base_url=preset.base_url,
                api_key_env=preset.api_key_env,
                secrets=self._secrets,
            )
            self._resources.push_async_callback(hosted.aclose)
        asker, tools = Asker(model, options, self._world, self._secrets), self._tools(preset)
        if preset.browser:
            return Surfer(lambda more: ModelLoop(asker, [*more, *tools]))
        return ModelLoop(asker, tools)

    def _bare_recipe(self, name: str, harness: Harness) -> Recipe:
        try:
            check_name(name)
            build(Harness, attrs.asdict(harness))
            credentials = {
                theirs: self._secrets.read(ours, f"the harness's {theirs}")
                for theirs, ours in harness.secrets_env.items()
            }
        except TrilogueError as error:
            raise misconfigured(f"harness {name!r}: {error}") from None
        return Recipe(
            name=name, harness=harness, credentials=credentials, steerable=self._steerable
        )

    def _named(self, harness: str) -> Recipe:
        if harness not in self._bare:
            raise misconfigured(f"There is no harness {harness!r}. {suggest(harness, self._bare)}")
        return self._bare[harness]

    def _recipe(self, preset: Preset) -> Recipe:
        if preset.agent or preset.base_url or preset.api_key_env or preset.reply != "tool":
            raise misconfigured("A harness takes no 'agent', 'base_url', 'api_key_env' or 'reply'.")
        bare = self._named(str(preset.harness))
        return attrs.evolve(bare, preset=preset, tools=self._tools(preset))

    def _preset_with_harness(self, spawn: Spawn) -> Preset:
        """A preset's model is of no use to another harness than its own."""
        preset = self.agent(spawn.preset)[1] if spawn.preset else Preset()
        own_model = preset.model if preset.harness == spawn.harness else None
        return attrs.evolve(
            preset,
            **{key: getattr(spawn, key) for key in ("harness", "cwd", "browser", *_FOR_HARNESSES)},
            model=spawn.model or own_model,
            agent=None,
            base_url=None,
            api_key_env=None,
            reply="tool",
        )

    def _tools(self, preset: Preset) -> list[Tool]:
        tools: dict[str, Tool] = {}
        for granted in preset.tools:
            if isinstance(granted, HttpTool):
                tool = http_tool(granted, self._http, self._secrets)
            else:
                tool = function_tool(granted)
            if tool.spec.name in tools or tool.spec.name in CHAT_TOOLS:
                raise misconfigured(f"Two of its tools are named {tool.spec.name!r}.")
            tools[tool.spec.name] = tool
        return list(tools.values())
