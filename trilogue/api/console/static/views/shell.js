// The frame around every page: navigation, permission requests, and word of a lost connection.

import { h } from "../lib/dom.js";
import { token } from "../net/api.js";
import { feed } from "../net/feed.js";
import { operator, signOut } from "../state/operator.js";
import { permissions } from "../state/permissions.js";
import { confirm, dialog } from "./dialog.js";
import { icon } from "./icons.js";
import { flaggedCount } from "./inbox.js";
import { showShortcuts } from "./keyboard.js";
import { currentPage, pages } from "./pages.js";
import { permissionRequests } from "./permissions.js";
import { toasts } from "./toast.js";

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
    h("main", { key: page.name }, page.view()),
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
    token.get() && h("button", { onclick: askToSignOut }, icon("leave"), "Sign out"),
  );
}

function askToSignOut() {
  const { name, role } = operator.caller;
  const effect = `You are signed in as ${name}, with the role ${role}. Your drafts will be dropped, and you will need a token or a new link to come back.`;
  confirm("Sign out?", effect, "Sign out", signOut);
}
