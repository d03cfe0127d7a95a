// The list of conversations, beside the open one.

import { h } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { holdScroll } from "../lib/scroll.js";
import { linkTo } from "../state/address.js";
import { accounts, trouble } from "../state/configuration.js";
import { inbox } from "../state/inbox.js";
import { live } from "../state/live.js";
import { may, operator } from "../state/operator.js";
import { playCustomer } from "./composer.js";
import { accountPicker, rowProps, segments, smallButton } from "./controls.js";
import { conversationPanes } from "./conversation.js";
import { icon } from "./icons.js";
import { notLoaded, remote, showMore } from "./loading.js";
import { avatar, chip, empty, flag, time, warning } from "./parts.js";

export function flaggedCount() {
  const { rows, more } = inbox.flagged.value ?? {};
  return rows?.length ? `${rows.length}${more ? "+" : ""}` : "";
}

export function inboxPage() {
  const placeholder = empty(
    "inbox",
    "Choose a conversation",
    "J and K move through the list, and ? shows every key.",
  );
  return h(
    "div.inbox",
    { class: live.conversation && "open" },
    h("section.list", { "aria-label": "Conversations" }, filters(), warnings(), conversations()),
    live.conversation ? conversationPanes(live.conversation) : h("div.unchosen", placeholder),
  );
}

function filters() {
  const { account, search, needsYou } = inbox.filter;
  const flagged = flaggedCount();
  const views = [
    [false, "All", { "aria-keyshortcuts": needsYou && "N" }],
    [
      true,
      ["Needs you", flagged && h("span.count.warn", flagged)],
      { "aria-keyshortcuts": !needsYou && "N" },
    ],
  ];
  return h(
    "header",
    h(
      "div.title",
      h("h1", "Inbox"),
      operator.demo && may.act() && smallButton([icon("person"), "Play a customer"], playCustomer),
    ),
    accountPicker(account, (account) => inbox.narrow({ account })),
    h("input", {
      type: "search",
      placeholder: "Search names and latest messages",
      "aria-label": "Search",
      "aria-keyshortcuts": "/",
      maxlength: 256,
      value: search,
      oninput: ({ target }) => inbox.narrow({ search: target.value }),
    }),
    segments("View", views, needsYou, (value) => inbox.narrow({ needsYou: value })),
  );
}

function warnings() {
  return (accounts.value ?? []).filter(trouble).map((account) => {
    const text = `${account.name} ${trouble(account)}.`;
    return warning(may.inspect() ? h("a", { href: "#/accounts" }, text) : text);
  });
}

function conversations() {
  const { shown } = inbox;
  return h(
    "div.scroller",
    // The answer to another query starts at its top.
    { key: JSON.stringify(shown.value?.query), updating: holdScroll },
    accounts.value ? remote(shown, contents) : notLoaded(accounts),
  );
}

function contents({ rows, query }) {
  if (!rows.length) return nothing(query);
  const props = rowProps(rows.map(linkTo), live.conversation?.key);
  const namesAccount = accounts.value.length > 1 && !query.account;
  return [
    h(
      "ul",
      rows.map((customer) => row(customer, props(linkTo(customer)), namesAccount)),
    ),
    showMore(inbox.shown),
  ];
}

function nothing({ search, needs_you: needsYou }) {
  if (!accounts.value.length) {
    const add = may.configure() && h("a.button.primary", { href: "#/accounts" }, "Add an account");
    return empty(
      "accounts",
      "No accounts yet",
      "Conversations appear once an account is connected.",
      add,
    );
  }
  if (search)
    return empty("inbox", "No matches", "Search looks at names, ids and each latest message.");
  if (needsYou) {
    return empty(
      "check",
      "Nothing needs you",
      "Handoffs, approvals, unanswered messages and failures land here.",
    );
  }
  return empty(
    "inbox",
    "No conversations yet",
    "Write to one of your accounts, and it appears here at once.",
  );
}

function row(customer, props, namesAccount) {
  const tags = [
    ...customer.flags.map(flag),
    customer.paused && chip("Paused"),
    customer.kind === "group" && chip("Group"),
    customer.thread && chip(`Thread ${customer.thread}`),
    namesAccount && chip(customer.account, "plain"),
  ].filter(Boolean);
  return h(
    "li",
    { key: props.href },
    h(
      "a.row",
      { ...props, class: customer.unread > 0 && "unread" },
      avatar(customer.title),
      h("strong", { dir: "auto" }, customer.title),
      customer.last_message_at > 0 && time(customer.last_message_at, ago(customer.last_message_at)),
      h("span.preview", { dir: "auto" }, customer.preview),
      customer.unread > 0 &&
        h("span.count", { title: "Unread" }, customer.unread > 99 ? "99+" : customer.unread),
      tags.length > 0 && h("span.tags", tags),
    ),
  );
}
