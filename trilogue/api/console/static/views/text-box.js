// A box to write in, whose text is a draft's.

import { h } from "../lib/dom.js";
import { smallButton } from "./controls.js";
import { fileLabel } from "./files.js";
import { icon } from "./icons.js";
import { isComposing } from "./keyboard.js";

const touchScreen = matchMedia("(pointer: coarse)");

export function textBox(draft, box, { label, action, shortcut, send, takesFiles }, ...controls) {
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || isComposing(event) || touchScreen.matches)
      return;
    event.preventDefault();
    send();
  }
  function takeFiles(event) {
    const { files, types } = event.clipboardData ?? event.dataTransfer;
    // Text copied from an office program comes with a picture of itself.
    if (!takesFiles || !files.length || types.includes("text/rtf")) return;
    event.preventDefault();
    draft.attach(files);
  }
  const error = draft.errors[box];
  const advice =
    error?.inDoubt && box !== "customer" && " Try again: the same text is never sent twice.";
  return h(
    "form.composer",
    { class: box, onsubmit: send },
    error && h("p.error", { role: "alert" }, error.message, advice),
    takesFiles && attached(draft),
    h("textarea", {
      key: box,
      rows: 2,
      dir: "auto",
      placeholder: `${label}…`,
      "aria-label": label,
      "aria-keyshortcuts": shortcut,
      value: draft.text(box),
      oninput: ({ target }) => draft.write(box, target.value),
      onkeydown,
      onpaste: takeFiles,
      ondrop: takeFiles,
    }),
    h(
      "footer",
      controls,
      h("button.button.primary.small", { "aria-busy": String(draft.busy.has(box)) }, action),
    ),
  );
}

export function attachButton(draft) {
  function onchange({ target }) {
    draft.attach(target.files);
    target.value = ""; // So that the same file can be picked again.
  }
  return h(
    "label.attach",
    icon("clip"),
    "Attach",
    h("input", { type: "file", multiple: true, onchange }),
  );
}

function attached(draft) {
  const item = (file) =>
    h(
      "li",
      fileLabel(file),
      smallButton(icon("cross"), () => draft.detach(file), {
        class: "quiet",
        "aria-label": `Remove ${file.name}`,
      }),
    );
  return draft.files.length > 0 && h("ul.attached", draft.files.map(item));
}
