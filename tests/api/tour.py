"""Calls that, taken together, use every operation once. `call` gives an answer's JSON."""

import base64

from tests.api.support import TOKEN
from tests.harnesses.support import until
from trilogue.api.signin import sign_in_link

ANN = {"account": "shop", "conversation": "ann"}
BEN = {"account": "shop", "conversation": "ben"}


async def next_reply(frames, wanted):
    async for frame in frames:
        if frame.type == "reply" and wanted(frame.reply):
            return frame.reply.request_id
    return None


async def use_accounts(call):
    kiosk, new = {"account": "kiosk"}, {"name": "kiosk", "platform": "spare"}
    await call("platform_list")
    await call("account_cancel", setup_id=(await call("account_preview", **new))["setup_id"])
    await call("account_confirm", setup_id=(await call("account_preview", **new))["setup_id"])
    await call("account_refresh", **kiosk)
    await call("account_reauthorize", secrets={}, **kiosk)
    await call("account_list")
    record = await call("account_set", paused=True, **kiosk)
    await call("account_delete", revision=record["revision"], **kiosk)


async def use_discovery(call):
    await call("account_candidates", platform="memory")
    login = {"login_id": (await call("login_start", platform="memory"))["login_id"]}
    await call("login_status", **login)
    await call("login_cancel", **login)
    await call("conversation_list", account="shop")
    await call("conversation_get", **ANN)


async def use_endpoints(call):
    await call("inbound_endpoint_create", slug="site", provider="generic", alias="site")
    await call("inbound_endpoint_list")
    await call("inbound_endpoint_delete", slug="site")


async def use_files(call):
    chat = {"account": "shop", "conversation": "files"}
    file = {"name": "a.txt", "data": base64.b64encode(b"Prices").decode()}
    await call("manual_send", attachments=[file], **chat)
    assert (await call("media_get", seq=1, **chat))["data"] == file["data"]


async def use_routes(call):
    await call("preset_list")
    workspace = await call("workspace_save", name="annex")
    await call("workspace_list")
    group = {"kind": "group", "preset": "support", "interval": "10m", "allow_from": [7]}
    route = await call("route_create", account="shop", pause_on_human_reply="30m", **group)

    def current():
        return {"id": route["id"], "revision": route["revision"]}

    route = await call("route_save", pause_on_human_reply="until-resumed", **current())
    route = await call("route_rebind", workspace="default", to="annex", **current())
    await call("route_list")
    await call("route_delete", workspace="annex", **current())
    await call("workspace_delete", name="annex", revision=workspace["revision"])


async def use_conversations(call, chat):
    chat.say("ann", "Hello")
    await chat.reply("ann")
    await call("session_prompt", text="Who is this?", **ANN)
    await call("handling_set", paused=True, duration="1h", **ANN)
    lines = (await call("history_export", **ANN))["items"]
    await call("history_import", account="shop", conversation="copy", lines="\n".join(lines))
    for name in "customer_get", "customer_read", "history_list", "handling_resolve":
        await call(name, **ANN)
    await call("customer_rebuild", account="shop")
    await call("customer_list", account="shop", limit=1)
    (generation,) = (await call("generation_list", **ANN))["items"]
    await call("session_log", session=generation["id"])


async def use_replies(call, chat, frames):
    await call("manual_send", text="In doubt", request_id="first", **ANN)
    await next_reply(frames, lambda reply: reply.state == "result-unknown")
    await call("manual_query", request_id="first", **ANN)
    await call("manual_confirm", request_id="first", **ANN)
    await call("manual_retry", request_id="second", retry_of="first", **ANN)
    await call("reply_settle", request_id="second", arrived=False, **ANN)
    await call("outbox_list", **ANN)
    held = {"kind": "direct", "target": "ben", "preset": "support", "approve": True}
    await call("route_create", account="shop", **held)
    for decision in "reply_reject", "reply_approve":
        chat.say("ben", decision)
        request_id = await next_reply(
            frames, lambda reply, said=decision: reply.awaits_approval and said in reply.text
        )
        await call(decision, request_id=request_id, **BEN)


async def use_administration(call):
    await call("token_create", name="night", role="staff", account="shop")
    await call("token_list")
    await call("token_revoke", name="night", operation_id="once")
    await call("receipt_get", operation_id="once")
    await call("traffic_get", window="1h")
    await call("sign_in", code=sign_in_link("", TOKEN).partition("=")[2])
    for name in "caller_get", "runtime_status", "ticket":
        await call(name)


