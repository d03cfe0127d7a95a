// The agent's private side: why it woke, what it wrote and called, and the tokens that cost.

import { h } from "../lib/dom.js";
import { count, sentence } from "../lib/format.js";
import { holdScroll } from "../lib/scroll.js";
import { may } from "../state/session.js";
import { textBox } from "./composer.js";
import { icon } from "./icons.js";
import { button, chip, empty, failure, loading, options, remote, time } from "./parts.js";

const TRIGGERS = {
  direct: "a direct message",
  mention: "a mention",
  "every-n": "the message count",
  "fixed-interval": "the interval",
  operator: "an operator's message",
};

const TONES = {
  answered: "good",
  "handed-off": "warn",
  undelivered: "bad",
  unanswered: "bad",
  failed: "bad",
};

export function agentPane(chat, showChat) {
  const sessions = chat.sessions.value ?? [];
  const shown = sessions.find(({ id }) => id === chat.log?.query.session);
  const box = {
    label: "Ask the agent privately",
    action: "Ask",
    shortcut: "A",
    send: () => chat.draft.ask(),
  };
  const about = shown ? [shown.preset, shown.workspace].filter(Boolean).join(" · ") : "No session";
  return h(
    "aside.agent",
    { "aria-label": "Agent" },
    h(
      "header",
      button(icon("back"), showChat, {
        class: "quiet to-chat",
        "aria-label": "Back to the conversation",
      }),
      h("div.who", h("h2", "Agent's side"), h("p", about)),
      sessions.length > 1 &&
        h(
          "select",
          { "aria-label": "Session", onchange: ({ target }) => chat.chooseSession(target.value) },
          options(
            sessions.map(({ id, generation }) => [id, `Session ${generation}`]),
            shown?.id,
          ),
        ),
    ),
    h(
      "div.scroller.reversed",
      { updating: holdScroll, tabindex: 0, role: "group", "aria-label": "The agent's log" },
      remote(chat.sessions, () => entries(chat.log)),
    ),
    may.act() &&
      textBox(chat.draft, "ask", box, h("small", icon("lock"), "Only operators see this")),
  );
}

function entries(log) {
  if (!log)
    return empty(
      "agent",
      "No agent has woken here",
      "Its notes and tool calls will appear as it works.",
    );
  if (!log.loaded) return log.error ? failure(log.error, () => log.retry()) : loading();
  const items = log.items;
  return h(
    "div",
    log.hasOlder && button("Show earlier entries", () => log.readOlder(), { class: "more" }),
    h(
      "ol",
      items.map(({ position, kind, at, entry }) =>
        h("li.entry", { key: position, class: kind }, ENTRIES[kind](entry, at)),
      ),
    ),
    items.length > 0 &&
      !["end", "summary"].includes(items.at(-1).kind) &&
      h("p.working", "Working…"),
  );
}

const text = (content) => h("p.text", { dir: "auto" }, content);
const folded = (summary, content) => h("details", h("summary", summary), text(content));

const ENTRIES = {
  user(entry, at) {
    if (entry.source === "operator")
      return h("div.asked", h("small", "Asked privately ", time(at)), text(entry.text));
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
        ? folded(`${entry.text.slice(0, 80)}…`, entry.text)
        : text(entry.text);
    return h("div.result", { class: entry.failed && "bad" }, result);
  },
  summary: (entry) => folded(["Summarised the earlier turns", tokens(entry.usage)], entry.text),
  end: (entry) => [
    h("div.outcome", chip(sentence(entry.result), TONES[entry.result]), tokens(entry.usage)),
    entry.detail && text(entry.detail),
  ],
};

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
