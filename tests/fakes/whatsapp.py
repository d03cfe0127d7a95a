"""The Cloud API for one business number, as an ASGI app. It enforces the documented limits.

It pushes nothing itself: `say` and `take_statuses` make the bodies that Meta would push, and
`sign` their headers.
"""

import hashlib
import hmac
import itertools
import json
import re
import time

import trio
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

NUMBER_ID, NUMBER = "106540352242922", "15550100000"
ANN = {"profile": {"name": "Ann"}, "wa_id": "15550100101", "user_id": "US.1010101"}
HIDDEN = {"profile": {"username": "bo"}, "user_id": "US.2020202"}  # A username hides the number.

_TEMPLATES = {
    ("follow_up", "en_US"): "About your enquiry: {{1}} Reply to continue.",
    ("nachricht", "de"): "Zu Ihrer Anfrage: {{text}} Danke.",
}
_MEGABYTES = {"image": 5, "audio": 16, "video": 16}


class Refusal(Exception):
    def __init__(self, code, message="Refused", status=400):
        error = {"message": message, "type": "OAuthException", "code": code, "fbtrace_id": "A1"}
        self.response = JSONResponse({"error": error}, status)


def change(field="messages", number_id=NUMBER_ID, **value):
    metadata = {"display_phone_number": NUMBER, "phone_number_id": number_id}
    value = {"messaging_product": "whatsapp", "metadata": metadata, **value}
    return {"field": field, "value": value}


def batch(*changes):
    entries = [{"id": "1", "changes": [each]} for each in changes]
    return {"object": "whatsapp_business_account", "entry": entries}


def id_of(user):
    return user.get("wa_id") or user["user_id"]


