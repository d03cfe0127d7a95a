"""One business number's link to the Cloud API."""

import re
import time
from collections.abc import Sequence
from typing import Any

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.files import Album, Attachment, File
from trilogue.domain.messages import Media
from trilogue.domain.sends import Outcome, Outgoing, Refused, Retry
from trilogue.domain.splitting import utf16_length
from trilogue.transports import markup
from trilogue.transports.capabilities import Traits
from trilogue.transports.http import HttpClient, Response, bearer
from trilogue.transports.polling import stand_watch
from trilogue.transports.protocol import Authorize, Inbox, TooLarge, TransportError, Unauthorized
from trilogue.transports.webhook import Address, Hook

from . import outgoing
from .answers import outcome_of, result_of, upload_of
from .dialect import WhatsAppDialect
from .options import WhatsAppOptions

_MEDIA_HOSTS = ("fbsbx.com", "fbcdn.net", "whatsapp.net")
_TYPING_PERIOD = 20  # WhatsApp shows it for 25 s.
_UPLOAD_TIME = 120


class WhatsAppTransport:
    platform = "whatsapp"
    options = WhatsAppOptions
    dialect = WhatsAppDialect()

    def connect(self, options: WhatsAppOptions) -> "WhatsAppConnection":
        return WhatsAppConnection(options)

    def address(self, source: str, contact: str) -> Address:
        """The contact is the chat. A number may be written as people write it."""
        chat = contact or source
        return Address(_digits(chat) if re.fullmatch(r"\+?[0-9][0-9 ()-]*", chat) else chat)


class WhatsAppConnection:
    def __init__(self, options: WhatsAppOptions) -> None:
        self.traits = Traits(
            send_slots=16,
            reply_window=outgoing.WINDOW,
            typing_period=_TYPING_PERIOD,
            hook=Hook(options.app_secret, options.verify_token),
        )
        self._options = options
        self._number = options.phone_number_id
        self._credentials = bearer(options.token)
        self._http = HttpClient()

    async def identify(self) -> Identity:
        unseen = Unauthorized("The access token sees no number with this phone_number_id", "failed")
        number = result_of(await self._call("GET", self._number), unseen)
        if not number["id"].id:
            raise TransportError("The server at base_url does not answer like the Graph API")
        # The business account's id and the app's, which are easily mistaken for it, answer too.
        if number["id"].id != self._number or not (shown := number["display_phone_number"].id):
            raise unseen
        return Identity(
            self._number, number["verified_name"].text or shown, handles=(_digits(shown),)
        )

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        await stand_watch(inbox, self.identify)

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return markup.split_rendered(
            text,
            markdown,
            outgoing.MAX_TEXT,
            lambda part: utf16_length(outgoing.render(part, markdown)),
        )

    def group(self, attachments: Sequence[Attachment]) -> Sequence[Album]:
        for attachment in attachments:
            outgoing.check_file(attachment)
        return [(attachment,) for attachment in attachments]

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        content = await self._prepare(message)
        if isinstance(content, Retry | Refused):
            return content
        return outcome_of(await self._post(outgoing.envelope(message) | content, authorize))

    async def show_typing(self, conversation: str, thread: str, answering: str) -> None:
        """WhatsApp has no way to do this without marking the message as read."""
        receipt = {"messaging_product": "whatsapp", "status": "read", "message_id": answering}
        await self._post(receipt | {"typing_indicator": {"type": "text"}})

    async def fetch(self, media: Media, limit: int) -> bytes:
        gone = TransportError("WhatsApp no longer has the file")
        if not re.fullmatch(r"[\w-]+", media.reference, re.ASCII):
            raise gone
        found = result_of(await self._call("GET", media.reference), gone)
        if (found["file_size"].number or 0) > limit:
            raise TooLarge(f"The file is larger than {limit} bytes")
        hosts = (*_MEDIA_HOSTS, self._options.base_url)
        response = await self._http.download(
            found["url"].text, hosts=hosts, limit=limit, headers=self._credentials
        )
        return response.body

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _prepare(self, message: Outgoing) -> outgoing.Content | Retry | Refused:
        if not outgoing.is_window_open(message, time.time()):
            return outgoing.template_content(message, self._options)
        if not message.files:
            return outgoing.text_content(message)
        [file] = message.files
        uploaded = await self._upload(file)
        return outgoing.file_content(file, uploaded) if isinstance(uploaded, str) else uploaded

    async def _upload(self, file: File) -> str | Retry | Refused:
        response = await self._call(
            "POST",
            f"{self._number}/media",
            form={"messaging_product": "whatsapp", "type": file.mime},
            files={"file": (file.name, file.data, file.mime)},
            timeout=_UPLOAD_TIME,
        )
        return upload_of(response)

    async def _post(self, body: dict[str, Any], authorize: Authorize | None = None) -> Response:
        return await self._call("POST", f"{self._number}/messages", json=body, authorize=authorize)

    async def _call(self, method: str, path: str, **request: Any) -> Response:
        url = f"{self._options.base_url}/{self._options.api_version}/{path}"
        return await self._http.request(method, url, headers=self._credentials, **request)


def _digits(number: str) -> str:
    return re.sub(r"[^0-9]", "", number)
