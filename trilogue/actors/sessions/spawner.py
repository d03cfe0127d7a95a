"""The one way from a starter's choices to a checked `Spawn`."""

from typing import Any

import attrs
import structlog

from trilogue.domain.errors import Code, TrilogueError, blaming, suggest
from trilogue.domain.free_sessions import FreeSession
from trilogue.domain.operations import OPERATIONS
from trilogue.domain.shapes import build
from trilogue.domain.spawn_choices import Basis, SpawnChoices, browser_choice, posture_name
from trilogue.domain.spawn_rules import beyond, resolve, resolve_child
from trilogue.domain.spawning import SessionSettings, Spawn
from trilogue.domain.user_presets import UserPreset, check_startable

from ..context import Services
from .saved_presets import SavedPresets
from .working_folders import WorkingFolders

_log = structlog.get_logger("trilogue")


class Spawner:
    def __init__(self, services: Services, declared_in: str) -> None:
        data_dir = services.data_dir
        self.saved = SavedPresets(data_dir, services.world, self._check_saved)
        self._services = services
        self._roster, self._settings = services.roster, services.session_settings
        self._configured = [summary.name for summary in self._roster.summaries()]
        self._folders = WorkingFolders(data_dir, declared_in, self._settings.exposed_folders)

    async def check(self) -> None:
        """At start-up. A mistake in the settings is an error, and one in the file a warning."""
        with blaming("sessions"):
            build(SessionSettings, attrs.asdict(self._settings, recurse=False))
            check_always_on(self._settings.deferred_tools)
        for name in self._settings.adapters:
            with blaming("sessions.adapters"):
                self._check_harness(name)
        for name in self._configured:
            with blaming(f"preset {name!r}"):
                if cwd := self._from_configured(name).cwd:
                    self._folders.check(cwd)
        for problem in (await self.saved.listed()).problems:
            _log.warning("saved presets are left out", cause=problem)
        known = await self._names()
        for name, others in self._settings.may_start.items():
            for unknown in sorted({name, *others} - known):  # No error, as it may yet be saved.
                hint = suggest(unknown, known)
                _log.warning("sessions.may_start names no preset", name=unknown, hint=hint)

    async def settle(self, call: SpawnChoices, parent: FreeSession | None = None) -> Spawn:
        """What a session is started with, by the operator or else by `parent`."""
        if call.cwd:
            call = attrs.evolve(call, cwd=self._folders.given(call.cwd))
        spawn = await (self._for_child(call, parent) if parent else self._for_operator(call))
        if spawn.browser and not call.browser and self._roster.is_function(spawn):
            spawn = attrs.evolve(spawn, browser=False)  # A default must not keep it from starting.
        self._check(spawn)
        return spawn

    async def _for_operator(self, call: SpawnChoices) -> Spawn:
        for name in call.mayStart or ():
            await self._basis(name)
        if call.presetId:
            basis = await self._basis(call.presetId)
        else:
            basis = Basis() if call.adapter or call.harness else self._default()
        return resolve(call, basis, self._settings)

    async def _for_child(self, call: SpawnChoices, parent: FreeSession) -> Spawn:
        own, granted = parent.spawn, None
        if call.presetId and call.presetId != own.started_from:
            if call.presetId not in own.may_start:
                raise beyond(f"the preset {call.presetId!r}", own.may_start)
            granted = await self._basis(call.presetId)
        imports = self._roster.options_of(own.preset).imports
        servers = [*own.servers, *(name[:-2] for name in imports if name.endswith(".*"))]
        return resolve_child(call, own, granted, servers, self._settings, parent.depth + 1)

    async def _basis(self, name: str) -> Basis:
        if name in self._configured:
            return self._from_configured(name)
        if preset := await self.saved.get(name):
            check_startable(preset)
            return self._from_saved(preset)
        hint = suggest(name, await self._names())
        raise TrilogueError(Code.PRESET_NOT_FOUND, f"There is no preset {name!r}. {hint}")

    def _default(self) -> Basis:
        if self._roster.default_preset is None:
            raise _no_agent()
        return self._from_configured(self._roster.default_preset)

    def _from_configured(self, name: str) -> Basis:
        preset = self._roster.options_of(name)
        return Basis(
            name=name,
            preset=name,
            harness=preset.harness,
            cwd=preset.cwd and self._folders.configured(preset.cwd),
            posture=preset.posture,
            effort=preset.effort,
            skills=preset.skills,
            browser=preset.browser,
            may_start=tuple(self._settings.may_start.get(name, ())),
        )

    def _from_saved(self, preset: UserPreset) -> Basis:
        """One that names no harness varies the default preset, if there is one."""
        harness = preset.adapter or preset.harness
        is_varied = harness is None and self._roster.default_preset is not None
        chosen: dict[str, Any] = {
            "harness": harness,
            "model": preset.model,
            "cwd": preset.cwd and self._folders.given(preset.cwd),
            "posture": posture_name(preset.posture),
            "effort": preset.effort,
            "skills": preset.skills,
            "browser": browser_choice(preset.browser),
        }
        return attrs.evolve(
            self._default() if is_varied else Basis(),
            name=preset.id,
            may_start=tuple(self._settings.may_start.get(preset.id, ())),
            **{key: value for key, value in chosen.items() if value is not None},
        )

    async def _names(self) -> set[str]:
        return {*self._configured, *(preset.id for preset in (await self.saved.listed()).items)}

    def _check_saved(self, preset: UserPreset) -> None:
        if preset.id in self._configured:
            raise TrilogueError(Code.CONFLICT, f"A configured preset is named {preset.id!r}.")
        basis = self._from_saved(preset)  # Without a harness it waits for a call to name one.
        if basis.harness:
            self._check_harness(basis.harness)
        if basis.cwd:
            self._folders.check(basis.cwd)

    def _check(self, spawn: Spawn) -> None:
        if not (spawn.harness or spawn.preset):
            raise _no_agent()
        if spawn.cwd:
            self._folders.check(spawn.cwd)
        for alias in spawn.servers:
            self._services.servers.check_known(alias)
        if spawn.trace and self._services.tracer is None:
            problem = "There is nowhere to send a trace: set an endpoint in [tracing]."
            raise TrilogueError(Code.INVALID, problem)
        self._roster.spawned(spawn)

    def _check_harness(self, name: str) -> None:
        self._roster.spawned(Spawn(harness=name))


def check_always_on(names: bool | tuple[str, ...]) -> None:
    """An imported tool's name, such as `server__tool`, is known only once its server runs."""
    known = {*OPERATIONS, "tool_search"}
    for name in () if isinstance(names, bool) else names:
        if name not in known and "__" not in name:
            problem = f"'deferred_tools' names no tool {name[:100]!r}. {suggest(name, known)}"
            raise TrilogueError(Code.INVALID, problem)


def _no_agent() -> TrilogueError:
    problem = "Nothing says which agent to run: name a preset or a harness, or set default_preset."
    return TrilogueError(Code.INVALID, problem)
