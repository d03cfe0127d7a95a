// What became of a reply, and what the operator can do about it.

import { h } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { newId } from "../net/api.js";
import { smallButton } from "./controls.js";
import { confirm, openDialog } from "./dialog.js";
import { field } from "./fields.js";
import { icon } from "./icons.js";
import { toast } from "./toast.js";

const STATES = {
  pending: ["clock", "Queued"],
  dispatching: ["clock", "Sending"],
  sent: ["check", "Sent"],
  "pre-send-failed": ["cross", "Not sent", "bad"],
  "confirmed-failed": ["cross", "Failed", "bad"],
  "result-unknown": ["alert", "May not have arrived", "bad"],
};

// An operator's own doing, and so no failure.
const OVERRULED = new Map([
  ["handling-paused", "Revoked: the agent was paused"],
  ["operator-replied", "Revoked: a person replied first"],
  ["rejected", "Rejected"],
]);

const REASONS = new Map([
  ["route-changed", "its route changed"],
  ["account-paused", "the account was paused"],
  ["account-unavailable", "the account could not send"],
  ["policy-refused", "the route's policy refused it"],
  ["expired", "it waited too long"],
  ["cut-short", "a part in doubt ended it"],
]);

export function deliveryState(reply) {
  const [symbol, text, tone] = describe(reply);
  const arrived = reply.message_ids.length;
  const notes = [
    text,
    reply.state !== "sent" && arrived > 0 && `${arrived} of ${reply.parts} parts sent`,
    reply.approved_by && `approved by ${reply.approved_by}`,
    reply.retry_of && "second try",
  ];
  return h("span.delivery", { class: tone }, icon(symbol), dotted(...notes));
}

function describe({ state, reason, awaits_approval: awaitsApproval }) {
  if (awaitsApproval && state === "pending") return ["clock", "Awaits approval", "info"];
  if (state === "pre-send-failed" && OVERRULED.has(reason)) return ["cross", OVERRULED.get(reason)];
  const [symbol, text, tone] = STATES[state];
  return [
    symbol,
    reason && state !== "sent" ? `${text}: ${REASONS.get(reason) ?? reason}` : text,
    tone,
  ];
}

export function deliveryActions(chat, reply) {
  if (!chat.mayAct) return null;
  const run = (operation, body) => chat.run(operation, { request_id: reply.request_id, ...body });
  if (reply.state === "pending" && reply.awaits_approval)
    return h("div.actions", approval(reply, run));
  if (reply.state !== "result-unknown") return null;
  const retried = chat.replies.items.some((other) => other.retry_of === reply.request_id);
  return h("div.actions", doubt(reply, run, retried));
}

function approval(reply, run) {
  const edit = () =>
    openDialog({
      title: "Edit the reply",
      body: () =>
        field("Text", "text", { tag: "textarea", rows: 6, required: true, initial: reply.text }),
      action: "Approve and send",
      submit: ({ text }) => run("reply_approve", { text }),
    });
  return [
    smallButton("Reject", () => run("reply_reject")),
    smallButton("Edit", edit),
    smallButton("Approve", () => run("reply_approve"), { class: "primary" }),
  ];
}

function doubt(reply, run, retried) {
  async function ask() {
    const { state } = await run("manual_confirm");
    if (state === "result-unknown") toast("The platform cannot tell. Look in the chat itself.");
  }
  function retry() {
    const again = { request_id: newId(), retry_of: reply.request_id };
    const risk = "If the first one did arrive, the customer gets it twice.";
    confirm("Send it again?", risk, "Send again", () => run("manual_retry", again));
  }
  return [
    smallButton("Ask the platform", ask),
    smallButton("It arrived", () => run("reply_settle", { arrived: true })),
    smallButton("It did not", () => run("reply_settle", { arrived: false })),
    !retried && smallButton("Send again", retry),
  ];
}