async def start_session(call, by=TOKEN, **choices):
    """Its id as an argument, and its token."""
    started = await call("agent_start", by, presetId="support", **choices)
    session = {"sessionId": started["sessionId"]}
    return session, (await call("session_token", **session))["token"]


async def use_sessions(call):
    await call("preset_save", id="mine", label="Mine")
    await call("preset_list_saved")
    await call("preset_delete", id="mine")
    session, _ = await start_session(call)
    await call("agent_prompt", prompt="Hello", **session)
    await call("agent_output", waitMs=10_000, **session)
    await call("agent_export", format="json", **session)
    for name in "agent_export", "agent_kill", "agent_revive":
        await call(name, **session)
    await call("session_list")


async def use_mail(call):
    _, parent = await start_session(call)
    session, child = await start_session(call, parent)
    quiet = {"urgency": "fyi"}
    sent = await call("message_send", parent, to=session["sessionId"], text="Well?", **quiet)
    await call("message_reply", child, replyTo=sent["messageId"], text="Soon", data=[1], **quiet)
    await call("message_parent", child, message="Done", kind="done", **quiet)
    assert not (await call("message_parent", parent, message="Anyone?"))["ok"]
    for name in "inbox_list", "inbox_wait":
        assert len((await call(name, parent, **{"from": "children"}))["messages"]) == 2
    await call("inbox_ack", child, ids="all")


async def use_permissions(call):
    async def waiting():
        return (await call("permissions_list"))["items"]

    await call("agent_start", harness="scripted", prompt="!ask execute")
    [request] = await until(waiting)
    await call("permissions_respond", id=request["id"], decision="deny")


async def use_transmitter(call, chat):
    pairing = await call("pairing_start", alias="shop")
    chat.say("olga", pairing["code"])
    await call("pairing_wait", id=pairing["id"])
    await call("owner_list")
    session, _ = await start_session(call)
    olga = {"alias": "shop", "contact_ref": "olga"}
    sent = await call("transmit_message", text="Tests pass.", **olga, **session)
    await call("check_delivery", message_id=sent["message_id"])
    await call("binding_create", expires_in="1h", **olga, **session)
    await call("binding_list")
    await call("binding_delete", **olga)
    ask = await call("ask_person", text="Merge?")
    await call("ask_wait", id=ask["id"], timeoutMs=0)
    await call("ask_cancel", id=ask["id"])
    await call("ask_list")
    await call("owner_delete", alias="shop", id="olga")


async def use_telegram(call, token, url):
    await call("telegram_bot_token_set", token=token, base_url=url)
    await call("telegram_bot_token_status")
    await call("telegram_bot_set_webhook", url="https://bot.example/inbound/bot")


async def use_imports(call, access):
    await call("mcp_import", **access)
    await call("mcp_imported_list")
    await call("mcp_imported_tool_list")
    await call("mcp_imported_call", alias="push", toolName="poll_inbound", args={"source": "sms"})
    watch = {"alias": "push", "source": "sms", "adapter": "support", "promptTemplate": "{{count}}"}
    watcher = await call("inbound_watcher_start", **watch)
    await call("inbound_watcher_list")
    await call("inbound_watcher_stop", watcherId=watcher["watcherId"])
    await call("mcp_imported_remove", alias="push")


async def use_simulations(call):
    started = await call("simulation_start", **ANN)
    simulation = {"id": started["id"]}
    await call("simulation_send", text="Hello", **simulation)
    await call("simulation_wait", after=0, **simulation)
    await call("simulation_lookup", session=started["session"])
    for name in "simulation_get", "simulation_stop", "simulation_wait_stopped":
        await call(name, **simulation)
    await call("simulation_list")
    transcript = [{"speaker": "Ann", "text": "Hello"}]
    await call("simulation_judge", preset="judge", claim="She greets.", transcript=transcript)

    route = (await call("route_list"))["items"][0]
    target = await call("simulation_target_save", workspace="default", route_id=route["id"])
    await call("simulation_target_list")
    _, user = await start_session(call)
    await call("im_sim_create", user, conversationId="ann" if route["target"] == "all" else None)
    await call("im_sim_send_as_member", user, text="Hello")
    await call("im_sim_send_as_managed_human", user, text="One moment")
    await call("im_sim_stop", user)
    await call("simulation_target_delete", workspace="default", revision=target["revision"])
