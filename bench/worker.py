"""A fresh process for one job: `python -m bench.worker MODULE FOLDER JOB`.

MODULE has `run(job, folder)`. The figures that it returns go to `figures.json` in FOLDER.
"""

import json
import resource
import sys
from importlib import import_module
from pathlib import Path

from .job import Job

FIGURES_FILE = "figures.json"


def main(module: str, folder: str, job: str) -> None:
    # A peer may keep a database connection for each conversation.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    figures = import_module(module).run(Job(**json.loads(job)), Path(folder))
    Path(folder, FIGURES_FILE).write_text(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
