"""AI agents on chat accounts, with a person able to step in at any moment.

The public names load when first used, so that the command line and the wire types start quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .actors.holds import Holds as Holds
    from .actors.policies import Policy as Policy
    from .actors.runtime import Runtime as Runtime
    from .agents.acp.harness import Harness as Harness
    from .agents.model import Model as Model
    from .agents.model import ModelError as ModelError
    from .agents.model import ModelRequest as ModelRequest
    from .agents.preset import Preset as Preset
    from .agents.tools import ToolContext as ToolContext
    from .agents.tools import ToolError as ToolError
    from .agents.tools.http import HttpTool as HttpTool
    from .agents.turn import Turn as Turn
    from .api.http import asgi_app as asgi_app
    from .api.inbound import inbound_app as inbound_app
    from .domain.access import Caller as Caller
    from .domain.accounts import Account as Account
    from .domain.endpoints import Endpoint as Endpoint
    from .domain.entries import AssistantMessage as AssistantMessage
    from .domain.entries import ToolCall as ToolCall
    from .domain.errors import RuntimeFailed as RuntimeFailed
    from .domain.errors import TrilogueError as TrilogueError
    from .domain.events import Subscription as Subscription
    from .domain.files import Upload as Upload
    from .domain.imports import McpServer as McpServer
    from .domain.messages import Chat as Chat
    from .domain.messages import Message as Message
    from .domain.roles import SessionRole as SessionRole
    from .domain.routes import Route as Route
    from .domain.settings import Limits as Limits
    from .domain.settings import Notify as Notify
    from .domain.settings import Workspace as Workspace
    from .domain.spawning import SessionSettings as SessionSettings
    from .domain.tracing import Tracing as Tracing
    from .simulation.opening import open_runtime as open_runtime

_HOMES = {
    "actors.holds": ["Holds"],
    "actors.policies": ["Policy"],
    "actors.runtime": ["Runtime"],
    "agents.acp.harness": ["Harness"],
    "agents.tools.http": ["HttpTool"],
    "agents.model": ["Model", "ModelError", "ModelRequest"],
    "agents.preset": ["Preset"],
    "agents.tools": ["ToolContext", "ToolError"],
    "agents.turn": ["Turn"],
    "api.http": ["asgi_app"],
    "api.inbound": ["inbound_app"],
    "domain.access": ["Caller"],
    "domain.accounts": ["Account"],
    "domain.endpoints": ["Endpoint"],
    "domain.entries": ["AssistantMessage", "ToolCall"],
    "domain.errors": ["RuntimeFailed", "TrilogueError"],
    "domain.events": ["Subscription"],
    "domain.files": ["Upload"],
    "domain.imports": ["McpServer"],
    "domain.messages": ["Chat", "Message"],
    "domain.roles": ["SessionRole"],
    "domain.routes": ["Route"],
    "domain.spawning": ["SessionSettings"],
    "domain.tracing": ["Tracing"],
    "domain.settings": ["Limits", "Notify", "Workspace"],
    "simulation.opening": ["open_runtime"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

if not TYPE_CHECKING:  # A type checker would take every misspelt name for a lazy one.
    __all__ = sorted(_HOME_OF)

    def __getattr__(name: str) -> Any:
        if name not in _HOME_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOME_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
