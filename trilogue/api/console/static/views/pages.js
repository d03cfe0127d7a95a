// The pages, who may see each, and what it reads as it is entered and while it is open.

import { address } from "../state/address.js";
import { accounts, webhooks } from "../state/configuration.js";
import { may } from "../state/operator.js";
import { rehearsals } from "../state/rehearsals.js";
import { sessions } from "../state/sessions.js";
import { accountsPage } from "./accounts.js";
import { activityPage, traffic } from "./activity.js";
import { inboxPage } from "./inbox.js";
import { rehearsalsPage } from "./rehearsals.js";
import { report, runtimePage } from "./runtime.js";
import { sessionsPage } from "./sessions.js";

const PAGES = [
  { name: "inbox", title: "Inbox", view: inboxPage },
  {
    name: "sessions",
    title: "Sessions",
    view: sessionsPage,
    allowed: may.oversee,
    enter: () => sessions.hurry(),
  },
  {
    name: "rehearsals",
    title: "Rehearsals",
    view: rehearsalsPage,
    allowed: may.oversee,
    enter: () => rehearsals.hurry(),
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

export const pages = () => PAGES.filter((page) => page.allowed?.() ?? true);

export const currentPage = () => pages().find((page) => page.name === address().page) ?? PAGES[0];
