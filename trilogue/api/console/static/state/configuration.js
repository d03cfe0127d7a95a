// Accounts, their routes and their webhooks.

import { Remote } from "../lib/remote.js";
import { call } from "../net/api.js";
import { bindings, owners } from "./contacts.js";
import { may, session } from "./session.js";

export const list = async (operation, body) => (await call(operation, body)).items;

export const accounts = new Remote(() => list("account_list"));

export const routes = new Remote(() =>
  may.inspect() ? list("route_list", { account: session.caller.account }) : [],
);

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