class FakeWhatsApp:
    def __init__(self):
        self.token, self.app_secret = "fake-access-token", "fake-app-secret"
        self.posts = []  # The body of each authorized call to the send path.
        self.delivered = []  # Each post that arrived, with its `id` and what was `shown`.
        self.overrides = {"messages": [], "media": []}  # Responses for a path's next posts.
        self.media = {}
        self.media_host = None
        self._statuses = []
        self._heard_at = {}
        self._owed_until = {}
        self._ids = itertools.count(1001)
        self._app = Starlette(
            routes=[
                Route("/attachments/{id}", self._guarded(self._download)),
                Route("/v{version}/{id}", self._guarded(self._get)),
                Route(f"/v{{v}}/{NUMBER_ID}/messages", self._guarded(self._send), methods=["POST"]),
                Route(f"/v{{v}}/{NUMBER_ID}/media", self._guarded(self._upload), methods=["POST"]),
            ]
        )

    async def __call__(self, scope, receive, send):
        await self._app(scope, receive, send)

    def say(self, user, text=None, *, ago=0, **content):
        """Write as `user`, which opens their window. `content` is a type with its object."""
        self._heard_at[id_of(user)] = time.time() - ago
        sender = {"from": user["wa_id"]} if "wa_id" in user else {}
        message = self._message(text, content, ago) | sender | {"from_user_id": user["user_id"]}
        return batch(change(contacts=[user], messages=[message]))

    def share(self, user, name, data, mime="application/pdf"):
        self.media[media_id := str(next(self._ids))] = (data, mime)
        return self.say(user, document={"id": media_id, "filename": name, "mime_type": mime})

    def type_in_app(self, user, text):
        echo = self._message(text, {}, 0) | {"from": NUMBER, "to": user["wa_id"]}
        return batch(change("smb_message_echoes", contacts=[user], message_echoes=[echo]))

    def fail(self, sent, code):
        """Report later that a message which was accepted did not arrive."""
        self._report(sent, "failed", errors=[{"code": code, "title": "Meta's own words"}])

    def take_statuses(self):
        statuses, self._statuses = self._statuses, []
        named = {each.get("recipient_id") or each["recipient_user_id"] for each in statuses}
        contacts = [user for user in (ANN, HIDDEN) if id_of(user) in named]
        return batch(change(contacts=contacts, statuses=statuses))

    def sign(self, body):
        digest = hmac.new(self.app_secret.encode(), body, hashlib.sha256).hexdigest()
        return {"x-hub-signature-256": f"sha256={digest}"}

    @property
    def texts(self):
        return [sent["shown"] for sent in self.delivered if isinstance(sent["shown"], str)]

    @property
    def files(self):
        return [sent["shown"] for sent in self.delivered if isinstance(sent["shown"], bytes)]

    def _message(self, text, content, ago):
        content = content or {"text": {"body": text}}
        sent_at = str(int(time.time() - ago))
        head = {"id": f"wamid.{next(self._ids)}", "timestamp": sent_at, "type": next(iter(content))}
        return head | content

    def _report(self, sent, status, **fields):
        recipient = "recipient_id" if sent.get("to") else "recipient_user_id"
        fields[recipient] = sent.get("to") or sent["recipient"]
        if key := sent.get("biz_opaque_callback_data"):
            fields["biz_opaque_callback_data"] = key
        now = str(int(time.time()))
        self._statuses.append({"id": sent["id"], "status": status, "timestamp": now, **fields})

    def _guarded(self, handler):
        async def endpoint(request):
            await request.body()
            try:
                if request.headers.get("authorization") != f"Bearer {self.token}":
                    raise Refusal(190, "Error validating access token", 401)
                answer = await handler(request)
            except Refusal as refusal:
                return refusal.response
            return answer if isinstance(answer, Response) else JSONResponse(answer)

        return endpoint

    async def _get(self, request):
        wanted = request.path_params["id"]
        if wanted == NUMBER_ID:
            return {
                "id": wanted,
                "display_phone_number": "+1 555-010-0000",
                "verified_name": "Shop",
            }
        if wanted not in self.media:
            raise Refusal(100, "Unsupported get request")
        data, mime = self.media[wanted]
        url = f"{self.media_host or str(request.base_url).rstrip('/')}/attachments/{wanted}"
        digest = hashlib.sha256(data).hexdigest()
        return {
            "id": wanted,
            "url": url,
            "mime_type": mime,
            "sha256": digest,
            "file_size": len(data),
        }

    async def _download(self, request):
        data, mime = self.media[request.path_params["id"]]
        return Response(data, media_type=mime)

    async def _upload(self, request):
        if self.overrides["media"]:
            return self.overrides["media"].pop(0)
        async with request.form() as form:
            _require(form.get("messaging_product") == "whatsapp" and "file" in form)
            data, mime = await form["file"].read(), form["file"].content_type
        _require(len(data) <= _MEGABYTES.get(mime.partition("/")[0], 100) * 2**20)
        self.media[media_id := str(next(self._ids))] = (data, mime)
        return {"id": media_id}

    async def _send(self, request):
        self.posts.append(post := json.loads(await request.body()))
        _require(post.get("messaging_product") == "whatsapp")
        if post.get("status") == "read":
            _require(post["message_id"].startswith("wamid."))
            return {"success": True}
        if self.overrides["messages"]:
            return self.overrides["messages"].pop(0)
        user = post.get("to") or post.get("recipient") or ""
        if post.get("recipient_type") != "group":
            _require(re.fullmatch(r"\d+" if post.get("to") else r"[A-Z]{2}\.\d+", user), 131009)
        _require(len(post.get("biz_opaque_callback_data") or "") <= 512)
        sent = post | {"id": f"wamid.{next(self._ids)}", "shown": self._shown(post)}
        self._limit_rate(user)
        # A free-form message after the window is accepted, and fails later.
        if post["type"] == "template" or time.time() - self._heard_at.get(user, 0) < 24 * 3600:
            self.delivered.append(sent)
            self._report(sent, "sent")
        else:
            self.fail(sent, 131047)
        contact = {"input": user, "wa_id" if post.get("to") else "user_id": user}
        answer = {"contacts": [contact], "messages": [{"id": sent["id"]}]}
        return {"messaging_product": "whatsapp", **answer}

    def _shown(self, post):
        content = post[post["type"]]
        if post["type"] == "text":
            _require(content["body"].strip() and _units(content["body"]) <= 4096)
            return content["body"]
        if post["type"] == "template":
            return _filled(content)
        _require(content["id"] in self.media, 131009)
        _require(_units(content.get("caption") or "") <= (0 if post["type"] == "audio" else 1024))
        return self.media[content["id"]][0]

    def _limit_rate(self, user):
        """One message in six seconds to each person, of which 45 may be borrowed."""
        now = trio.current_time()
        owed_until = max(self._owed_until.get(user, now), now) + 6
        _require(owed_until - now <= 45 * 6, 131056)
        self._owed_until[user] = owed_until


def _filled(template):
    _require(body := _TEMPLATES.get((template["name"], template["language"]["code"])), 132001)
    [component] = template["components"]
    _require(component["type"].lower() == "body" and len(component["parameters"]) == 1, 132000)
    [parameter] = component["parameters"]
    _require((slot := f"{{{{{parameter.get('parameter_name', 1)}}}}}") in body, 132012)
    _require(not re.search(r"[\n\t]| {5}", parameter["text"]))
    _require(_units(filled := body.replace(slot, parameter["text"])) <= 1024, 132005)
    return filled


def _require(condition, code=100):
    if not condition:
        raise Refusal(code)


def _units(text):
    return len(text.encode("utf-16-le")) // 2
