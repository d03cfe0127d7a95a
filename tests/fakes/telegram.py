"""A Bot API for one bot, as an ASGI app. It enforces the limits that Telegram documents.

api = FakeTelegram()
async with serve(api) as url:
    ...  # base_url = url, token = api.token
    api.say(ANN, "Hello")
"""

import functools
import itertools
import math
import re
import time
from collections import defaultdict

import httpx
import trio
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.fakes import telegram_rules as rules
from tests.fakes.telegram_rules import Refusal, Upload, require

BOT = {"id": 7000000001, "is_bot": True, "first_name": "Shop", "username": "shop_bot"}
ANN = {"id": 101, "is_bot": False, "first_name": "Ann"}
GROUP = {"id": -1001234567890, "type": "supergroup", "title": "Neighbours"}

_FILE_KINDS = ("photo", "document", "video", "audio")
_NO_GIFTS = dict.fromkeys(
    ("unlimited_gifts", "limited_gifts", "unique_gifts", "premium_subscription"), False
) | {"gifts_from_channels": False}


class FakeTelegram:
    def __init__(self):
        self.token = f"{BOT['id']}:fake-token-for-tests"
        self.webhook = None
        self.webhook_secret = ""
        self.webhook_error = {}  # As `getWebhookInfo` gives it. It outlasts the trouble.
        self.files = {}  # Each `Upload`, in either direction, by its file id.
        self.blocked = set()
        self.holds_polls = True
        self.calls = []  # Each authorized call, as (method, arguments).
        self.sent = []  # Each message that the bot sent.
        self.unconfirmed = []
        self.update_ids = itertools.count(1)
        self.overrides = defaultdict(list)  # Responses to give a method's next calls.
        self._chats = {}
        self._successors = {}
        self._message_ids = defaultdict(lambda: itertools.count(1))
        self._sent_at = defaultdict(list)
        self._poller = None
        self._changed = trio.Event()
        self._methods = {
            "getMe": self._me,
            "getUpdates": self._updates,
            "getChat": self._get_chat,
            "getFile": self._get_file,
            "getWebhookInfo": self._webhook_info,
            "setWebhook": self._set_webhook,
            "deleteWebhook": self._set_webhook,
            "sendMessage": self._send,
            "sendMediaGroup": self._send_album,
            "sendChatAction": self._send_action,
        } | {f"send{k.title()}": functools.partial(self._send_file, k) for k in _FILE_KINDS}
        routes = [
            Route("/bot{token}/{method}", self._handle, methods=["GET", "POST"]),
            Route("/file/bot{token}/files/{file_id}", self._download),
        ]
        self._app = Starlette(routes=routes)

    async def __call__(self, scope, receive, send):
        await self._app(scope, receive, send)

    def say(self, user, text, *, chat=None, **fields):
        """Write as `user`, by default in private. As on Telegram, an @name gets an entity."""
        return self._post(user, chat, _text(text) | fields)

    def share(self, user, kind, data, *, name="file", mime="", chat=None, **fields):
        """Send a file as `user`. An album is several of these with one `media_group_id`."""
        return self._post(user, chat, self._keep(kind, Upload(name, mime, data)) | fields)

    def upgrade(self, group, new_id):
        """Make a group a supergroup, and return that."""
        supergroup = group | {"id": new_id, "type": "supergroup"}
        self._successors[group["id"]] = new_id
        self._post(ANN, group, {"migrate_to_chat_id": new_id})
        self._post(ANN, supergroup, {"migrate_from_chat_id": group["id"]})
        return supergroup

    def push(self, **payload):
        self.unconfirmed.append({"update_id": next(self.update_ids), **payload})
        self._wake_pollers()

    async def deliver(self, app=None):
        """Push each waiting update once, to an ASGI app or over loopback. Gives the responses."""
        assert app or httpx.URL(self.webhook).host == "127.0.0.1"
        secret = self.webhook_secret
        headers = {"X-Telegram-Bot-Api-Secret-Token": secret} if secret else {}
        transport = httpx.ASGITransport(app) if app else None
        responses = []
        async with httpx.AsyncClient(transport=transport, trust_env=False, timeout=30) as client:
            for update in list(self.unconfirmed):
                response = await client.post(self.webhook, json=update, headers=headers)
                responses.append(response)
                if response.is_success:
                    self.unconfirmed.remove(update)
                else:
                    status = f"{response.status_code} {response.reason_phrase}"
                    self.fail_delivery(f"Wrong response from the webhook: {status}")
        return responses

    def fail_delivery(self, description, *, ago=0):
        date = int(time.time() - ago)
        self.webhook_error = {"last_error_date": date, "last_error_message": description}

    def texts(self, chat_id):
        return [m["text"] for m in self.sent if m["chat"]["id"] == chat_id and "text" in m]

    def uploads(self, chat_id):
        """The kind, `Upload` and caption of each file that the bot sent."""
        return [
            (kind, self.files[file["file_id"]], message.get("caption", ""))
            for message in self.sent
            for kind in _FILE_KINDS
            if message["chat"]["id"] == chat_id and kind in message
            for file in (message[kind] if kind == "photo" else [message[kind]])
        ]

    def _post(self, user, chat, content):
        chat = chat or {"id": user["id"], "type": "private", "first_name": user["first_name"]}
        self._chats[str(chat["id"])] = chat
        message = self._message(chat, user) | content
        self.push(message=message)
        return message

    def _message(self, chat, user):
        message_id = next(self._message_ids[chat["id"]])
        return {"message_id": message_id, "from": user, "chat": chat, "date": int(time.time())}

    def _keep(self, kind, upload):
        file_id = f"file-{len(self.files)}"
        self.files[file_id] = upload
        file = {"file_id": file_id, "file_unique_id": file_id, "file_size": len(upload.data)}
        if kind in ("photo", "video"):
            file |= {"width": 1, "height": 1}
        if kind == "photo":
            return {kind: [file]}
        length = {} if kind == "document" else {"duration": 1}
        return {kind: file | length | {"file_name": upload.name, "mime_type": upload.mime}}

    def _wake_pollers(self):
        self._changed.set()
        self._changed = trio.Event()

    async def _handle(self, request):
        method = request.path_params["method"]
        try:
            if request.path_params["token"] != self.token:
                raise Refusal(401, "Unauthorized")
            arguments = await rules.read_arguments(request)
            self.calls.append((method, arguments))
            if self.overrides[method]:
                return self.overrides[method].pop(0)
            if method not in self._methods:
                raise Refusal(404, "Not Found")
            return JSONResponse({"ok": True, "result": await self._methods[method](**arguments)})
        except Refusal as refusal:
            return JSONResponse(refusal.body, refusal.status, refusal.headers)

    async def _download(self, request):
        upload = self.files.get(request.path_params["file_id"])
        is_found = upload and request.path_params["token"] == self.token
        return Response(upload.data) if is_found else Response(status_code=404)

    async def _me(self):
        return BOT

    async def _get_chat(self, chat_id):
        looks = {"accent_color_id": 0, "max_reaction_count": 11, "accepted_gift_types": _NO_GIFTS}
        return self._chat(chat_id) | looks

    async def _get_file(self, file_id):
        require(file_id in self.files, "invalid file_id")
        require(len(self.files[file_id].data) <= rules.MAX_DOWNLOAD, "file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"files/{file_id}"}

    async def _webhook_info(self):
        waiting = {"has_custom_certificate": False, "pending_update_count": len(self.unconfirmed)}
        return {"url": self.webhook or ""} | waiting | self.webhook_error

    async def _set_webhook(
        self, url="", secret_token="", allowed_updates=None, drop_pending_updates=False
    ):
        if url:
            rules.check_webhook(url, secret_token)
            self._wake_pollers()
        if drop_pending_updates in (True, "true"):
            self.unconfirmed = []
        if (url or None, secret_token) != (self.webhook, self.webhook_secret):
            self.webhook, self.webhook_secret, self.webhook_error = url or None, secret_token, {}
        return True

    async def _updates(self, offset=0, limit=100, timeout=0, allowed_updates=None):
        if self.webhook:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        self.unconfirmed = [u for u in self.unconfirmed if u["update_id"] >= int(offset)]
        self._poller = poller = object()
        self._wake_pollers()
        with trio.move_on_after(min(int(timeout), 50) if self.holds_polls else 0):
            while not self.unconfirmed and self._poller is poller and not self.webhook:
                await self._changed.wait()
        if self.webhook:
            raise Refusal(409, "Conflict: terminated by setWebhook request")
        if self._poller is not poller:
            raise Refusal(409, "Conflict: terminated by other getUpdates request")
        return self.unconfirmed[: max(1, min(int(limit), 100))]

    async def _send(self, chat_id, text="", entities=(), **placing):
        rules.check_text(text, entities)
        content = _text(text)
        if entities:
            content["entities"] = [*content.get("entities", ()), *entities[:100]]
        return self._publish(chat_id, [content], **placing)[0]

    async def _send_file(self, kind, chat_id, caption="", **rest):
        content = self._attach(kind, rest.pop(kind, None), caption, rest)
        return self._publish(chat_id, [content], **rest)[0]

    async def _send_album(self, chat_id, media, **rest):
        rules.check_album(media)
        album = {"media_group_id": f"album-{len(self.sent)}"}
        contents = [self._attach(i["type"], i["media"], i.get("caption", ""), rest) for i in media]
        return self._publish(chat_id, [content | album for content in contents], **rest)

    async def _send_action(self, chat_id, action, message_thread_id=None):
        self._chat(chat_id)
        require(action == "typing", "wrong parameter action in request")
        return True

    def _attach(self, kind, upload, caption, parts):
        if isinstance(upload, str):
            upload = parts.pop(upload.removeprefix("attach://"), None)
        rules.check_file(kind, upload, caption)
        return self._keep(kind, upload) | ({"caption": caption} if caption else {})

    def _publish(self, chat_id, contents, message_thread_id=None, reply_parameters=None):
        chat = self._chat(chat_id)
        self._limit_rate(chat)
        topic = {}
        if message_thread_id:
            topic = {"message_thread_id": int(message_thread_id), "is_topic_message": True}
        messages = [self._message(chat, BOT) | content | topic for content in contents]
        self.sent += messages
        return messages

    def _chat(self, chat_id):
        require(chat := self._chats.get(str(chat_id)), "chat not found")
        if chat["id"] in self.blocked:
            raise Refusal(403, "Forbidden: bot was blocked by the user")
        if successor := self._successors.get(chat["id"]):
            upgraded = "Bad Request: group chat was upgraded to a supergroup chat"
            raise Refusal(400, upgraded, migrate_to_chat_id=successor)
        return chat

    def _limit_rate(self, chat):
        """One message a second, with short bursts allowed, and 20 a minute in a group."""
        now, earlier = trio.current_time(), self._sent_at[chat["id"]]
        for count, period in [(5, 5)] if chat["type"] == "private" else [(5, 5), (20, 60)]:
            if len(earlier) >= count and (wait := earlier[-count] + period - now) > 0:
                raise Refusal(429, "Too Many Requests", retry_after=math.ceil(wait))
        earlier.append(now)


def _text(text):
    entities = [
        {"type": "mention", "offset": rules.units(text[: name.start()]), "length": len(name[0])}
        for name in re.finditer(r"(?<!\w)@\w{5,32}", text, re.ASCII)
    ]
    return {"text": text} | ({"entities": entities} if entities else {})
