// What shows until someone is signed in.

import { h, redraw } from "../lib/dom.js";
import { session, signIn } from "../state/session.js";
import { field } from "./dialog.js";
import { empty, loading } from "./parts.js";

export function gate() {
  document.title = "Trilogue";
  if (session.state === "starting") return h("main.gate", loading());
  if (session.state === "unreachable") {
    return h("main.gate", empty("alert", session.notice, "This page keeps trying."));
  }
  return h(
    "main.gate",
    h(
      "form.card",
      { onsubmit },
      h("img", { src: "console/icon.svg", alt: "", width: 40, height: 40 }),
      h("h1", "Sign in to Trilogue"),
      h(
        "p.muted",
        "Open the link that ",
        h("code", "trilogue serve"),
        " printed, or paste a token.",
      ),
      field("Token", "token", {
        type: "password",
        autocomplete: "current-password",
        required: true,
        created: (input) => input.focus(),
      }),
      session.notice && h("p.error", { role: "alert" }, session.notice),
      h("button.button.primary", "Sign in"),
    ),
  );
}

async function onsubmit({ target }) {
  try {
    await signIn(target.elements.token.value.trim());
  } catch (error) {
    session.notice =
      error.status === 401 ? "That token is wrong, or has been revoked." : error.message;
    redraw();
  }
}
