"""One robot's link to DingTalk."""

from collections.abc import Sequence

import attrs

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.files import Album, Attachment
from trilogue.domain.messages import Media
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Outgoing, Refused
from trilogue.transports.capabilities import Traits
from trilogue.transports.http import http_url
from trilogue.transports.protocol import Authorize, Inbox, Unauthorized

from . import templates
from .answers import outcome_of
from .api import Api
from .callbacks import NOT_STAFF
from .stream import follow_stream

_NO_RECIPIENT = "DINGTALK_DIRECT_RECIPIENT_UNAVAILABLE"
_NO_STAFF_ID = (
    f"{_NO_RECIPIENT}: DingTalk gave no staff id for this person. "
    "They are outside the organisation, or the robot is not published"
)


@attrs.frozen(kw_only=True)
class DingTalkRobotOptions:
    client_id: str
    client_secret: Secret
    robot_code: str = ""
    """Needed only where it is not the client id."""
    base_url: str = attrs.field(default="https://api.dingtalk.com", converter=http_url)


class DingTalkRobotTransport:
    platform = "dingtalk-robot"
    options = DingTalkRobotOptions

    def connect(self, options: DingTalkRobotOptions) -> "DingTalkRobotConnection":
        return DingTalkRobotConnection(options)


class DingTalkRobotConnection:
    """It has no `look_up`: a receipt needs the key that only a successful send returns."""

    traits = Traits(send_slots=16, recipient_error=_NO_RECIPIENT)

    def __init__(self, options: DingTalkRobotOptions) -> None:
        self._client_id = options.client_id
        self._robot_code = options.robot_code or options.client_id
        self._api = Api(options.base_url, options.client_id, options.client_secret)

    async def identify(self) -> Identity:
        # DingTalk has no call that names the caller, but grants a token to the right pair only.
        await self._api.token(renew=True)
        return Identity(self._client_id)

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        await follow_stream(self._api, inbox)

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return templates.split(text, markdown)

    def group(self, attachments: Sequence[Attachment]) -> Sequence[Album]:
        return templates.group(attachments)

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        try:
            return await self._send(message, authorize)
        except Unauthorized as error:  # Only getting a token raises it, so nothing has left.
            return Refused(str(error))

    async def _send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        body: dict[str, object] = {"robotCode": self._robot_code}
        if message.kind == "group":
            path, body["openConversationId"] = "robot/groupMessages/send", message.conversation
        elif message.recipient and not message.recipient.startswith(NOT_STAFF):
            path, body["userIds"] = "robot/oToMessages/batchSend", [message.recipient]
        else:
            return Refused(_NO_STAFF_ID)
        if message.files:
            [file] = message.files
            if not isinstance(media_id := await self._api.upload(file), str):
                return media_id
            template = templates.of_file(file, media_id)
        else:
            template = templates.of_text(message.text, message.markdown)
        body |= {"msgKey": template.key, "msgParam": template.param}
        return outcome_of(await self._api.post(path, body, authorize))

    async def fetch(self, media: Media, limit: int) -> bytes:
        return await self._api.download(self._robot_code, media.reference, limit)

    async def aclose(self) -> None:
        await self._api.aclose()
