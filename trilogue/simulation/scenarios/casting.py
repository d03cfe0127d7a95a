"""Fitting a scenario to a runtime: its route, its presets, and who speaks."""

from collections.abc import Sequence
from typing import Any

import attrs

from trilogue.domain.errors import blaming, misconfigured, suggest
from trilogue.domain.history_lines import line_of
from trilogue.domain.messages import Message, Sender
from trilogue.domain.operations import Operations
from trilogue.domain.routes import ALL, Route, RouteRecord

from .scenario import Earlier, Scenario, WantedRoute

_SOMEONE = "customer"
_GRACE = 60.0


@attrs.frozen
class Cast:
    scenario: Scenario
    route: RouteRecord
    conversation: str
    members: dict[str, str]

    def start_arguments(self, now: float) -> dict[str, Any]:
        """For `simulation_start`. Its time limit ends the rehearsal of a runner that has died."""
        scenario = self.scenario
        arguments: dict[str, Any] = {
            "route_id": self.route.id,
            "conversation": self.conversation,
            "members": self.members,
            "history": scenario.history_lines or self._history(now) or None,
            "history_file": (scenario.history_file or scenario.path).name,
            "message_limit": sum(len(s.customer + s.operator) for s in scenario.steps) or 1,
            "time_limit": scenario.time_limit + _GRACE,
        }
        if played := scenario.customer:
            arguments |= {"user_preset": played.preset, "message_limit": played.max_messages}
            arguments |= {"persona": played.persona, "goal": played.goal}
        return arguments

    def _history(self, now: float) -> str:
        lines, history = [], self.scenario.history
        for number, earlier in enumerate(history):
            text, at = (
                earlier.customer or earlier.agent or earlier.operator,
                now - len(history) + number,
            )
            sender = self._sender(earlier)
            lines.append(
                line_of(Message(0, f"earlier-{number}", sender, str(text), at, at, "imported"))
            )
        return "\n".join(lines)

    def _sender(self, earlier: Earlier) -> Sender:
        if not earlier.customer:
            return Sender("ai" if earlier.agent else "human-console")
        member = earlier.from_ or next(iter(self.members))
        return Sender("external", member, self.members.get(member, member))


async def cast_all(runtime: Operations, scenarios: Sequence[Scenario]) -> list[Cast]:
    """Raises for a route or a preset that the runtime lacks, before any scenario has run."""
    routes = (await runtime.route_list()).items
    presets = [preset.name for preset in (await runtime.preset_list()).items]
    saved = [preset.id for preset in (await runtime.preset_list_saved()).items]
    casts = []
    for scenario in scenarios:
        with blaming(str(scenario.path)):
            if scenario.customer:
                _check_preset("[customer]", scenario.customer.preset, presets + saved)
            if any(expect.judge for expect in scenario.expectations):
                _check_preset("judge_preset", scenario.settings.judge_preset, presets)
            with blaming("[route]"):
                route = _route(scenario.route, routes)
            casts.append(_cast(scenario, route))
    return casts


def _check_preset(place: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        raise misconfigured(f"{place}: There is no preset {name!r}. {suggest(name, known)}")


def _route(wanted: WantedRoute, routes: Sequence[RouteRecord]) -> RouteRecord:
    accounts = {route.account for route in routes}
    if not accounts:
        raise misconfigured(
            "There are no routes to rehearse. Add one under [[routes]] in the config."
        )
    if wanted.account is None and len(accounts) > 1:
        raise misconfigured(f"Say which 'account' to rehearse. {suggest('', accounts)}")
    if (account := wanted.account or min(accounts)) not in accounts:
        raise misconfigured(f"No route has the account {account!r}. {suggest(account, accounts)}")
    own = [route for route in routes if route.account == account]
    targets = {route.target: route for route in own if route.kind == wanted.kind}
    if not targets:
        raise misconfigured(
            f"{account!r} has no {wanted.kind} route. Did you mean kind = {own[0].kind!r}?"
        )
    target = wanted.target or (min(targets) if len(targets) == 1 else ALL)
    if target not in targets:
        problem = f"No {wanted.kind} route of {account!r} has the target {target!r}."
        raise misconfigured(f"{problem} {suggest(target, targets)}")
    return targets[target]


def _cast(scenario: Scenario, route: RouteRecord) -> Cast:
    """Unless the scenario says who speaks, it is someone whom the route answers."""
    conversation = scenario.settings.conversation
    if route.target != ALL:
        if conversation not in (None, route.target):
            raise misconfigured(
                f"conversation: The route has only one. Did you mean {route.target!r}?"
            )
        conversation = route.target
    usual = usual_member(route, conversation)
    named = {step.from_: step.from_ for step in scenario.steps if step.from_}
    is_anonymous = not named or any(step.customer and not step.from_ for step in scenario.steps)
    members = scenario.members or ({usual: ""} if is_anonymous else {}) | named
    conversation = conversation or (next(iter(members)) if route.kind == "direct" else "group")
    return Cast(scenario, route, conversation, members)


def usual_member(route: Route, conversation: str | None) -> str:
    """Someone whom the route answers."""
    allowed = (each for each in route.peer_ids or route.allow_from or () if each != "*")
    return next(allowed, conversation if route.kind == "direct" else None) or _SOMEONE
