"""Every operation, defined once. Python, HTTP, OpenAPI and the CLI derive from this table."""

from .calls import OPERATIONS, Operation
from .requests.accounts import AccountOperations
from .requests.administration import AdministrationOperations
from .requests.conversations import ConversationOperations
from .requests.discovery import DiscoveryOperations
from .requests.endpoints import EndpointOperations
from .requests.imports import ImportOperations
from .requests.judging import JudgingOperations
from .requests.mail import MailOperations
from .requests.permissions import PermissionOperations
from .requests.replies import ReplyOperations
from .requests.routes import RouteOperations
from .requests.sessions import SessionOperations
from .requests.simulations import SimulationOperations
from .requests.spawning import SpawningOperations
from .requests.transmitter import TransmitterOperations
from .subjects import operation_named

__all__ = ["OPERATIONS", "Operation", "Operations", "operation_named"]


class Operations(
    AccountOperations,
    DiscoveryOperations,
    EndpointOperations,
    RouteOperations,
    ConversationOperations,
    ReplyOperations,
    AdministrationOperations,
    SessionOperations,
    SpawningOperations,
    MailOperations,
    TransmitterOperations,
    ImportOperations,
    PermissionOperations,
    SimulationOperations,
    JudgingOperations,
):
    pass
