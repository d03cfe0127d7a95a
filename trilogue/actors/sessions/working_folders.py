"""Which folders a session may work in."""

import os
from collections.abc import Iterable
from pathlib import Path

from trilogue.domain.errors import Code, TrilogueError
from trilogue.storage.folder import private_paths


class WorkingFolders:
    def __init__(self, data_dir: Path, declared_in: str, exposed: Iterable[str]) -> None:
        config = Path(declared_in)
        self._base = config.absolute().parent if config.is_file() else Path.cwd()
        self._data_dir = data_dir.resolve()
        self._private = private_paths(data_dir, declared_in)
        self._exposed = {self.configured(path) for path in exposed}

    def configured(self, path: str) -> str:
        """The real path of one in the config file, which may be relative to that."""
        return self.given(str(self._base / os.path.expanduser(path)))

    def given(self, path: str) -> str:
        """The real path of one in a call. Links are followed now, so none leads elsewhere later."""
        if not (path.isprintable() and os.path.isabs(path := os.path.expanduser(path))):
            raise TrilogueError(Code.INVALID, "The cwd must be an absolute path.")
        return os.path.realpath(path)

    def check(self, real: str) -> None:
        if not os.path.isdir(real):
            raise TrilogueError(Code.INVALID, f"The cwd {real} is not a folder that exists.")
        if Path(real).is_relative_to(self._data_dir):
            raise TrilogueError(Code.INVALID, f"The cwd {real} lies in the data folder.")
        for what, private in self._private.items():
            if private.is_relative_to(real) and real not in self._exposed:
                raise TrilogueError(
                    Code.INVALID,
                    f"The cwd {real} contains {what}, with which an agent could take over "
                    "Trilogue. Move that out, or list the folder in [sessions] exposed_folders.",
                )
