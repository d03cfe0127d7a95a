"""Runs jobs in fresh processes on fresh databases, taking turns between the contenders."""

import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from trilogue.stress.turns import Figures

from .job import Job
from .worker import FIGURES_FILE

ROOT = Path(__file__).resolve().parent.parent

_PEERS_PYTHON = ROOT / ".venv-peers/bin/python"
_OUT_OF_FILES = ("unable to open database file", "Too many open files")


@dataclass(frozen=True)
class Entrant:
    name: str
    module: str
    python: Path
    environ: Mapping[str, str] = field(default_factory=dict)


TRILOGUE = Entrant("Trilogue", "bench.ours", Path(sys.executable))
PEERS = (
    Entrant("LangGraph", "bench.peers.langgraph", _PEERS_PYTHON),
    Entrant("OpenAI Agents", "bench.peers.openai_agents", _PEERS_PYTHON),
)


class Failed(Exception):
    """There is no figure to report."""


class TooLarge(Failed):
    """A contender ran out of time or of file descriptors."""


@dataclass
class Series:
    """One contender's runs of one job."""

    entrant: Entrant
    job: Job
    runs: list[Figures] = field(default_factory=list)
    note: str | None = None
    """Why `job` is smaller than the one asked for."""

    def medians(self) -> Figures:
        return {key: statistics.median(run[key] for run in self.runs) for key in self.runs[0]}


@dataclass(frozen=True)
class Runner:
    entrants: Sequence[Entrant]
    folder: Path
    timeout: float

    def compare(self, job: Job, runs: int) -> list[Series]:
        """Runs alternate, so that a change in the machine's load falls on all contenders."""
        everyone = [Series(entrant, job) for entrant in self.entrants]
        for number in range(1, runs + 1):
            for series in everyone:
                self._add_run(series, f"{number}/{runs}")
        return everyone

    def _add_run(self, series: Series, label: str) -> None:
        while True:
            entrant, job = series.entrant, series.job
            _progress(f"{job.kind} at {job.conversations:,}, run {label}: {entrant.name}")
            try:
                series.runs.append(self._run(entrant, job))
                return
            except TooLarge as error:
                # Memory is reported per conversation, so a smaller size still compares.
                if job.kind != "memory" or entrant == TRILOGUE or job.conversations == 1:
                    raise
                half = job.conversations // 2
                series.job, series.runs = dataclasses.replace(job, conversations=half), []
                series.note = f"{error} It was measured at {half:,}."
                _progress(str(error))

    def _run(self, entrant: Entrant, job: Job) -> Figures:
        with tempfile.TemporaryDirectory(prefix="bench-", dir=self.folder) as folder:
            log, figures = Path(folder, "log"), Path(folder, FIGURES_FILE)
            arguments = [entrant.module, folder, json.dumps(dataclasses.asdict(job))]
            command = [str(entrant.python), "-u", "-m", "bench.worker", *arguments]
            where = f"at {job.conversations:,} conversations"
            try:
                with log.open("w") as out:
                    subprocess.check_call(
                        command,
                        cwd=ROOT,
                        env={**os.environ, **entrant.environ},
                        stdout=out,
                        stderr=out,
                        timeout=self.timeout,
                    )
            except subprocess.TimeoutExpired:
                _progress(_tail(log))
                raise TooLarge(f"{entrant.name} took over {self.timeout:g} s {where}.") from None
            except subprocess.CalledProcessError:
                if any(sign in _tail(log) for sign in _OUT_OF_FILES):
                    raise TooLarge(f"{entrant.name} lacks file descriptors {where}.") from None
                _progress(_tail(log))
                raise Failed(f"{entrant.name} failed {where}.") from None
            return cast(Figures, json.loads(figures.read_text()))


def install_peers() -> None:
    """Build the peers' environment, unless it is up to date."""
    make = ["make", "--silent", ".venv-peers/.installed"]
    if subprocess.run([*make, "--question"], cwd=ROOT).returncode == 0:
        return
    _progress("Installing the peers in .venv-peers")
    if subprocess.run(make, cwd=ROOT, stdout=sys.stderr).returncode != 0:
        raise Failed("The peers could not be installed: `make .venv-peers/.installed` failed.")


def _tail(log: Path) -> str:
    return "\n".join(log.read_text().splitlines()[-40:])


def _progress(text: str) -> None:
    print(text, file=sys.stderr)
