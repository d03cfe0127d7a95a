"""Posts text and files, and finds a post whose answer was lost."""

from collections.abc import Sequence

from trilogue.domain.files import Album, Attachment, File
from trilogue.domain.sends import Outcome, Outgoing, Refused, Retry, Sent, Unknown
from trilogue.domain.splitting import utf16_length
from trilogue.transports.albums import in_albums
from trilogue.transports.http import is_within
from trilogue.transports.protocol import Authorize, Denied, TransportError, Unauthorized

from .api import Api, Throttled, failure_of, next_cursor
from .events import KEY_EVENT, Bot, key_of
from .text import MAX_LENGTH, escape, render

_MOST_FILES = 10
_UPLOAD_TIME = 120
_LOOK_UP_PAGES = 5


async def post_text(api: Api, message: Outgoing, authorize: Authorize) -> Outcome:
    body = {
        "channel": message.conversation,
        "thread_ts": message.thread,
        "text": render(message.text, message.markdown),
        "mrkdwn": message.markdown,
        # For a preview, Slack would visit whatever address a model has been talked into writing.
        "unfurl_links": False,
        "unfurl_media": False,
        "metadata": {"event_type": KEY_EVENT, "event_payload": {"key": message.key}},
    }
    response = await api.post("chat.postMessage", body, authorize)
    ts = response.loose()["ts"].text
    return failure_of(response) or (Sent(ts) if ts else Unknown("Slack gave no message id"))


def albums(attachments: Sequence[Attachment]) -> list[Album]:
    """A message has one comment, so each caption starts a new one."""
    for file in attachments:
        if not file.size:
            raise TransportError("Slack takes no empty file")
        if utf16_length(escape(file.caption)) > MAX_LENGTH:
            raise TransportError(f"Slack takes a caption of at most {MAX_LENGTH} characters")

    return in_albums(attachments, lambda files: len(files) <= _MOST_FILES and not files[-1].caption)


async def post_files(api: Api, message: Outgoing, authorize: Authorize) -> Outcome:
    """Uploading shows nothing. Only the last call, which shares the files, is the send."""
    try:
        files = [{"id": await _upload(api, file), "title": file.name} for file in message.files]
    except (Denied, Unauthorized) as refusal:
        return Refused(str(refusal))
    except Throttled as limit:
        return Retry(str(limit), limit.retry_after)
    body = {
        "files": files,
        "channel_id": message.conversation,
        "thread_ts": message.thread,
        "initial_comment": escape(message.files[0].caption),
    }
    message_id = files[0]["id"]  # The answer has no `ts`.
    message.keep(message_id)
    response = await api.post("files.completeUploadExternal", body, authorize)
    return failure_of(response) or Sent(message_id)


async def _upload(api: Api, file: File) -> str:
    length = str(len(file.data))
    slot = await api.read("files.getUploadURLExternal", filename=file.name, length=length)
    url = slot["upload_url"].text
    if not (slot["file_id"].text and is_within(url, api.hosts)):
        raise Denied("The address for the upload is not one of Slack's own")
    response = await api.http.request("POST", url, content=file.data, timeout=_UPLOAD_TIME)
    if response.status != 200:
        raise TransportError(f"The file could not be uploaded (HTTP {response.status})")
    return slot["file_id"].text


async def find(api: Api, bot: Bot, message: Outgoing) -> Sent | None:
    """Finding it in history proves the send. Not finding it proves nothing."""
    channel, cursor = message.conversation, ""
    method = "conversations.replies" if message.thread else "conversations.history"
    query = {"channel": channel, "ts": message.thread, "include_all_metadata": "true"}
    for _ in range(_LOOK_UP_PAGES):
        page = await api.read(method, **query, limit="200", cursor=cursor)
        for posted in filter(bot.wrote, page["messages"].elements):
            if key_of(posted) == message.key:
                return Sent(posted["ts"].text)
            if any(file["id"].value == message.handle for file in posted["files"].elements):
                return Sent(message.handle)
        if not (cursor := next_cursor(page)):
            break
    return None
