// In the account form: picking an identity that the server has, or logging in as another.

import { h } from "../lib/dom.js";
import { smallButton } from "./controls.js";
import { chip } from "./parts.js";

/** `pick(options)` is given the account options that name a candidate. */
export function identityPicker({ abilities }, identities, pick) {
  const [lists, logsIn] = ["candidates", "login"].map((ability) => abilities.includes(ability));
  if (!lists && !logsIn) return null;
  return h(
    "section.identities",
    { "aria-label": "On the server" },
    h(
      "header",
      h("h3", "On the server"),
      lists && smallButton("Look again", () => identities.candidates.hurry()),
      logsIn &&
        (identities.loggingIn
          ? smallButton("Cancel the login", () => identities.cancelLogin())
          : smallButton("Log in", () => identities.logIn())),
    ),
    lists && candidates(identities.candidates, pick),
    identities.login && h("p", { role: "status" }, progress(identities.login)),
  );
}

function candidates({ value, error }, pick) {
  if (error) return h("p.error", error.message);
  if (!value?.length) return h("p.muted", value ? "Nobody is logged in." : "Looking…");
  return value.map(({ id, name, authorization: { state }, options }) =>
    h(
      "label.check",
      { key: id },
      h("input", { type: "radio", name: "candidate", onchange: () => pick(options) }),
      h("bdi", name || id),
      name && h("small", id),
      ["required", "failed"].includes(state) && chip("Needs a login", "warn"),
    ),
  );
}

function progress({ state, prompt, reason }) {
  if (state === "starting") return "Starting the login…";
  if (state !== "waiting")
    return `The login ${state === "cancelled" ? "was " : ""}${state}. ${reason ?? ""}`;
  const { url, code } = prompt;
  const link = { href: url, target: "_blank", rel: "noreferrer" };
  return [
    "Open ",
    /^https?:\/\//.test(url) ? h("a", link, url) : url,
    code ? [" and enter ", h("kbd", code)] : ".",
  ];
}
