// The frame around every page: navigation, permission requests, and word of a lost connection.

import { h } from "../lib/dom.js";
import { token } from "../net/api.js";
import { feed } from "../net/feed.js";
import { address } from "../state/address.js";
import { accounts, webhooks } from "../state/configuration.js";
import { rehearsals } from "../state/rehearsals.js";
import { may, session, signOut } from "../state/session.js";
import { permissions, sessions } from "../state/sessions.js";
import { accountsPage } from "./accounts.js";
import { activityPage, traffic } from "./activity.js";
import { dialog } from "./dialog.js";
import { icon } from "./icons.js";
import { flaggedCount, inboxPage } from "./inbox.js";
import { showShortcuts } from "./keyboard.js";
import { permissionRequests } from "./permissions.js";
import { rehearsalsPage } from "./rehearsals.js";
import { report, runtimePage } from "./runtime.js";
import { sessionsPage } from "./sessions.js";
import { toasts } from "./toast.js";

const PAGES = [
  { name: "inbox", title: "Inbox", view: inboxPage },
  {
    name: "sessions",
    title: "Sessions",
    view: sessionsPage,
    allowed: may.oversee,
    enter: () => sessions.refresh(),
  },
  {
    name: "rehearsals",
    title: "Rehearsals",
    view: rehearsalsPage,
    allowed: may.oversee,
    enter: () => rehearsals.refresh(),
  },
  {
    name: "activity",
    title: "Activity",
    view: activityPage,
    poll: () => traffic.refresh(),
    every: 5000,
  },
  {
    name: "accounts",
    title: "Accounts",
    view: accountsPage,
    allowed: may.inspect,
    poll() {
      accounts.refresh();
      if (may.seeEveryAccount()) webhooks.refresh();
    },
    every: 10_000,
  },
  {
    name: "runtime",
    title: "Runtime",
    view: runtimePage,
    allowed: may.oversee,
    poll: () => report.refresh(),
    every: 2000,
  },
];

const pages = () => PAGES.filter((page) => page.allowed?.() ?? true);

export const currentPage = () => pages().find((page) => page.name === address().page) ?? PAGES[0];

export function shell() {
  const page = currentPage();
  const flagged = flaggedCount();
  const asking = permissions.value?.length ? "Permission needed · " : "";
  document.title = `${asking}${flagged ? `(${flagged}) ` : ""}${page.title} · Trilogue`;
  return h(
    "div.shell",
    { "data-feed": feed.state },
    feed.state === "offline" &&
      h(
        "p.offline",
        { role: "alert" },
        "The connection is lost. Reconnecting… Your drafts are kept.",
      ),
    permissionRequests(),
    navigation(page, flagged),
    h("main", { key: page.name, class: `page-${page.name}` }, page.view()),
    dialog(),
    toasts(),
  );
}

function navigation(current, flagged) {
  const link = (page, index) =>
    h(
      "a",
      {
        href: `#/${page.name}`,
        "aria-current": page === current && "page",
        "aria-keyshortcuts": index + 1,
      },
      icon(page.name),
      page.title,
      page.name === "inbox" && flagged && h("span.count.warn", { title: "Need you" }, flagged),
    );
  const { name, role } = session.caller;
  return h(
    "nav.rail",
    { "aria-label": "Pages" },
    h("img", { src: "console/icon.svg", alt: "Trilogue", width: 28, height: 28 }),
    pages().map(link),
    h(
      "button.keys",
      { onclick: showShortcuts, "aria-keyshortcuts": "?" },
      icon("keyboard"),
      "Keys",
    ),
    token.get() &&
      h("button", { onclick: signOut, title: `${name} (${role})` }, icon("leave"), "Sign out"),
  );
}
