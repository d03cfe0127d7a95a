// The box under a conversation: for a reply, or in the demo for a customer's message.

import { redraw } from "../lib/dom.js";
import { request } from "../net/api.js";
import { linkTo } from "../state/address.js";
import { openAddressed } from "../state/live.js";
import { operator } from "../state/operator.js";
import { segments, toggle } from "./controls.js";
import { showLatest } from "./messages.js";
import { attachButton, textBox } from "./text-box.js";

let asCustomer = true;

export function playCustomer() {
  asCustomer = true;
  location.hash = linkTo(operator.demo);
  openAddressed();
  redraw(() => document.querySelector(".chat textarea").focus());
}

export function composer({ key, draft, replies }) {
  // After a reload, the outbox tells whether the last try was stored after all.
  const attempt = draft.attempts.reply;
  if (attempt && replies.has(attempt.id)) draft.stored("reply", attempt.id);

  const playable = operator.demo && key === linkTo(operator.demo);
  const roles = [
    [true, "As the customer"],
    [false, "As the operator"],
  ];
  const role = playable && segments("Write as", roles, asCustomer, (value) => (asCustomer = value));
  if (playable && asCustomer) {
    const send = () => sayAsCustomer(draft);
    return textBox(
      draft,
      "customer",
      { label: "Write as the customer", action: "Say it", shortcut: "R", send },
      role,
    );
  }
  const takeOver = toggle("Take over", draft, "takeOver", "Pause the agent until you resume it");
  const send = () => {
    showLatest();
    draft.reply();
  };
  return textBox(
    draft,
    "reply",
    { label: "Reply", action: "Send", shortcut: "R", send, takesFiles: true },
    role,
    attachButton(draft),
    takeOver,
  );
}

function sayAsCustomer(draft) {
  const { conversation } = operator.demo;
  return draft.submit("customer", ({ text }) =>
    request("demo/say", { conversation, name: "Visitor", text }),
  );
}
