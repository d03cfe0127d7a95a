"""Logging is configured for a whole process, so each case runs in one of its own."""

import functools
import json
import subprocess
import sys

import pytest

PROGRAM = r"""
import io, logging, sys, warnings
import structlog
from trilogue.cli.logs import configure_logging

class Stream(io.StringIO):
    def isatty(self):
        return sys.argv[1] == "terminal"

def fail(text):
    password = "hunter" + "2"
    raise ValueError(text)

configure_logging(stream := Stream())
text = "hello\nFORGED\rFORGED\u2028FORGED\x1b[2J\x9b2J"
structlog.get_logger().info("heard", text=text, texts=[text], word="\x1b[2J")
structlog.get_logger().debug("too detailed")
logging.getLogger("hypercorn.error").warning("bad request: %s", text)
logging.getLogger("httpx").setLevel(logging.DEBUG)
logging.getLogger("httpx").info("POST /bot-hunter2")
warnings.warn("outdated")
try:
    fail(text)
except ValueError:
    structlog.get_logger().exception("ours")
    logging.exception("theirs")
sys.stdout.write(stream.getvalue())
"""


@functools.cache
def logged(where):
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM, where], capture_output=True, env={"NO_COLOR": "1"}
    )
    assert (run.returncode, run.stderr) == (0, b"")
    return run.stdout.decode()


def test_off_a_terminal_each_event_is_one_json_line():
    heard, foreign, warned, ours, theirs = map(json.loads, logged("pipe").splitlines())
    assert (heard["event"], heard["level"]) == ("heard", "info")
    assert heard["text"].startswith("hello\nFORGED\r")
    assert heard["timestamp"].endswith("Z")
    assert (foreign["logger"], foreign["level"]) == ("hypercorn.error", "warning")
    assert "outdated" in warned["event"]
    assert "ValueError: hello" in ours["exception"]
    assert "ValueError: hello" in theirs["exception"]


def test_on_a_terminal_events_are_for_reading():
    first = logged("terminal").splitlines()[0]
    assert "[info     ] heard" in first


@pytest.mark.parametrize("where", ["terminal", "pipe"])
def test_text_cannot_forge_a_line_or_steer_the_terminal(where):
    lines = logged(where).splitlines()
    assert sum("FORGED" in line for line in lines) >= 4
    assert all(line.isprintable() and not line.startswith("FORGED") for line in lines)


@pytest.mark.parametrize("where", ["terminal", "pipe"])
def test_local_variables_and_request_urls_stay_out(where):
    assert "in fail" in logged(where)
    assert "hunter2" not in logged(where)


def test_a_log_that_cannot_be_written_raises_nothing():
    program = (
        "import os, structlog; from trilogue.cli.logs import configure_logging\n"
        "configure_logging(open('/dev/full', 'w')); structlog.get_logger().warning('flagged')\n"
        "os._exit(7)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 7
