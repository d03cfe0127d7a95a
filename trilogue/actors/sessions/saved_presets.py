"""User presets: saved, listed, used and deleted through one validation."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

import trio

from trilogue.domain.errors import Code, TrilogueError, blaming
from trilogue.domain.settings import World
from trilogue.domain.user_presets import UserPreset, UserPresets, as_entry, read_preset
from trilogue.storage import user_presets
from trilogue.supervision import run_blocking

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class SavedPresets:
    def __init__(self, data_dir: Path, world: World, check: Callable[[UserPreset], None]) -> None:
        """`check` raises for a preset that this runtime could not start."""
        self._data_dir, self._world, self._check = data_dir, world, check
        self._editing = trio.Lock()

    async def listed(self) -> UserPresets:
        try:
            entries = await self._on_disk(user_presets.read)
        except TrilogueError as error:
            return UserPresets([], problems=[error.message])
        presets, problems, uses = [], [], _uses(entries)
        for entry in entries:
            try:
                presets.append(self._valid(entry, uses))
            except TrilogueError as error:
                problems.append(error.message)
        return UserPresets(presets, problems=problems)

    async def get(self, name: str) -> UserPreset | None:
        """Raises if the file, or this preset in it, is unusable."""
        entries = await self._on_disk(user_presets.read)
        found = next((entry for entry in entries if entry.get("id") == name), None)
        return None if found is None else self._valid(found, _uses(entries))

    async def save(self, preset: UserPreset) -> None:
        self._check(preset)
        await self._replace(preset.id, as_entry(preset))

    async def delete(self, name: str) -> bool:
        return await self._replace(name)

    async def _replace(self, name: str, *new: dict[str, Any]) -> bool:
        """Returns whether there was one of that name."""
        async with self._editing:
            entries = await self._on_disk(user_presets.read)
            places = [at for at, entry in enumerate(entries) if entry.get("id") == name]
            if places or new:
                kept = [entry for entry in entries if entry.get("id") != name]
                at = places[0] if places else len(kept)
                await self._on_disk(user_presets.write, [*kept[:at], *new, *kept[at:]])
            return bool(places)

    def _valid(self, entry: dict[str, Any], uses: Counter[str]) -> UserPreset:
        with blaming(f"{user_presets.FILE_NAME}, preset {entry.get('id')!r:.100}"):
            self._check(preset := read_preset(entry))
            if uses[preset.id] > 1:
                raise TrilogueError(Code.INVALID, "Another has the same id.")
            return preset

    async def _on_disk(self, work: Callable[[Path, *Ts], T], *args: *Ts) -> T:
        return await run_blocking(self._world.threads, work, self._data_dir, *args)


def _uses(entries: user_presets.Entries) -> Counter[str]:
    return Counter(str(entry.get("id")) for entry in entries)
