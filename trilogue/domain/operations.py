"""Every operation, defined once. Python, HTTP, OpenAPI and the CLI derive from this table."""

from typing import Any

from . import views
from .access import EVERYONE, INSPECTORS, MESSENGERS, STAFF, Caller
from .accounts import AccountRecord
from .calls import OPERATIONS, Operation
from .discovery import Candidate, Conversation, Login
from .endpoints import EndpointRecord, NewEndpoint
from .errors import Code, TrilogueError, suggest
from .messages import Message
from .outbox import Delivery
from .requests import accounts, administration, conversations, discovery, endpoints, replies, routes
from .requests.imports import ImportOperations
from .requests.judging import JudgingOperations
from .requests.mail import MailOperations
from .requests.permissions import PermissionOperations
from .requests.sessions import SessionOperations
from .requests.simulations import SimulationOperations
from .requests.spawning import SpawningOperations
from .requests.transmitter import TransmitterOperations
from .routes import RouteRecord
from .views import Done, Listing

__all__ = ["OPERATIONS", "Operation", "Operations", "operation_named"]


def operation_named(name: str) -> Operation[..., Any]:
    if name not in OPERATIONS:
        problem = f"There is no operation {name[:100]!r}. {suggest(name, OPERATIONS)}"
        raise TrilogueError(Code.OPERATION_NOT_FOUND, problem)
    return OPERATIONS[name]


class Operations(
    SessionOperations,
    SpawningOperations,
    MailOperations,
    TransmitterOperations,
    ImportOperations,
    PermissionOperations,
    SimulationOperations,
    JudgingOperations,
):
    account_list = Operation(accounts.AccountList, Listing[views.AccountStatus], EVERYONE)
    account_preview = Operation(accounts.AccountPreview, views.AccountSetup)
    account_confirm = Operation(accounts.AccountConfirm, AccountRecord)
    account_cancel = Operation(accounts.AccountCancel, Done)
    account_set = Operation(accounts.AccountSet, AccountRecord)
    account_refresh = Operation(accounts.AccountRefresh, views.AccountStatus)
    account_reauthorize = Operation(accounts.AccountReauthorize, AccountRecord)
    account_delete = Operation(accounts.AccountDelete, Done)
    platform_list = Operation(accounts.PlatformList, Listing[views.Platform], INSPECTORS)
    account_candidates = Operation(discovery.AccountCandidates, Listing[Candidate])
    login_start = Operation(discovery.LoginStart, Login)
    login_status = Operation(discovery.LoginStatus, Login)
    login_cancel = Operation(discovery.LoginCancel, Login)
    conversation_list = Operation(discovery.ConversationList, Listing[Conversation])
    conversation_get = Operation(discovery.ConversationGet, Conversation)

    inbound_endpoint_create = Operation(endpoints.InboundEndpointCreate, NewEndpoint)
    inbound_endpoint_list = Operation(
        endpoints.InboundEndpointList, Listing[EndpointRecord], INSPECTORS
    )
    inbound_endpoint_delete = Operation(endpoints.InboundEndpointDelete, views.Deleted)

    route_list = Operation(routes.RouteList, Listing[RouteRecord], INSPECTORS)
    route_create = Operation(routes.RouteCreate, RouteRecord)
    route_save = Operation(routes.RouteSave, RouteRecord)
    route_rebind = Operation(routes.RouteRebind, RouteRecord)
    route_delete = Operation(routes.RouteDelete, Done)
    workspace_list = Operation(routes.WorkspaceList, Listing[views.WorkspaceRecord], INSPECTORS)
    workspace_save = Operation(routes.WorkspaceSave, views.WorkspaceRecord)
    workspace_delete = Operation(routes.WorkspaceDelete, Done)
    preset_list = Operation(routes.PresetList, Listing[views.PresetSummary], INSPECTORS)

    customer_list = Operation(conversations.CustomerList, Listing[views.Customer], EVERYONE)
    customer_get = Operation(conversations.CustomerGet, views.Customer, EVERYONE)
    customer_read = Operation(conversations.CustomerRead, views.Customer, EVERYONE)
    customer_rebuild = Operation(conversations.CustomerRebuild, Done)
    history_list = Operation(conversations.HistoryList, Listing[Message], EVERYONE)
    history_import = Operation(conversations.HistoryImport, views.Imported)
    history_export = Operation(conversations.HistoryExport, Listing[str], EVERYONE)
    media_get = Operation(conversations.MediaGet, views.FileContent, EVERYONE)
    handling_set = Operation(conversations.HandlingSet, views.Handling, STAFF)
    handling_resolve = Operation(conversations.HandlingResolve, views.Handling, STAFF)
    generation_list = Operation(
        conversations.GenerationList, Listing[views.SessionStatus], EVERYONE
    )
    session_prompt = Operation(conversations.SessionPrompt, Done, STAFF)
    session_log = Operation(conversations.SessionLog, Listing[views.LogEntry], EVERYONE)

    outbox_list = Operation(replies.OutboxList, Listing[Delivery], EVERYONE)
    manual_send = Operation(replies.ManualSend, Delivery, STAFF)
    manual_query = Operation(replies.ManualQuery, Delivery, EVERYONE)
    manual_confirm = Operation(replies.ManualConfirm, Delivery, STAFF)
    manual_retry = Operation(replies.ManualRetry, Delivery, STAFF)
    reply_settle = Operation(replies.ReplySettle, Delivery, STAFF)
    reply_approve = Operation(replies.ReplyApprove, Delivery, STAFF)
    reply_reject = Operation(replies.ReplyReject, Delivery, STAFF)

    token_create = Operation(administration.TokenCreate, views.NewToken)
    token_list = Operation(administration.TokenList, Listing[views.Token])
    token_revoke = Operation(administration.TokenRevoke, Done)
    caller_get = Operation(administration.CallerGet, Caller, EVERYONE | MESSENGERS)
    runtime_status = Operation(administration.RuntimeStatus, views.RuntimeReport, INSPECTORS)
    traffic_get = Operation(administration.TrafficGet, views.Traffic, EVERYONE)
    receipt_get = Operation(administration.ReceiptGet, views.Receipt, EVERYONE)
