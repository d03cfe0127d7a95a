// An account's owners, and pairing with a new one.

import { h, redraw } from "../lib/dom.js";
import { clock, now, shortDate } from "../lib/format.js";
import { sleep } from "../lib/sleep.js";
import { call } from "../net/api.js";
import { owners } from "../state/contacts.js";
import { may } from "../state/operator.js";
import { addButton, smallButton } from "./controls.js";
import { confirm, openDialog } from "./dialog.js";
import { remote } from "./loading.js";
import { chip, declaredChip, warning } from "./parts.js";

const RETRY = 2000;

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
    h("header", h("h3", "Owners"), mayPair && addButton("Pair an owner", () => pair(name))),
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
      ? may.configure() && smallButton("Remove", remove, { class: "risky" })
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
    warning("Whoever sends it first speaks with your authority."),
  ];
  const outcome = ({ owner, problem = "The code has expired." }) =>
    h(
      "p",
      { role: "status" },
      owner ? [h("bdi", owner.name || owner.id), " is now an owner."] : problem,
    );
  async function wait() {
    while (open && standing.status === "pending") {
      standing = await call("pairing_wait", { id }).catch(async (error) => {
        if (!error.inDoubt) return { problem: error.message };
        await sleep(RETRY);
        return now() < expiresAt ? standing : { status: "expired" };
      });
      redraw();
    }
  }
  openDialog({
    title: "Pair an owner",
    body: () => (standing.status === "pending" ? invitation() : outcome(standing)),
    cancel: () => (open = false),
  });
  wait(); // Not awaited, or the button that started this would stay busy.
}
