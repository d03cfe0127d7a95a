// An account's owners, and pairing with a new one.

import { h, redraw } from "../lib/dom.js";
import { clock, now, shortDate } from "../lib/format.js";
import { call } from "../net/api.js";
import { owners } from "../state/contacts.js";
import { may } from "../state/session.js";
import { confirm, openDialog } from "./dialog.js";
import { icon } from "./icons.js";
import { button, chip, declaredChip, remote } from "./parts.js";

export function ownerList({ name, receive_only: receiveOnly }) {
  const mayPair = may.configure() && may.seeEveryAccount() && !receiveOnly;
  function list(all) {
    const own = all.filter((owner) => owner.alias === name);
    if (!own.length) return h("p.muted", "Nobody speaks with your authority on this account.");
    return h(
      "ul",
      own.map((owner) => row(owner, may.seeEveryAccount() && owner === all[0])),
    );
  }
  return h(
    "div.owners",
    h(
      "header",
      h("h3", "Owners"),
      mayPair && button([icon("plus"), "Pair an owner"], () => pair(name), { class: "small" }),
    ),
    remote(owners, list),
  );
}

function row({ alias, id, name, paired_at: pairedAt }, isDefault) {
  const remove = () =>
    confirm(`Remove ${name || id}?`, "They no longer speak with your authority.", "Remove", () =>
      call("owner_delete", { alias, id }),
    );
  return h(
    "li",
    { key: id },
    h(
      "div.who",
      h("strong", h("bdi", name || id)),
      pairedAt && h("p", h("bdi", id), ` · paired ${shortDate(pairedAt)}`),
    ),
    isDefault && chip("Default recipient", "info"),
    pairedAt
      ? may.configure() && button("Remove", remove, { class: "small risky" })
      : declaredChip(),
  );
}

async function pair(alias) {
  const { id, code, link, expires_at: expiresAt } = await call("pairing_start", { alias });
  let [standing, open] = [{ status: "pending" }, true];
  const invitation = () => [
    h("p", `Send this code to ${alias} in a direct chat, before ${clock(expiresAt)}:`),
    h("p", h("kbd.whole", code)),
    link && h("p", h("a", { href: link, target: "_blank", rel: "noreferrer" }, "Or open the chat")),
    h("p.warning", icon("alert"), "Whoever sends it first speaks with your authority."),
  ];
  const outcome = ({ owner }) =>
    h(
      "p",
      { role: "status" },
      owner ? [h("bdi", owner.name || owner.id), " is now an owner."] : "The code has expired.",
    );
  openDialog({
    title: "Pair an owner",
    body: () => (standing.status === "pending" ? invitation() : outcome(standing)),
    cancel: () => (open = false),
  });
  // The button that started this must not stay busy for the wait.
  (async () => {
    while (open && standing.status === "pending") {
      standing = await call("pairing_wait", { id }).catch(async () => {
        await new Promise((wake) => setTimeout(wake, 2000));
        return now() < expiresAt ? standing : { status: "expired" };
      });
      redraw();
    }
  })();
}
