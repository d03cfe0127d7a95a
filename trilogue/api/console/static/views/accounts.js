// Each account, with its state, its routes and its owners.

import { h } from "../lib/dom.js";
import { clock, dotted, sentence, span } from "../lib/format.js";
import { call } from "../net/api.js";
import { accounts, routes } from "../state/configuration.js";
import { may } from "../state/operator.js";
import { addAccount, replaceCredentials } from "./account-form.js";
import { button, smallButton } from "./controls.js";
import { confirm } from "./dialog.js";
import { icon } from "./icons.js";
import { remote } from "./loading.js";
import { ownerList } from "./owners.js";
import { avatar, declaredChip, empty, platformName } from "./parts.js";
import { routeList } from "./routes.js";
import { toast } from "./toast.js";
import { webhookCard } from "./webhooks.js";

const TONES = {
  running: "good",
  ready: "good",
  connected: "good",
  reconnecting: "warn",
  required: "bad",
  failed: "bad",
};

const STOPS = new Map([
  ["manual", "The account is disconnected."],
  ["account-paused", "The account is paused."],
  ["authorization-required", "It starts once the credentials are accepted."],
  ["no-enabled-route", "It starts once a route is enabled."],
]);

export function accountsPage() {
  const mayAdd = may.configure() && may.seeEveryAccount();
  const none = empty(
    "accounts",
    "No accounts yet",
    "An account is one identity on one chat platform.",
  );
  return h(
    "div.page",
    h(
      "header",
      h("h1", "Accounts"),
      mayAdd && button([icon("plus"), "Add an account"], addAccount, { class: "primary" }),
    ),
    remote(accounts, (all) => (all.length ? all.map(card) : none)),
    may.seeEveryAccount() && webhookCard(),
  );
}

function card(account) {
  const { name, platform, identity, declared } = account;
  const own = (all) =>
    routeList(
      account,
      all.filter((route) => route.account === name),
    );
  return h(
    "section.card.account",
    { key: name, "aria-label": name },
    h(
      "header",
      avatar(name),
      h(
        "div.who",
        h("h2", name),
        h(
          "p",
          dotted(
            platformName(platform),
            identity?.name || identity?.id,
            account.receive_only && "only receives",
          ),
        ),
      ),
      declared && declaredChip(),
      may.configure() && h("div.actions", actions(account)),
    ),
    facts(account),
    remote(routes, own),
    ownerList(account),
  );
}

function facts({ connection, paused, authorization, listener, oldest_waiting_age: waited }) {
  const fact = (name, state, note) =>
    h(
      "div",
      h("dt", name),
      h("dd", h("span.state", { class: TONES[state] }, sentence(state)), note && h("small", note)),
    );
  const polled = listener.last_poll_at && `Last heard at ${clock(listener.last_poll_at)}`;
  return h(
    "dl.states",
    fact(
      "Connection",
      paused ? "paused" : connection,
      waited > 5 && `A message has waited ${span(waited)}`,
    ),
    fact("Authorization", authorization.state, authorization.reason),
    fact("Listener", listener.state, STOPS.get(listener.reason) ?? listener.reason ?? polled),
  );
}

function actions(account) {
  const { name, paused, declared, revision } = account;
  const connected = account.connection === "connected";
  const set = (change) => () => call("account_set", { account: name, revision, ...change });
  async function refresh() {
    const { authorization } = await call("account_refresh", { account: name });
    accounts.refresh();
    if (authorization.state === "ready") toast(`The credentials of ${name} are good.`);
    else toast(authorization.reason ?? "The credentials could not be checked.", "bad");
  }
  const remove = () =>
    confirm(
      `Delete ${name}?`,
      "Its credentials and routes go with it. Its history stays.",
      "Delete",
      () => call("account_delete", { account: name, revision }),
    );
  return [
    smallButton(paused ? "Resume" : "Pause", set({ paused: !paused })),
    smallButton("Refresh", refresh, {
      title: "Check the credentials, and restart a failed listener",
    }),
    smallButton(connected ? "Disconnect" : "Reconnect", set({ connected: !connected })),
    !declared &&
      !account.receive_only &&
      smallButton("Credentials", () => replaceCredentials(account)),
    !declared && smallButton("Delete", remove, { class: "risky" }),
  ];
}
