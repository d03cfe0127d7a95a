"""How a session's settings are settled: by the call, its role, its preset, then the defaults."""

from collections.abc import Collection, Iterator
from pathlib import PurePath
from typing import TypeVar

import attrs

from .errors import Code, TrilogueError, suggest
from .roles import spawnable
from .spawn_choices import POSTURES, Basis, SpawnChoices, posture_name
from .spawning import AdapterDefaults, SessionSettings, Spawn

T = TypeVar("T")

_HARNESS_ONLY = ("posture", "effort", "skills", "options")


def resolve(call: SpawnChoices, basis: Basis, settings: SessionSettings, depth: int = 0) -> Spawn:
    roles = settings.all_roles
    name = call.role or ("supervisor" if depth < settings.role_depth_cutoff else "executor")
    if (role := roles.get(name)) is None:
        raise TrilogueError(Code.INVALID, f"There is no role {name!r}. {suggest(name, roles)}")
    may_start = basis.may_start if call.mayStart is None else call.mayStart
    parts = role.disposition, _powers(spawnable(name, roles), may_start), call.promptAppend
    spawn = Spawn(
        started_from=basis.name,
        preset=basis.preset,
        harness=call.adapter or call.harness or basis.harness,
        model=call.model or basis.model,
        workspace=call.workspace or basis.workspace,
        cwd=call.cwd or basis.cwd,
        role=name,
        delegates=role.delegation == "allow",
        may_start=may_start,
        instructions="\n\n".join(part.strip() for part in parts if part.strip()),
        servers=tuple(dict.fromkeys(call.servers)),
        browser=bool(_first(call.browser, role.browser, basis.browser, settings.browser)),
        deferred=call.deferredTools,
        deferred_by_role=role.deferred_tools,
        trace=_first(call.trace, basis.trace),
    )
    if spawn.harness is None:
        _check_needs_no_harness(call, basis)
        return spawn
    adapter = settings.adapters.get(spawn.harness, AdapterDefaults())
    usual_skills = tuple(dict.fromkeys(settings.skills + adapter.skills)) or None
    return attrs.evolve(
        spawn,
        posture=posture_name(call.posture) or basis.posture,
        effort=call.effort or basis.effort,
        skills=_first(call.skills, role.skills, basis.skills, usual_skills),
        options=settings.options | adapter.options | basis.options | call.options,
    )


def resolve_child(
    call: SpawnChoices,
    parent: Spawn,
    granted: Basis | None,
    servers: Collection[str],
    settings: SessionSettings,
    depth: int,
) -> Spawn:
    """A child gets at most what its parent has, or what the operator put in a `granted` preset.

    `servers` are those that the parent may call whole. Every `cwd` must be a real path.
    """
    if granted is None:
        shared = attrs.fields_dict(Basis).keys() - {"name"}
        basis = Basis(name=parent.started_from, **{key: getattr(parent, key) for key in shared})
        most = parent
    else:
        basis = attrs.evolve(
            granted,
            cwd=granted.cwd or parent.cwd,
            workspace=parent.workspace,
            trace=parent.trace,
            may_start=tuple(name for name in granted.may_start if name in parent.may_start),
        )
        most = resolve(SpawnChoices(role=call.role), basis, settings, depth)
    child = resolve(call, basis, settings, depth)
    if child.role not in (roles := spawnable(parent.role, settings.all_roles)):
        raise beyond(f"the role {child.role!r}", roles)
    if unheld := [name for name in child.servers if name not in servers]:
        raise beyond(f"the server {unheld[0]!r}", servers)
    if excess := next(_excesses(call, child, most), None):
        raise beyond(excess)
    return child


def beyond(what: str, allowed: Collection[str] = ()) -> TrilogueError:
    hint = f" It may give: {', '.join(allowed)}." if allowed else ""
    return TrilogueError(Code.FORBIDDEN, f"This session may not give a child {what}.{hint}")


def _excesses(call: SpawnChoices, child: Spawn, most: Spawn) -> Iterator[str]:
    if child.harness != most.harness:
        yield f"the harness {child.harness!r}"
    # A model's name picks the built-in agent's vendor, and with it a key from the environment.
    if child.model != most.model and not child.harness:
        yield "another model"
    if child.workspace != most.workspace:
        yield "another workspace"
    if child.cwd and not (most.cwd and PurePath(child.cwd).is_relative_to(most.cwd)):
        yield f"a cwd outside {most.cwd}" if most.cwd else "a cwd, as it has none"
    if not _is_at_most(child.posture or "default", most.posture or "default"):
        yield f"the posture {child.posture!r}"
    if child.browser and not most.browser:
        yield "a browser"
    if not call.options.items() <= most.options.items():  # Any of them may widen its powers.
        yield "other options"
    if most.skills is not None and not set(call.skills or ()) <= set(most.skills):
        yield "further skills"
    if not set(child.may_start) <= set(most.may_start):
        yield "further presets to start"
    if child.trace != most.trace:
        yield "another choice of tracing"


def _is_at_most(posture: str, most: str) -> bool:
    if posture in POSTURES and most in POSTURES:
        return POSTURES[posture] <= POSTURES[most]
    return posture == most or most == "bypass"  # Nothing tells what a harness's own mode allows.


def _check_needs_no_harness(*layers: SpawnChoices | Basis) -> None:
    for key in _HARNESS_ONLY:
        if any(getattr(layer, key) for layer in layers):
            raise TrilogueError(Code.INVALID, f"Only a harness takes {key!r}, and none is named.")


def _powers(roles: tuple[str, ...], presets: tuple[str, ...]) -> str:
    if not roles:
        return ""
    others = f" Presets that you may start besides your own: {', '.join(presets)}."
    return f"Roles that you may start: {', '.join(roles)}.{others if presets else ''}"


def _first(*choices: T | None) -> T | None:
    return next((choice for choice in choices if choice is not None), None)
