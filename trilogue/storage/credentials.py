"""The credentials file: secrets that came through the API, each set under its owner's key."""

from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from trilogue.domain.errors import Code, TrilogueError

from . import folder

FILE_NAME = "credentials.json"


class Credentials:
    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / FILE_NAME
        self._by_key: dict[str, dict[str, str]] = {}
        if self._path.exists():
            self._path.chmod(0o600)
            try:
                text = self._path.read_text("utf-8-sig")
                self._by_key = msgspec.json.decode(text, type=dict[str, dict[str, str]])
            except (msgspec.DecodeError, UnicodeError):
                problem = f"{self._path} is damaged: restore it, or delete it and reauthorize."
                raise TrilogueError(Code.DATA_DIR_UNUSABLE, problem) from None

    def get(self, key: str) -> Mapping[str, str] | None:
        return self._by_key.get(key)

    def values(self) -> list[str]:
        return [value for held in self._by_key.values() for value in held.values()]

    def put(self, key: str, secrets: Mapping[str, str] | None) -> None:
        """Store secrets, or with `None` remove them. This waits for the disk."""
        others = {name: held for name, held in self._by_key.items() if name != key}
        self._save(others if secrets is None else others | {key: dict(secrets)})

    def drop(self, keys: Collection[str]) -> None:
        """Remove the secrets of accounts that are deleted, or that the settings have taken over."""
        self._save({name: held for name, held in self._by_key.items() if name not in keys})

    def _save(self, by_key: dict[str, dict[str, str]]) -> None:
        if by_key != self._by_key:
            with folder.explained(self._path.parent):
                folder.write_private(self._path, msgspec.json.encode(by_key).decode())
            self._by_key = by_key
