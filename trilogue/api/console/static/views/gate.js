// What shows until someone is signed in.

import { h, redraw } from "../lib/dom.js";
import { operator, signIn } from "../state/operator.js";
import { field } from "./fields.js";
import { loading } from "./loading.js";
import { empty } from "./parts.js";

export function gate() {
  document.title = "Trilogue";
  if (operator.state === "starting") return h("main.gate", loading());
  if (operator.state === "unreachable") {
    return h("main.gate", empty("alert", operator.notice, "This page keeps trying."));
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
        h("code", "trilogue console"),
        " prints, or paste a token.",
      ),
      field("Token", "token", {
        type: "password",
        autocomplete: "current-password",
        required: true,
        created: (input) => input.focus(),
      }),
      operator.notice && h("p.error", { role: "alert" }, operator.notice),
      h("button.button.primary", "Sign in"),
    ),
  );
}

async function onsubmit({ target }) {
  try {
    await signIn(target.elements.token.value.trim());
  } catch (error) {
    operator.notice =
      error.status === 401 ? "That token is wrong, or has been revoked." : error.message;
    redraw();
  }
}
