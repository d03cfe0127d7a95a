// Who is at the console, and what their role lets them do.

import { redraw } from "../lib/dom.js";
import { access, call, request, token } from "../net/api.js";

export const session = {
  /** "starting", "unreachable", "signed-out" or "signed-in" */
  state: "starting",
  caller: null,
  notice: null,
  /** In the demo, the conversation in which the visitor is the customer. */
  demo: null,
};

const is = (...roles) => roles.includes(session.caller.role);

// The runtime enforces these. Here they only keep useless controls out of sight.
export const may = {
  act: () => is("admin", "staff"),
  inspect: () => is("admin", "read-only"),
  configure: () => is("admin"),
  seeEveryAccount: () => !session.caller.account,
  oversee: () => may.inspect() && may.seeEveryAccount(),
};

access.addEventListener("unauthorized", () => {
  if (session.state === "signed-in") session.notice = "You have been signed out.";
  session.state = "signed-out";
  redraw();
});

export const linkCode = () => new URLSearchParams(location.hash.slice(1)).get("code");

/** Learn who is calling: by the link's code, a kept token, or the host's own cookie. */
export async function identify() {
  const code = linkCode();
  if (code) {
    history.replaceState(null, "", "#/inbox");
    await request("api/sign_in", { code }, null).then(
      (answer) => token.set(answer.token),
      (error) => (session.notice = error.message),
    );
  }
  try {
    session.caller = await call("caller_get");
    session.demo = await request("demo").catch(() => null);
    session.state = "signed-in";
  } catch (error) {
    if (error.status === 401 && token.get()) {
      token.clear();
      return identify(); // A stale token must not hide a good cookie.
    }
    if (error.status !== 401) [session.state, session.notice] = ["unreachable", error.message];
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
  sessionStorage.clear();
  location.reload();
}
