"""`trilogue backup`: the copy, and what else a restore takes."""

from pathlib import Path

from trilogue.storage.backup import back_up
from trilogue.storage.database import FILE_NAME

from .terminal import print_json, progress, say

_COMPANIONS = {
    "receipts.key": "without it, a call repeated from before the backup is refused",
    "credentials.json": "the secrets of accounts that were added while running",
}


def run(data_dir: Path, destination: Path, as_json: bool) -> None:
    with progress("Copying") as report:
        back_up(data_dir, destination, report)
    size = destination.stat().st_size
    needed = {data_dir / name: why for name, why in _COMPANIONS.items()}
    if as_json:
        also = [str(path) for path in needed if path.exists()]
        print_json({"path": str(destination), "bytes": size, "also_needed": also})
        return
    say(f"Wrote {destination} ({size / 1e6:,.1f} MB). It passed the integrity check.")
    say("It holds no secret. A restore also needs these, so keep a copy of them somewhere safe:")
    for path, why in needed.items():
        say(f"  {path}", (f"  {why}{'' if path.exists() else ' (there is none yet)'}", "dim"))
    say(f"To restore, put them in an empty data folder, with the backup named {FILE_NAME}.")
