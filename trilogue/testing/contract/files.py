"""Files cross unchanged, within their limit, and not after a pause."""

import attrs
import pytest

from trilogue.transports import TooLarge
from trilogue.transports.capabilities import FetchesFiles, SendsFiles

from .credentials import assert_no_secret
from .trial import Trial, check, done

_NAME = "price list.pdf"
_DATA = b"%PDF-1.7\r\n" + bytes(range(256)) * 400


class Files:
    @check
    async def test_a_file_comes_in_within_its_limit(self, trial: Trial) -> None:
        if not isinstance(connection := trial.tap.connection, FetchesFiles):
            pytest.skip("The transport fetches no files")
        await done(trial.adapter.deliver(trial.adapter.compose_file(_NAME, _DATA)))
        await trial.until("the file's message", lambda: trial.heard)
        [message] = trial.heard
        assert message.media
        assert (message.format, message.media.name) == ("file", _NAME)
        fetched = await trial.runtime.media_get(**trial.scope, seq=message.seq)
        is_unchanged = fetched.data == _DATA
        assert is_unchanged
        with pytest.raises(TooLarge):  # A platform may understate the size.
            await connection.fetch(attrs.evolve(message.media, size=1), len(_DATA) - 1)
        await assert_no_secret(trial)

    @check
    async def test_a_file_goes_out_and_shows_only_once_authorized(self, trial: Trial) -> None:
        if not isinstance(trial.tap.connection, SendsFiles):
            pytest.skip("The transport sends no files")
        await trial.converse("Hello")
        early = []

        async def look() -> None:
            await trial.rest()
            early.append(len(trial.adapter.received_files()))

        trial.tap.before_authorize = look
        reply = await trial.send("", attachments=[{"name": _NAME, "data": _DATA}])
        assert (reply.state, reply.reason) == ("sent", None)
        assert early == [0], "Expected one call of `authorize`, before the file could be seen"
        is_unchanged = list(trial.adapter.received_files()) == [_DATA]
        assert is_unchanged
        await assert_no_secret(trial)
