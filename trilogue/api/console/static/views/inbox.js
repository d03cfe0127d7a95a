// The list of conversations, beside the open one.

import { h } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { holdScroll } from "../lib/scroll.js";
import { feed } from "../net/feed.js";
import { linkTo } from "../state/address.js";
import { accounts, trouble } from "../state/configuration.js";
import { inbox } from "../state/inbox.js";
import { live } from "../state/live.js";
import { may, session } from "../state/session.js";
import { playCustomer } from "./composer.js";
import { conversationPanes } from "./conversation.js";
import { icon } from "./icons.js";
import {
  avatar,
  button,
  chip,
  empty,
  failure,
  flag,
  loading,
  options,
  segments,
  time,
} from "./parts.js";

export function flaggedCount() {
  const { rows, more } = inbox.flagged.state;
  return rows.length ? `${rows.length}${more ? "+" : ""}` : "";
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
      session.demo &&
        may.act() &&
        button([icon("person"), "Play a customer"], playCustomer, { class: "small" }),
    ),
    inbox.accounts?.length > 1 &&
      h(
        "select",
        {
          "aria-label": "Account",
          onchange: ({ target }) => inbox.narrow({ account: target.value }),
        },
        options([["", "All accounts"], ...inbox.accounts.map((name) => [name])], account),
      ),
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
    return h(
      "p.warning",
      icon("alert"),
      may.inspect() ? h("a", { href: "#/accounts" }, text) : text,
    );
  });
}

function conversations() {
  const state = inbox.shown.state;
  return h(
    "div.scroller",
    { key: JSON.stringify(inbox.filter), updating: holdScroll },
    state.error &&
      state.rows.length > 0 &&
      feed.state === "live" &&
      failure(state.error, () => inbox.follow()),
    h("ul", state.rows.map(row)),
    state.more && button("Show more", () => inbox.showMore(), { class: "more" }),
    !state.rows.length && nothing(state),
  );
}

function nothing({ error, loading: waiting }) {
  const { search, needsYou } = inbox.filter;
  if (error) return failure(error, () => inbox.follow());
  if (waiting || !inbox.accounts) return loading();
  if (!inbox.accounts.length) {
    const add = may.configure() && h("a.button.primary", { href: "#/accounts" }, "Add an account");
    return empty(
      "accounts",
      "No accounts yet",
      "Conversations appear once an account is connected.",
      add,
    );
  }
  if (search.trim())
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

function row(customer) {
  const href = linkTo(customer);
  const tags = [
    ...customer.flags.map(flag),
    customer.paused && chip("Paused"),
    customer.kind === "group" && chip("Group"),
    customer.thread && chip(`Thread ${customer.thread}`),
    inbox.accounts.length > 1 && !inbox.filter.account && chip(customer.account, "plain"),
  ].filter(Boolean);
  return h(
    "li",
    { key: href },
    h(
      "a.row",
      {
        href,
        class: customer.unread > 0 && "unread",
        "aria-current": href === live.conversation?.key && "true",
      },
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
