"""`trilogue pair`: become an account's owner, and get the config for an MCP client."""

import json
import secrets
import sys
from typing import Any

from trilogue.api.client import Client
from trilogue.domain.errors import Code, TrilogueError

from . import remote
from .flags import DEFAULT_CONFIG, Target
from .terminal import print_json, progress, say


def run(account: str | None, target: Target, as_json: bool) -> None:
    url = remote.address(target).url
    if target.url:
        finding = ["--url", url]
    elif target.data_dir:
        finding = ["--data-dir", str(target.data_dir.resolve())]
    else:
        finding = ["--config", str((target.config or DEFAULT_CONFIG).resolve())]
    remote.run(target, _pair, account, url, finding, as_json)


async def _pair(
    client: Client, account: str | None, url: str, finding: list[str], as_json: bool
) -> None:
    """`finding` are the flags by which `trilogue mcp` will find this daemon."""
    pairing = await client.call_json("pairing_start", {"alias": account})
    alias, code, link = pairing["alias"], pairing["code"], pairing["link"]
    if as_json:
        print_json(pairing)
    elif link:
        say("Open this link and press Start: ", (link, "bold"))
        say(f"Or send {code} to the bot. It works once, for 10 minutes.")
    else:
        say(
            "Send ", (code, "bold"), f" to {alias} in a direct chat. It works once, for 10 minutes."
        )
    sys.stdout.flush()
    with progress("waiting for the code"):
        while pairing["status"] == "pending":
            pairing = await client.call_json("pairing_wait", {"id": pairing["id"]})
    if (owner := pairing["owner"]) is None:
        problem = "The code has expired, or was sent to a group. Run `trilogue pair` again."
        raise TrilogueError(Code.INVALID, problem)

    name = f"mcp-{secrets.token_hex(3)}"
    token = (await client.call_json("token_create", {"name": name, "role": "messenger"}))["token"]
    configs = _configs(url, finding, token)
    if as_json:
        print_json({"owner": owner, "token_name": name, **configs})
        return
    who = f"{owner['name']} ({owner['id']})" if owner["name"] else owner["id"]
    say((f"{who} is now an owner of {alias}, and the default recipient.", "green"))
    print("\nGive one of these to your MCP client. Its agent can then call ask_person.")
    print("\nOver stdio, which finds the daemon on any port:")
    print(json.dumps(configs["stdio"], indent=2))
    print("\nOver HTTP, for as long as the daemon keeps this address:")
    print(json.dumps(configs["http"], indent=2))
    print(f"\nThe token reaches only owners. To end it: trilogue token revoke --name {name}")


def _configs(url: str, finding: list[str], token: str) -> dict[str, Any]:
    servers = {
        "stdio": {
            # An MCP client seldom has the PATH of the shell that this runs in.
            "command": sys.executable,
            # Without -P, the files of the client's project would hide modules of the same name.
            "args": ["-Pm", "trilogue", "mcp", *finding],
            "env": {"TRILOGUE_TOKEN": token},
        },
        "http": {
            "type": "http",
            "url": f"{url}/mcp",
            "headers": {"Authorization": f"Bearer {token}"},
        },
    }
    return {kind: {"mcpServers": {"trilogue": server}} for kind, server in servers.items()}
