"""What a posture decides by itself, and which of a harness's own modes stands for it."""

import os
from pathlib import Path
from typing import Literal

from .wire import Update

MODES: dict[str, tuple[str, ...]] = {
    "default": ("default",),
    "plan": ("plan", "read-only"),
    "read-only": ("read-only", "plan"),
    "accept-edits": ("acceptEdits", "accept-edits", "auto-edit"),
    "bypass": ("bypassPermissions", "bypass", "full-access", "yolo"),
}
"""The best match first. Any other posture is the id of a mode."""

_READING = ("read", "search", "think")


def decide(posture: str | None, call: Update, folder: Path) -> Literal["allow", "reject"] | None:
    """`None` leaves it to the operator."""
    if posture == "bypass":
        return "allow"
    if posture not in ("plan", "read-only", "accept-edits"):
        return None
    paths = [each.path for each in call.locations or ()]
    is_inside = bool(paths) and all(_lies_in(folder, path) for path in paths)
    if call.kind in _READING or (call.kind, posture) == ("edit", "accept-edits"):
        return "allow" if is_inside else None
    if posture == "accept-edits" or (call.kind, posture) == ("switch_mode", "plan"):
        return None
    return "reject"


def _lies_in(folder: Path, path: str) -> bool:
    """A model chose the path. A harness may read "~" as a home, which we cannot tell."""
    if path.startswith("~") or "\0" in path:
        return False
    return Path(os.path.realpath(folder / path)).is_relative_to(folder)
