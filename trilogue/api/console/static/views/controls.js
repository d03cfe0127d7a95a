// Buttons, pickers and the rows of lists.

import { h, redraw } from "../lib/dom.js";
import { accountNames } from "../state/configuration.js";
import { icon } from "./icons.js";
import { toast } from "./toast.js";

const working = new WeakSet();

/** A button. If `action` is async, it ignores clicks until that ends, and tells of a failure. */
export function button(label, action, props = {}) {
  async function onclick({ currentTarget, detail: clicks }) {
    // By a double click's second half, Pause has become Resume.
    if (working.has(currentTarget) || clicks > 1) return;
    working.add(currentTarget);
    currentTarget.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(error.message, "bad");
    }
    working.delete(currentTarget);
    currentTarget.ariaBusy = null;
    redraw();
  }
  return h("button.button", { type: "button", onclick, ...props }, label);
}

export const smallButton = (label, action, props = {}) =>
  button(label, action, { ...props, class: `small ${props.class ?? ""}`.trim() });

export const addButton = (label, action, props) =>
  smallButton([icon("plus"), label], action, props);

/** A button's contents, whose text a narrow screen may hide. */
export const labelled = (symbol, text) => [icon(symbol), h("span.label", text)];

export const backTo = (href, label) =>
  h("a.button.quiet.back", { href, "aria-label": label }, icon("back"));

/** A checkbox that shows and sets one property of `holder`. */
export const toggle = (label, holder, name, title) =>
  h(
    "label.check",
    { title },
    h("input", {
      type: "checkbox",
      checked: holder[name],
      onchange: ({ target }) => (holder[name] = target.checked),
    }),
    label,
  );

/** One of a few, as buttons in a row. `choices` are `[value, label, props?]`. */
export function segments(name, choices, chosen, choose) {
  const segment = ([value, label, props]) => {
    const pressed = { "aria-pressed": String(value === chosen), onclick: () => choose(value) };
    return h("button", { type: "button", ...pressed, ...props }, label);
  };
  return h("div.segments", { role: "group", "aria-label": name }, choices.map(segment));
}

export const options = (choices, chosen) =>
  choices.map(([value, label = value]) =>
    h("option", { key: value, value, selected: value === chosen }, label),
  );

/** An account that has been deleted stays a choice for as long as it is chosen. */
export function accountPicker(chosen, choose) {
  const names = [...new Set([...accountNames(), chosen])].filter(Boolean);
  return (
    (names.length > 1 || chosen) &&
    h(
      "select",
      { "aria-label": "Account", onchange: ({ target }) => choose(target.value || null) },
      options([["", "All accounts"], ...names.map((name) => [name])], chosen),
    )
  );
}

/** Tab stops at one row of a list: the open one, or else the first. The arrows reach the others. */
export function rowProps(hrefs, open) {
  const stop = hrefs.includes(open) ? open : hrefs[0];
  return (href) => ({
    href,
    tabindex: href !== stop && -1,
    "aria-current": href === open && "true",
  });
}
