"""Requests about the outbox."""

import attrs

from ..access import EVERYONE, STAFF
from ..calls import Calls, Operation
from ..files import Upload
from ..outbox import Delivery
from ..routes import Name
from ..views import Listing
from .common import Change, InScope, OptionalText, Paged, Text, Thread


@attrs.frozen(kw_only=True)
class OutboxList(InScope, Paged):
    """List a conversation's latest replies, in the order written, with the state of each."""


@attrs.frozen(kw_only=True)
class ManualSend:
    """Send the operator's own text. Repeating the call reports on it, and never sends again."""

    account: Name | None = None
    conversation: Name | None = None
    thread: Thread = ""
    session: Name | None = None
    """Names the conversation in place of `account` and `conversation`."""
    text: OptionalText = ""
    attachments: tuple[Upload, ...] = ()
    """Files to send after the text."""
    request_id: Name | None = None
    take_over: bool = False
    """Also pause the agent until it is resumed."""


@attrs.frozen(kw_only=True, slots=False)
class OneReply(InScope):
    request_id: Name


@attrs.frozen(kw_only=True)
class ManualQuery(OneReply):
    """Show a reply as the store has it. The platform is not asked."""


@attrs.frozen(kw_only=True)
class ManualConfirm(OneReply):
    """Ask the platform, where it can tell, whether a reply in doubt arrived. Nothing is sent."""


@attrs.frozen(kw_only=True)
class ManualRetry(OneReply):
    """Send a reply in doubt again under a new request id, at the risk of a second copy."""

    retry_of: Name


@attrs.frozen(kw_only=True)
class ReplySettle(OneReply, Change):
    """Say whether a reply in doubt arrived, having looked. Nothing is sent."""

    arrived: bool


@attrs.frozen(kw_only=True)
class ReplyApprove(OneReply, Change):
    """Let a reply that awaits approval leave: as written, or with the given text."""

    text: Text | None = None


@attrs.frozen(kw_only=True)
class ReplyReject(OneReply, Change):
    """Discard a reply that awaits approval."""


class ReplyOperations(Calls):
    outbox_list = Operation(OutboxList, Listing[Delivery], EVERYONE)
    manual_send = Operation(ManualSend, Delivery, STAFF)
    manual_query = Operation(ManualQuery, Delivery, EVERYONE)
    manual_confirm = Operation(ManualConfirm, Delivery, STAFF)
    manual_retry = Operation(ManualRetry, Delivery, STAFF)
    reply_settle = Operation(ReplySettle, Delivery, STAFF)
    reply_approve = Operation(ReplyApprove, Delivery, STAFF)
    reply_reject = Operation(ReplyReject, Delivery, STAFF)
