// Who is at the console, and what their role lets them do.

import { redraw } from "../lib/dom.js";
import { access, call, request, token } from "../net/api.js";
import { Draft } from "./draft.js";

export const operator = {
  /** "starting", "unreachable", "signed-out" or "signed-in" */
  state: "starting",
  caller: null,
  notice: null,
  /** In the demo, the conversation in which the visitor is the customer. */
  demo: null,
};

const is = (...roles) => roles.includes(operator.caller.role);

// The runtime enforces these. Here they only keep useless controls out of sight.
export const may = {
  act: () => is("admin", "staff"),
  inspect: () => is("admin", "read-only"),
  configure: () => is("admin"),
  seeEveryAccount: () => !operator.caller.account,
  oversee: () => may.inspect() && may.seeEveryAccount(),
};

access.addEventListener("unauthorized", () => {
  if (operator.state === "signed-in") operator.notice = "You have been signed out.";
  operator.state = "signed-out";
  redraw();
});

// Tabs share the token, so another's signing in or out changes who is calling from this one.
token.watch(async () => {
  const caller = await call("caller_get").catch(() => null); // A 401 is heard above.
  const isSame =
    operator.state === "signed-in" && JSON.stringify(caller) === JSON.stringify(operator.caller);
  if (caller && !isSame) location.reload();
});

export const linkCode = () => new URLSearchParams(location.hash.slice(1)).get("code");

/** Learn who is calling: by the link's code, a kept token, or the host's own cookie. */
export async function identify() {
  const code = linkCode();
  if (code) {
    history.replaceState(null, "", "#/inbox");
    await request("api/sign_in", { code }, null).then(
      (answer) => token.set(answer.token),
      (error) => (operator.notice = error.message),
    );
  }
  try {
    operator.caller = await call("caller_get");
    operator.demo = await request("demo").catch(() => null);
    operator.state = "signed-in";
  } catch (error) {
    if (error.status === 401 && token.get()) {
      token.clear();
      return identify(); // A stale token must not hide a good cookie.
    }
    if (error.status !== 401) [operator.state, operator.notice] = ["unreachable", error.message];
  }
  redraw();
}

export async function signIn(secret) {
  if (!/^[!-~]+$/.test(secret)) throw new Error("That is not a token.");
  await request("api/caller_get", {}, secret);
  token.set(secret);
  location.reload();
}

export function signOut() {
  token.clear();
  Draft.forgetAll();
  location.reload();
}
