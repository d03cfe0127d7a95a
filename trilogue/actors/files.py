"""Files: storing those that a reply carries, and fetching those that a message refers to."""

from collections import OrderedDict, defaultdict
from collections.abc import Sequence

import attrs
import trio

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.files import MOST_ATTACHMENTS, Album, Attachment, File, Upload, mime_of
from trilogue.domain.messages import Media
from trilogue.domain.secrets import Secrets
from trilogue.domain.settings import Limits
from trilogue.domain.views import FileContent
from trilogue.storage import files
from trilogue.storage.store import Store
from trilogue.transports import Connection, TooLarge, TransportError
from trilogue.transports.capabilities import FetchesFiles, SendsFiles
from trilogue.transports.protocol import describe_fault

_CACHE_SIZE = 64 * 2**20
_DOWNLOADS_AT_ONCE = 16  # For each account, so that a platform that hangs holds up no other.
_DOWNLOAD_TIME = 60.0


class Files:
    def __init__(self, store: Store, limits: Limits, secrets: Secrets) -> None:
        self._store, self._limit, self._secrets = store, limits.max_file_size, secrets
        self._fetched: OrderedDict[tuple[str, str], bytes] = OrderedDict()
        """By account and reference, the most recently used last. Nothing fetched is stored."""
        self._downloads = defaultdict[str, trio.Semaphore](
            lambda: trio.Semaphore(_DOWNLOADS_AT_ONCE)
        )

    async def attach(self, connection: Connection, uploads: Sequence[Upload]) -> Sequence[Album]:
        """Store the files of a reply that is about to be registered, and give them as its parts."""
        if not isinstance(connection, SendsFiles):
            raise TrilogueError(Code.UNSUPPORTED, "This account cannot send files.")
        if len(uploads) > MOST_ATTACHMENTS or sum(len(u.data) for u in uploads) > self._limit:
            problem = f"A reply has {MOST_ATTACHMENTS} files and {self._limit:,} bytes at most."
            raise TrilogueError(Code.TOO_LARGE, problem)
        if not all(upload.data for upload in uploads):
            raise TrilogueError(Code.INVALID, "A file is empty.")
        attachments = [upload.attachment() for upload in uploads]
        try:
            albums = [tuple(album) for album in connection.group(attachments)]
        except TransportError as error:
            raise TrilogueError(Code.INVALID, f"{str(error).rstrip('.')}.") from None
        for upload, attachment in zip(uploads, attachments, strict=True):
            for number, at in enumerate(range(0, attachment.size, files.PIECE)):
                piece = upload.data[at : at + files.PIECE]
                await self._store.write(files.put, attachment.digest, number, piece)
        return albums

    async def load(self, attachment: Attachment) -> File | None:
        data = await self._store.scan(files.get, attachment.digest, attachment.size)
        return File(**attrs.asdict(attachment), data=data) if data else None

    async def fetch(
        self, account: str, connection: Connection | None, media: Media | None
    ) -> FileContent:
        data = None
        if media and media.digest:
            data = await self._store.scan(files.get, media.digest, media.size or 0)
        elif media and media.reference:
            data = await self._cached(account, connection, media)
        if media is None or data is None:
            raise TrilogueError(Code.FILE_NOT_FOUND, "That message has no file, or no longer has.")
        name = media.name or media.type
        return FileContent(name=name, mime=mime_of(name, data, media.mime), data=data)

    async def _cached(self, account: str, connection: Connection | None, media: Media) -> bytes:
        key = account, media.reference
        data = self._fetched.pop(key, None) or await self._download(account, connection, media)
        self._fetched[key] = data
        size = sum(map(len, self._fetched.values()))
        while size > _CACHE_SIZE or len(self._fetched) > 1000:
            size -= len(self._fetched.popitem(last=False)[1])
        return data

    async def _download(self, account: str, connection: Connection | None, media: Media) -> bytes:
        if connection is None:
            raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, "The account is not running.")
        if not isinstance(connection, FetchesFiles):
            raise TrilogueError(Code.UNSUPPORTED, "This account cannot fetch files.")
        cause = "The platform did not answer in time"
        try:
            if (media.size or 0) > self._limit:
                raise TooLarge("By its declared size")
            with trio.move_on_after(_DOWNLOAD_TIME):
                async with self._downloads[account]:
                    return await connection.fetch(media, self._limit)
        except TooLarge:
            problem = f"The file is larger than {self._limit:,} bytes."
            raise TrilogueError(Code.TOO_LARGE, problem) from None
        except Exception as error:
            cause = describe_fault(error, self._secrets).rstrip(".")
        raise TrilogueError(Code.ACCOUNT_UNAVAILABLE, f"The file could not be fetched: {cause}.")
