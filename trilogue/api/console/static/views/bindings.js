// Whose messages go to which session, as each end shows it.

import { h } from "../lib/dom.js";
import { fullTime } from "../lib/format.js";
import { call } from "../net/api.js";
import { linkTo, linkToSession } from "../state/address.js";
import { accountNames } from "../state/configuration.js";
import { bindings, bindingsFrom, bindingsTo } from "../state/contacts.js";
import { inbox } from "../state/inbox.js";
import { may } from "../state/operator.js";
import { sessionName } from "../state/sessions.js";
import { smallButton } from "./controls.js";
import { confirm, openDialog } from "./dialog.js";
import { field, select } from "./fields.js";
import { icon } from "./icons.js";
import { outdated } from "./loading.js";
import { warning } from "./parts.js";

export function sessionLink(id) {
  const name = h("bdi", sessionName(id));
  return may.oversee() ? h("a", { href: linkToSession(id) }, name) : name;
}

export const boundTo = (chat) =>
  strip(bindingsFrom(chat), ({ sender, sessionId }) => [
    sender ? ["Messages from ", h("bdi", sender)] : "Messages here",
    " go to the session ",
    sessionLink(sessionId),
    ", in place of any route",
  ]);

export const boundFrom = (session) =>
  strip(bindingsTo(session), ({ alias, conversation, sender }) => [
    "It gets the messages of ",
    sender && [h("bdi", sender), " in "],
    h("a", { href: linkTo({ account: alias, conversation }) }, h("bdi", conversation)),
    ` on ${alias}`,
  ]);

function strip(found, describe) {
  const line = (binding) =>
    h(
      "li",
      icon("link"),
      h(
        "p",
        describe(binding),
        binding.expiresTs && ` until ${fullTime(binding.expiresTs / 1000)}`,
      ),
      may.configure() && smallButton("Unbind", () => unbind(binding)),
    );
  return [
    outdated(bindings, "The bindings"),
    found.length > 0 && h("ul.bound", { "aria-label": "Bindings" }, found.map(line)),
  ];
}

async function change(operation, body) {
  await call(operation, body);
  bindings.refresh();
}

function unbind({ alias, source, contact_ref }) {
  const effect = "Their next messages go to the account's routes, and not to the session.";
  confirm("Unbind this contact?", effect, "Unbind", () =>
    change("binding_delete", { alias, source, contact_ref }),
  );
}

export function bind(sessionId) {
  let account = accountNames()[0];
  const known = () =>
    (inbox.shown.value?.rows ?? []).filter((row) => row.account === account && !row.thread);
  openDialog({
    title: "Bind a contact",
    body: () => [
      warning("A person whom you bind speaks to this session with your authority."),
      select(
        "Account",
        "alias",
        accountNames().map((name) => [name]),
        { required: true, onchange: ({ target }) => (account = target.value) },
      ),
      field("Conversation", "contact_ref", {
        required: true,
        hint: "Its id on the platform.",
        suggestions: known().map(({ conversation, title }) => [conversation, title]),
      }),
      field("Ends after", "expires_in", { hint: "Such as 2h or 7d. Empty is for good." }),
    ],
    action: "Bind",
    submit: (values) =>
      change("binding_create", { ...values, expires_in: values.expires_in || null, sessionId }),
  });
}
