"""Requests about simulations: an operator's, and then the simulated user's own."""

from typing import Annotated

import attrs
import msgspec

from ..access import INSPECTORS, NOBODY
from ..calls import Calls, Operation
from ..messages import Kind
from ..routes import Name
from ..shapes import duration
from ..simulations import (
    MESSAGE_LIMIT,
    TIME_LIMIT,
    Injection,
    Lull,
    Simulation,
    SimulationRole,
    SimulationTarget,
)
from ..views import Done, Listing
from .common import Change, OptionalText, Paged, Search, Text
from .conversations import MAX_IMPORT

_AT_MOST_100 = msgspec.Meta(min_length=1, max_length=100)
_Wait = Annotated[float, msgspec.Meta(ge=0, le=3600)]


@attrs.frozen(kw_only=True, slots=False)
class Limited:
    message_limit: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = MESSAGE_LIMIT
    """How many messages may be injected. One more stops the simulation."""
    time_limit: float = attrs.field(default=TIME_LIMIT, converter=duration)
    """It is stopped this long after its start."""


@attrs.frozen(kw_only=True)
class SimulationTargetSave(Limited, Change):
    """Let a workspace's free sessions rehearse a route."""

    workspace: Name
    route_id: Name
    revision: int | None = None
    """Of the target that this replaces."""


@attrs.frozen(kw_only=True)
class SimulationTargetDelete(Change):
    """Remove a workspace's target. Simulations that have started go on."""

    workspace: Name
    revision: int


@attrs.frozen(kw_only=True)
class SimulationTargetList:
    """List the workspaces' targets."""


@attrs.frozen(kw_only=True)
class SimulationStart(Limited, Change):
    """Rehearse a route: the one with `route_id`, or the one that `account` has for `kind`."""

    route_id: Name | None = None
    account: Name | None = None
    kind: Kind = "direct"
    conversation: Name | None = None
    """Needed if the route covers all conversations."""
    members: Annotated[dict[Name, Search], _AT_MOST_100] | None = None
    """Who may speak: each id with its name. By default, a direct chat's one counterpart."""
    history: Annotated[str, msgspec.Meta(max_length=MAX_IMPORT)] | None = attrs.field(
        default=None, repr=False
    )
    """Earlier messages as JSON Lines, which the agent can look up."""
    history_file: Annotated[str, msgspec.Meta(max_length=4096)] = ""
    """Where they came from. Only the base name is kept."""
    user_preset: Name | None = None
    """The preset that plays the members. Without one you do, with `simulation_send`."""
    user_workspace: Name | None = None
    persona: OptionalText = ""
    goal: OptionalText = ""


@attrs.frozen(kw_only=True, slots=False)
class OneSimulation:
    id: Name


@attrs.frozen(kw_only=True)
class SimulationSend(OneSimulation, Change):
    """Say something in a simulation, as a member or as the account's operator."""

    text: Text
    member: Name | None = None
    """By default, the first."""
    mention: bool = False
    as_operator: bool = False


@attrs.frozen(kw_only=True)
class SimulationWait(OneSimulation):
    """Wait until neither session of a simulation has a turn running or due."""

    timeout: _Wait = 25
    """In seconds."""
    after: Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None = None
    """Also give the messages that follow this `seq`."""


@attrs.frozen(kw_only=True)
class SimulationStop(OneSimulation, Change):
    """Begin to stop a simulation, and return at once."""

    reason: Search = ""


@attrs.frozen(kw_only=True)
class SimulationWaitStopped(OneSimulation):
    """Wait until a simulation has stopped. If the time runs out, its state says so."""

    timeout: _Wait = 25
    """In seconds."""


@attrs.frozen(kw_only=True)
class SimulationGet(OneSimulation):
    """Show one simulation."""


@attrs.frozen(kw_only=True)
class SimulationList(Paged):
    """List the latest simulations, oldest first."""

    active: bool = False
    """Leave out those that have stopped or failed."""


@attrs.frozen(kw_only=True)
class SimulationLookup:
    """Show a session's role and peer in its latest simulation."""

    session: Name


@attrs.frozen(kw_only=True)
class SimCreate(Change):
    """Start a simulated chat with the agent under test. Its replies come to you as messages."""

    conversationId: Name | None = None
    """Make one up if the route covers all conversations."""
    speakingMemberIds: Annotated[tuple[Name, ...], _AT_MOST_100] | None = None
    """Whom you will speak as. A direct chat's default is its id."""


@attrs.frozen(kw_only=True)
class SimSendAsMember(Change):
    """Write in the simulated chat as a member. Then end your turn, to get the reply."""

    text: Text
    actorId: Name | None = None
    """By default, the first member."""
    mention: bool = False
    """Address the account, in a group."""


@attrs.frozen(kw_only=True)
class SimSendAsManagedHuman(Change):
    """Write in the simulated chat as the account's owner, stepping in."""

    text: Text


@attrs.frozen(kw_only=True)
class SimStop(Change):
    """End the simulated chat."""

    reason: Search = ""


class SimulationOperations(Calls):
    simulation_target_save = Operation(SimulationTargetSave, SimulationTarget)
    simulation_target_delete = Operation(SimulationTargetDelete, Done)
    simulation_target_list = Operation(SimulationTargetList, Listing[SimulationTarget], INSPECTORS)
    simulation_start = Operation(SimulationStart, Simulation)
    simulation_send = Operation(SimulationSend, Injection)
    simulation_wait = Operation(SimulationWait, Lull, INSPECTORS)
    simulation_stop = Operation(SimulationStop, Simulation)
    simulation_wait_stopped = Operation(SimulationWaitStopped, Simulation, INSPECTORS)
    simulation_get = Operation(SimulationGet, Simulation, INSPECTORS)
    simulation_list = Operation(SimulationList, Listing[Simulation], INSPECTORS)
    simulation_lookup = Operation(SimulationLookup, SimulationRole, INSPECTORS)

    im_sim_create = Operation(SimCreate, Simulation, NOBODY, sessions="simulate")
    im_sim_send_as_member = Operation(SimSendAsMember, Injection, NOBODY, sessions="simulating")
    im_sim_send_as_managed_human = Operation(
        SimSendAsManagedHuman, Injection, NOBODY, sessions="simulating"
    )
    im_sim_stop = Operation(SimStop, Simulation, NOBODY, sessions="simulating")
