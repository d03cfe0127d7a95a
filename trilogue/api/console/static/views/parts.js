// Small pieces that many views share.

import { h, redraw } from "../lib/dom.js";
import { clock, fullTime, sentence } from "../lib/format.js";
import { icon } from "./icons.js";
import { toast } from "./toast.js";

const working = new WeakSet();

/** A button. If `action` is async, it ignores clicks until that ends, and tells of a failure. */
export function button(label, action, props = {}) {
  async function onclick({ currentTarget }) {
    if (working.has(currentTarget)) return;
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

export const chip = (label, tone) => h("span.chip", { class: tone }, label);

export const time = (at, text = clock(at)) => h("time", { title: fullTime(at) }, text);

export const empty = (symbol, title, advice, action) =>
  h("div.empty", icon(symbol), h("strong", title), advice && h("p", advice), action);

export const loading = () => h("div.empty.loading", { role: "status" }, "Loading…");

export const failure = (error, retry) =>
  empty("alert", "This could not be loaded", error.message, button("Try again", retry));

export function remote(source, view) {
  if (source.value) return view(source.value);
  return source.error ? failure(source.error, () => source.refresh()) : loading();
}

export function avatar(name) {
  const [first = "#", ...rest] = name.match(/(?<![\p{L}\p{N}])[\p{L}\p{N}]/gu) ?? [];
  const initials = first + (rest.at(-1) ?? "");
  const hue = [...name].reduce((sum, letter) => sum + letter.codePointAt(0), 0) % 6;
  return h(`span.avatar.hue-${hue}`, { "aria-hidden": "true" }, initials.toUpperCase());
}

const FLAGS = new Map([
  ["waiting", ["Waiting", "warn"]],
  ["unanswered", ["Unanswered", "warn"]],
  ["handoff", ["Handoff", "warn"]],
  ["approval", ["Approval", "info"]],
  ["permission", ["Permission", "warn"]],
  ["send-unknown", ["Send in doubt", "bad"]],
]);

export const flag = (name) => chip(...(FLAGS.get(name) ?? [sentence(name), "bad"]));

export const figures = (byName) =>
  h(
    "dl.figures",
    Object.entries(byName).map(([name, value]) => h("div.card", h("dt", name), h("dd", value))),
  );

const SPELLINGS = new Map([
  ["whatsapp", "WhatsApp"],
  ["dingtalk", "DingTalk"],
  ["dingtalk-robot", "DingTalk robot"],
]);

export const platformName = (name) => SPELLINGS.get(name) ?? sentence(name);

export const declaredChip = () => chip([icon("lock"), "Set in the config"]);
