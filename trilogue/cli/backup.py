"""`trilogue backup`: the copy, and what else a restore takes."""

from pathlib import Path

from trilogue.domain.errors import invalid
from trilogue.storage.backup import back_up, back_up_whole
from trilogue.storage.database import FILE_NAME

from .terminal import print_json, progress, say

_COMPANIONS = {
    "receipts.key": "keeps sessions' tokens valid, and lets an earlier call be repeated",
    "credentials.json": "the secrets that were added while running, and imported servers",
    "presets.json": "the saved presets",
    "admin.token": "keeps scripts and consoles signed in",
}
_HARNESSES = {"harnesses": "the harnesses' own logs; copy it while the daemon is stopped"}


def run(data_dir: Path, destination: Path, as_json: bool, whole: bool = False) -> None:
    if not destination.parent.is_dir():
        raise invalid(f"There is no folder {destination.parent}. Make it first.")
    with progress("Copying") as report:
        if whole:
            back_up_whole(data_dir, destination, _present(data_dir, _COMPANIONS), report)
        else:
            back_up(data_dir, destination, report)
    size = (destination / FILE_NAME if whole else destination).stat().st_size
    needed = _present(data_dir, _HARNESSES if whole else _COMPANIONS | _HARNESSES)
    if as_json:
        print_json({"path": str(destination), "bytes": size, "also_needed": [*map(str, needed)]})
        return
    say(f"Wrote {destination} ({size / 1e6:,.1f} MB). It passed the integrity check.")
    if whole:
        say("It holds secrets, so keep it safe. To restore, use a copy of it as the data folder.")
    else:
        say(f"It holds no secret. To restore, put it in an empty data folder as {FILE_NAME}.")
    if needed:
        say("A restore also needs these:")
    for path, why in needed.items():
        say(f"  {path}", (f"  {why}", "dim"))
    if not whole:
        say("With --whole, a backup is a folder that has the secrets and presets too.")


def _present(data_dir: Path, files: dict[str, str]) -> dict[Path, str]:
    return {data_dir / name: why for name, why in files.items() if (data_dir / name).exists()}
