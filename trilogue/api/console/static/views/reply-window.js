// Where a platform takes replies only for a while after the customer's last message.

import { h } from "../lib/dom.js";
import { now } from "../lib/format.js";
import { accountNamed } from "../state/configuration.js";
import { icon } from "./icons.js";

const SOON = 3600;

export function replyWindow({ scope, customer }) {
  const account = accountNamed(scope.account);
  if (!account?.reply_window || !customer.value) return null;
  const left = (customer.value.heard_at ?? -Infinity) + account.reply_window - now();
  const { template } = account.options;
  const afterwards = template
    ? `text goes in the template “${template}”, and files cannot be sent.`
    : "nothing can be sent.";
  return h(
    "p.reply-window",
    { class: left < SOON && (left > 0 || template ? "warn" : "bad") },
    icon("clock"),
    left > 0
      ? `The reply window closes in ${remaining(left)}. After that, ${afterwards}`
      : `The reply window is closed. Until they write, ${afterwards}`,
  );
}

function remaining(seconds) {
  const minutes = Math.ceil(seconds / 60);
  return [minutes >= 60 && `${Math.floor(minutes / 60)} h`, minutes % 60 && `${minutes % 60} min`]
    .filter(Boolean)
    .join(" ");
}
