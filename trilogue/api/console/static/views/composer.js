// The boxes to write in: a reply, a private word to the agent, or in the demo a customer's message.

import { h, redraw } from "../lib/dom.js";
import { request } from "../net/api.js";
import { linkTo } from "../state/address.js";
import { openAddressed } from "../state/live.js";
import { session } from "../state/session.js";
import { attachButton, attached } from "./files.js";
import { showLatest } from "./messages.js";
import { segments, toggle } from "./parts.js";

const touchScreen = matchMedia("(pointer: coarse)");
let asCustomer = true;

export function playCustomer() {
  asCustomer = true;
  location.hash = linkTo(session.demo);
  openAddressed();
  redraw(() => document.querySelector(".chat textarea").focus());
}

export function composer({ key, draft, replies }) {
  // After a reload, the outbox tells whether the last try was stored after all.
  const attempt = draft.attempts.reply;
  if (attempt && replies.has(attempt.id)) draft.stored("reply", attempt.id);

  const playable = session.demo && key === linkTo(session.demo);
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
  const { conversation } = session.demo;
  return draft.submit("customer", ({ text }) =>
    request("demo/say", { conversation, name: "Visitor", text }),
  );
}

export function textBox(draft, box, { label, action, shortcut, send, takesFiles }, ...controls) {
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || touchScreen.matches) return;
    event.preventDefault();
    send();
  }
  function takeFiles(event) {
    const { files, types } = event.clipboardData ?? event.dataTransfer;
    // Text copied from an office program comes with a picture of itself.
    if (!takesFiles || !files.length || types.includes("text/rtf")) return;
    event.preventDefault();
    draft.attach(files);
  }
  const error = draft.errors[box];
  const advice =
    error?.inDoubt && box !== "customer" && " Try again: the same text is never sent twice.";
  return h(
    "form.composer",
    { key: box, class: box, onsubmit: send },
    error && h("p.error", { role: "alert" }, error.message, advice),
    takesFiles && attached(draft),
    h("textarea", {
      rows: 2,
      dir: "auto",
      maxlength: 100_000,
      placeholder: `${label}…`,
      "aria-label": label,
      "aria-keyshortcuts": shortcut,
      value: draft.text(box),
      oninput: ({ target }) => draft.write(box, target.value),
      onkeydown,
      onpaste: takeFiles,
      ondrop: takeFiles,
    }),
    h(
      "footer",
      controls,
      h("button.button.primary.small", { "aria-busy": String(draft.busy.has(box)) }, action),
    ),
  );
}
