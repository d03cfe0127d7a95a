// Small pieces that many views show: chips, times, avatars and notices.

import { h } from "../lib/dom.js";
import { clock, fullTime, sentence } from "../lib/format.js";
import { icon } from "./icons.js";

export const chip = (label, tone) => h("span.chip", { class: tone }, label);

export const time = (at, text = clock(at)) => h("time", { title: fullTime(at) }, text);

export const empty = (symbol, title, advice, action) =>
  h("div.empty", icon(symbol), h("strong", title), advice && h("p", advice), action);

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
