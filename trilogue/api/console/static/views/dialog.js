// The one modal form.

import { h, redraw } from "../lib/dom.js";
import { toast } from "./toast.js";

let current = null;
let opened = 0;

/**
 * `body()` draws the fields, and `submit(values)` gets them by name. The form closes when that
 * returns, and shows the error if it throws. `cancel()` runs if it is dismissed.
 */
export function openDialog(form) {
  current = { ...form, key: ++opened, error: null, busy: false };
  redraw();
}

export function confirm(title, text, action, submit) {
  openDialog({ title, body: () => h("p", text), action, dangerous: true, submit });
}

export function dialog() {
  const form = current;
  if (!form) return null;
  const close = ({ target }) => target.closest("dialog").close();

  async function onsubmit(event) {
    if (form.busy) return;
    Object.assign(form, { busy: true, error: null });
    try {
      await form.submit(Object.fromEntries(new FormData(event.target)));
      form.submitted = true;
      if (current === form) close(event);
    } catch (error) {
      if (current === form) form.error = error.message;
      else toast(error.message, "bad");
    }
    form.busy = false;
    redraw();
  }

  function onclose() {
    if (current === form) current = null;
    if (!form.submitted) form.cancel?.();
  }

  const tone = form.dangerous ? "danger" : "primary";
  return h(
    "dialog",
    { key: form.key, "aria-label": form.title, created: (element) => element.showModal(), onclose },
    h(
      "form",
      { onsubmit, autocomplete: "off" },
      h("h2", form.title),
      h("div.fields", form.body()),
      form.error && h("p.error", { role: "alert" }, form.error),
      h(
        "footer",
        h("button.button", { type: "button", onclick: close }, form.submit ? "Cancel" : "Close"),
        form.submit &&
          h("button.button", { class: tone, "aria-busy": String(form.busy) }, form.action),
      ),
    ),
  );
}
