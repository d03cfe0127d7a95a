// Accounts, their routes and their webhooks, and the presets.

import { Remote } from "../lib/remote.js";
import { call, list } from "../net/api.js";
import { bindings, owners } from "./contacts.js";
import { may } from "./operator.js";

export const accounts = new Remote(() => list("account_list"));

export const accountNamed = (wanted) => accounts.value?.find(({ name }) => name === wanted);
export const accountNames = () => (accounts.value ?? []).map(({ name }) => name);

export const routes = new Remote(() => (may.inspect() ? list("route_list") : []));

export const webhooks = new Remote(async () => {
  const [endpoints, report] = await Promise.all([
    list("inbound_endpoint_list"),
    call("runtime_status"),
  ]);
  return { endpoints, publicUrl: report.public_url };
});

export function refreshConfiguration() {
  accounts.refresh();
  routes.refresh();
  owners.refresh();
  bindings.refresh();
}

/** Why an account's customers are not being answered, if there is a reason. */
export function trouble({ connection, paused, authorization, listener }) {
  if (connection === "disconnected") return "is disconnected";
  if (["required", "failed"].includes(authorization.state)) return "needs new credentials";
  if (listener.state === "failed") return "has stopped listening";
  if (listener.state === "reconnecting") return "is reconnecting";
  return paused ? "is paused" : null;
}

/** Whom a route answers. */
export function subject({ kind, target }) {
  if (target === "all") return kind === "direct" ? "All direct chats" : "All groups";
  return `${kind === "direct" ? "Direct chat" : "Group"} ${target}`;
}

/** The configured presets and the saved ones, as choices, with the default one first. */
export async function presetChoices() {
  const [configured, saved] = await Promise.all([list("preset_list"), list("preset_list_saved")]);
  return [
    ...configured.sort((a, b) => b.is_default - a.is_default).map(({ name }) => [name]),
    ...saved.map(({ id, label }) => [id, `${label} (saved)`]),
  ];
}
