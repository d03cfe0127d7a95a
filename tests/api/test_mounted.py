"""The example host, as a process of its own."""

import functools
import json
import re
import subprocess
import sys
from pathlib import Path

import httpx
import trio
import trio_websocket

EXAMPLE = Path(__file__).parents[2] / "examples" / "mounted.py"


async def test_the_api_console_and_events_work_under_a_hosts_prefix(nursery, tmp_path):
    options = {"stdout": subprocess.PIPE, "env": {"TMPDIR": str(tmp_path)}}
    run = functools.partial(trio.run_process, [sys.executable, EXAMPLE], **options)
    with trio.fail_after(60):
        host = await nursery.start(run)
        async with host.stdout, httpx.AsyncClient(trust_env=False) as http:
            output = ""
            while not (found := re.search(r"(http\S+/login/\S+)\n", output)):
                output += (await anext(host.stdout)).decode()
            link = found[1]
            base = link.partition("/login/")[0] + "/chat"
            assert (await http.post(f"{base}/api/caller_get")).status_code == 401
            assert "<html" in (await http.get(link, follow_redirects=True)).text
            assert (await http.post(f"{base}/api/caller_get")).json()["name"] == "night-shift"
            assert (await http.post(f"{base}/api/token_list")).status_code == 403
            ticket = (await http.post(f"{base}/api/ticket")).json()["ticket"]
        url = f"ws{base.removeprefix('http')}/events?ticket={ticket}"
        async with trio_websocket.open_websocket_url(url) as socket:
            assert json.loads(await socket.get_message())["accounts"][0]["name"] == "shop"
