// A session's log: what it was given, what it wrote and called, and the tokens that cost.

import { h } from "../lib/dom.js";
import { count, sentence } from "../lib/format.js";
import { backScroller } from "../lib/scroll.js";
import { linkToSession } from "../state/address.js";
import { button } from "./controls.js";
import { icon } from "./icons.js";
import { notLoaded, outdated } from "./loading.js";
import { chip, time } from "./parts.js";

const TRIGGERS = {
  direct: "a direct message",
  mention: "a mention",
  "every-n": "the message count",
  "fixed-interval": "the interval",
  "carried-over": "a hand-over or an earlier trigger",
  operator: "an operator's message",
};

const TONES = {
  answered: "good",
  "handed-off": "warn",
  undelivered: "bad",
  unanswered: "bad",
  failed: "bad",
};

/** `names` heads the input of each source, and `nothing` stands in while there is no entry. */
export const logScroller = (label, log, names, nothing) => [
  log?.loaded && outdated(log),
  h(
    "div.scroller.reversed",
    { ...(log && backScroller(log)), key: log?.session, role: "group", "aria-label": label },
    log ? entries(log, names, nothing) : nothing,
  ),
];

function entries(log, names, nothing) {
  if (!log.loaded) return notLoaded(log);
  const items = log.items;
  if (!items.length) return nothing;
  return h(
    "div",
    log.hasOlder && button("Show earlier entries", () => log.readOlder(), { class: "more" }),
    h(
      "ol",
      items.map(({ position, kind, at, entry }) =>
        h("li.entry", { key: position, class: kind }, ENTRIES[kind](entry, at, names)),
      ),
    ),
    !["end", "summary"].includes(items.at(-1).kind) && h("p.working", "Working…"),
  );
}

const text = (content) => h("p.text", { dir: "auto" }, content);
const folded = (summary, content) => h("details", h("summary", summary), text(content));

const ENTRIES = {
  user(entry, at, names) {
    if (entry.sender) return attested(entry, at);
    const { source, relay, preface } = entry;
    const name = relay && source === "operator" ? "From a bound chat" : names[source];
    if (name) {
      const heading = h("small", `${name} `, time(at));
      return h("div.asked", { class: source }, heading, text(afterPreface(entry.text, preface)));
    }
    const reasons = entry.batch?.triggers
      .map((trigger) => TRIGGERS[trigger] ?? trigger)
      .join(" and ");
    const why = reasons ? `Woke for ${reasons}` : "A note from the runtime";
    return folded([icon("wake"), h("strong", why), time(at)], entry.text);
  },
  assistant: (entry) => [entry.text && h("div.said", text(entry.text)), entry.calls?.map(toolCall)],
  tool(entry) {
    const result =
      entry.text.length > 200
        ? folded(`${[...entry.text.slice(0, 160)].slice(0, 80).join("")}…`, entry.text)
        : text(entry.text);
    return h("div.result", { class: entry.failed && "bad" }, result);
  },
  summary: (entry) => folded(["Summarised the earlier turns", tokens(entry.usage)], entry.text),
  end: (entry) => [
    h("div.outcome", chip(sentence(entry.result), TONES[entry.result]), tokens(entry.usage)),
    entry.detail && text(entry.detail),
  ],
};

// The runtime counts code points.
const afterPreface = (whole, length) => (length ? [...whole].slice(length).join("") : whole);

// The runtime escapes these tags in what a sender wrote, so each stands only where it put it.
const ENVELOPE = /^<body>\n([^]*)\n<\/body>(?:\n<data>([^]*)<\/data>)?/m;

/** The heading comes from the runtime's record of the sender, never from the text. */
function attested({ sender, text: whole, preface }, at) {
  const given = afterPreface(whole, preface);
  const [, body = given, data] = (sender.kind !== "prompt" && given.match(ENVELOPE)) || [];
  const { relation, sessionId, label } = sender;
  return h(
    "div.asked.attested",
    h(
      "small",
      chip(sentence(sender.kind), sender.kind === "blocker" ? "warn" : "info"),
      ` from ${relation} `,
      sessionId && h("a", { href: linkToSession(sessionId) }, h("bdi", label || sessionId)),
      " ",
      time(at),
    ),
    text(body),
    data && h("code.text", data),
  );
}

function toolCall({ name, arguments: json }) {
  const row = ([key, value]) => [
    h("dt", key),
    h("dd", { dir: "auto" }, typeof value === "string" ? value : JSON.stringify(value)),
  ];
  return h("div.call", h("code", name), h("dl", argumentsOf(json).map(row)));
}

// A model may write anything here.
function argumentsOf(json) {
  try {
    const parsed = JSON.parse(json);
    if (typeof parsed === "object") return Object.entries(parsed);
  } catch {}
  return [["arguments", json]];
}

function tokens(usage) {
  if (!usage?.input_tokens && !usage?.output_tokens) return null;
  const cached = usage.cached_tokens ? ` (${count(usage.cached_tokens)} cached)` : "";
  return h(
    "small",
    `${count(usage.input_tokens)} tokens in${cached}, ${count(usage.output_tokens)} out`,
  );
}
