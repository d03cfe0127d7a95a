// Small pieces that many views share.

import { h, redraw } from "../lib/dom.js";
import { clock, fullTime, sentence } from "../lib/format.js";
import { feed } from "../net/feed.js";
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

export const chip = (label, tone) => h("span.chip", { class: tone }, label);

export const time = (at, text = clock(at)) => h("time", { title: fullTime(at) }, text);

export const empty = (symbol, title, advice, action) =>
  h("div.empty", icon(symbol), h("strong", title), advice && h("p", advice), action);

export const loading = () => h("div.empty.loading", { role: "status" }, "Loading…");

/** These take a `Remote`, or anything with its `error` and `hurry`. */
export const notLoaded = (source) =>
  source.error
    ? empty("alert", "This could not be loaded", source.error.message, tryAgain(source))
    : loading();

// While the connection is lost, the page says so once for all.
export const outdated = (source, what = "This") =>
  source.error &&
  feed.state !== "offline" &&
  h(
    "div.warning.outdated",
    h("p", `${what} may be out of date. ${source.error.message}`),
    tryAgain(source),
  );

export const remote = (source, view) =>
  source.value ? [outdated(source), view(source.value)] : notLoaded(source);

const tryAgain = (source) => smallButton("Try again", () => source.hurry());

export const showMore = (listing, label = "Show more") =>
  listing.value.more && button(label, () => listing.showMore(), { class: "more" });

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

export const warning = (...text) => h("p.warning", icon("alert"), text);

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
