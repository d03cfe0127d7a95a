"""A Telegram to poll, a service that pushes, a model, and the customers who write through them."""

import asyncio
import contextlib
import hmac
import itertools
import json
import random
import time
from collections import Counter, defaultdict, deque

from bench.outside import wire

from .ledger import PART, QUESTION, Chat, Ledger, Question, Reply

POLLED, PUSHED = "shop", "bridge"
SECRET = "for-these-tests-on-loopback"
_BOT = {"id": 1, "is_bot": True, "first_name": "Shop", "username": "shop_bot"}
_PAGE = 100


def chat_of(account, number):
    return Chat(account, f"sms:{number}" if account == PUSHED else str(1000 + number))


class Town:
    def __init__(self, seed=0, chatter=0):
        """The first `chatter` updates are each from a new group, which has no route."""
        self.chatter, self.past_the_chatter = chatter, asyncio.Event()
        self.ledger, self.chance = Ledger(), random.Random(seed)
        self.thinking = self.sending = lambda: 0.0
        """How long the model takes, and how long a platform takes to confirm a send."""
        self.model_slots = contextlib.nullcontext()
        self.long_share = 0.0
        self.push_answers = Counter()
        self.updates, self.pushes = deque(), asyncio.Queue()
        """What the daemon has yet to acknowledge."""
        self.own_pushes = {}
        """A queue for each chat that has connections of its own."""
        self._posted = asyncio.Event()
        self._heard = defaultdict(asyncio.Event)
        self._ids = itertools.count(10**9)

    def ask(self, chat):
        question = Question(len(self.ledger.questions), chat, time.monotonic())
        self.ledger.questions.append(question)
        if chat.account == PUSHED:
            self.own_pushes.get(chat, self.pushes).put_nowait(question)
        else:
            self.updates.append(question)
            self._posted.set()
        return question

    async def wait_for_answer(self, question, patience):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._heard[question.number].wait()
        return self._heard.pop(question.number).is_set()

    def write(self, questions=(), manual_in=None):
        parts = 3 if self.chance.random() < self.long_share else 1
        reply = Reply(len(self.ledger.replies), time.monotonic(), questions, parts, manual_in)
        self.ledger.replies.append(reply)
        return reply

    async def push(self, daemon, queue):
        """Be one connection of a platform, which repeats a push until it gets its 200."""
        with daemon.link("public_url") as link:
            while True:
                question = await queue.get()
                contact = question.chat.conversation.removeprefix("sms:")
                fields = {"source": "sms", "from": contact, "id": question.number + 1}
                body = json.dumps(fields | {"text": question.text}).encode()
                signature = hmac.digest(SECRET.encode(), body, "sha256").hex()
                head = f"POST /inbound/{PUSHED} HTTP/1.1\r\nhost: x\r\nx-agentproto-signature: "
                while not question.acknowledged:
                    status, _ = await link.exchange(wire.frame(f"{head}sha256={signature}", body))
                    self.push_answers[status] += 1
                    assert status in (200, 429, 503), f"A push got {status}, and would be dropped."
                    if status == 200:
                        question.acknowledged = True
                    else:
                        await asyncio.sleep(5 if status == 429 else 0.25)  # As `Retry-After` asks.

    async def serve(self, reader, writer):
        ended = (EOFError, ConnectionError, asyncio.CancelledError)
        with contextlib.suppress(*ended), contextlib.closing(writer):
            while True:
                line, body = await wire.read(reader)
                method, request = line.split()[1].rpartition(b"/")[2], json.loads(body)
                if method == b"completions":
                    result = await self._complete(request["messages"])
                elif method == b"out":
                    chat = Chat(PUSHED, f"sms:{request['contact_ref']}")
                    result = await self._receive(chat, request["text"])
                else:
                    result = {"ok": True, "result": await self._telegram(method, request)}
                writer.write(wire.frame("HTTP/1.1 200 OK", json.dumps(result).encode()))

    async def _telegram(self, method, request):
        if method == b"sendMessage":
            return await self._receive(Chat(POLLED, str(request["chat_id"])), request["text"])
        if method != b"getUpdates":
            return _BOT if method == b"getMe" else True
        offset = request.get("offset", 0)
        if ids := range(offset, min(offset + _PAGE, self.chatter)):
            return [_update(id_, {"id": -1 - id_, "type": "group"}, "word " * 400) for id_ in ids]
        self.past_the_chatter.set()
        while self.updates and self.chatter + self.updates[0].number < offset:
            self.updates.popleft().acknowledged = True
        if request["timeout"] and not self.updates:
            self._posted.clear()
            await self._posted.wait()
        return [
            _update(self.chatter + q.number, {"id": int(q.chat[1]), "type": "private"}, q.text)
            for q in itertools.islice(self.updates, _PAGE)
        ]

    async def _receive(self, chat, text):
        now = time.monotonic()
        for number, part in PART.findall(text):
            reply = self.ledger.replies[int(number)]
            reply.arrivals.append((int(part), chat, now))
            for asked in reply.questions if reply.arrived else ():
                self.ledger.questions[asked].answered_at = now
                if asked in self._heard:
                    self._heard[asked].set()
        await asyncio.sleep(self.sending())
        return {"message_id": next(self._ids)}

    async def _complete(self, messages):
        async with self.model_slots:
            await asyncio.sleep(self.thinking())
        if not (questions := _open_questions(messages)):
            message = {"role": "assistant", "content": "Noted."}
        else:
            arguments = json.dumps({"text": self.write(questions).text, "done": True})
            call = {"id": "call", "function": {"name": "im_send_message", "arguments": arguments}}
            message = {"role": "assistant", "content": None, "tool_calls": [call]}
        return {"choices": [{"message": message}]}


def _open_questions(messages):
    """Those since the last reply that was not wholly refused."""
    found = set()
    for message in reversed(messages):
        if message["role"] == "tool" and not message["content"].startswith("Not sent"):
            break
        if message["role"] == "user":
            found.update(map(int, QUESTION.findall(message["content"])))
    return tuple(found)


def _update(id_, chat, text):
    said = {"message_id": id_ + 1, "date": int(time.time()), "text": text, "chat": chat}
    said["from"] = {"id": abs(chat["id"]), "first_name": "Customer"}
    return {"update_id": id_, "message": said}
