// The fields of forms. They are uncontrolled: a redraw leaves what was typed.

import { h } from "../lib/dom.js";
import { options } from "./controls.js";

function withLabel(label, name, hint, tag, props, ...children) {
  const id = `field-${name}`;
  return h(
    "div.field",
    { key: name },
    h("label", { for: id }, label),
    h(tag, { id, name, "aria-describedby": hint && `${id}-hint`, ...props }, children),
    hint && h("small", { id: `${id}-hint` }, hint),
  );
}

/** `suggestions` are `[value, label?]`, which the browser offers as the field is typed in. */
export function field(label, name, { hint, tag = "input", initial, suggestions, ...props } = {}) {
  const list = suggestions && `suggestions-${name}`;
  return [
    withLabel(label, name, hint, tag, { defaultValue: String(initial ?? ""), list, ...props }),
    list && h("datalist", { id: list }, options(suggestions)),
  ];
}

export const select = (label, name, choices, { hint, initial, ...props } = {}) =>
  withLabel(label, name, hint, "select", props, options(choices, initial));

export const checkbox = (label, name, initial) =>
  h(
    "label.check",
    { key: name },
    h("input", { type: "checkbox", name, defaultChecked: Boolean(initial) }),
    label,
  );
