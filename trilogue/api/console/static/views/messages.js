// Who said what.

import { h, whenDrawn } from "../lib/dom.js";
import { day } from "../lib/format.js";
import { backScroller } from "../lib/scroll.js";
import { timeline } from "../state/timeline.js";
import { button } from "./controls.js";
import { deliveryActions, deliveryState } from "./delivery.js";
import { fileLabel, messageFile } from "./files.js";
import { icon } from "./icons.js";
import { notLoaded, outdated } from "./loading.js";
import { empty, time } from "./parts.js";

const STAGES = {
  aside: "Came while the agent was not answering",
  barred: "Kept from the agent",
  imported: "Imported",
};

export function messageList(chat) {
  const unread = chat.customer.value?.unread;
  if (unread && chat.loaded) whenDrawn(() => markIfSeen(chat));
  return h(
    "div.messages",
    chat.loaded && outdated(chat),
    h(
      "div.scroller.reversed",
      { ...backScroller(chat), role: "log", "aria-label": "Messages" },
      contents(chat),
    ),
    chat.lookingBack &&
      button([icon("down"), unread ? `${unread} new` : "Latest"], showLatest, { class: "latest" }),
  );
}

const scroller = () => document.querySelector(".messages .scroller");

export function showLatest() {
  scroller().scrollTop = 0;
}

// On a narrow screen another pane may stand in its place.
function markIfSeen(chat) {
  const isShown = !document.hidden && getComputedStyle(scroller()).visibility === "visible";
  if (isShown && !chat.lookingBack) chat.markRead();
}

function contents(chat) {
  const { messages, replies } = chat;
  if (!chat.loaded) return notLoaded(chat);
  const items = timeline(messages.items, replies.items, messages.hasOlder);
  if (!items.length)
    return empty("inbox", "No messages yet", "The first one appears here as it is written.");
  const days = items.map((item) => day(item.at));
  return h(
    "div",
    (messages.hasOlder || replies.hasOlder) &&
      button("Show earlier messages", () => chat.readOlder(), { class: "more" }),
    h(
      "ol",
      items.map((item, index) => [
        days[index] !== days[index - 1] && h("li.day", { key: `day ${item.key}` }, days[index]),
        bubble(chat, item),
      ]),
    ),
  );
}

function bubble(chat, { key, at, message, reply }) {
  const kind = message?.sender.kind ?? reply.sender;
  // A message exists only for a part that arrived, whatever became of the reply's other parts.
  const delivery = reply && (message ? { ...reply, state: "sent", awaits_approval: false } : reply);
  return h(
    "li.message",
    { key, class: `${kind} ${delivery?.state ?? ""}` },
    h(
      "div.bubble",
      message && extras(chat, message),
      h("p", { dir: "auto" }, (message ?? reply).text),
      !message && reply.attachments.map((file) => [fileLabel(file), h("p", file.caption)]),
    ),
    h(
      "div.meta",
      h("bdi", author(kind, message, reply)),
      time(at),
      kind === "external" && STAGES[message.stage] && h("span", STAGES[message.stage]),
      delivery && deliveryState(delivery),
    ),
    !message && deliveryActions(chat, reply),
  );
}

function author(kind, message, reply) {
  return {
    external: message?.sender.name || message?.sender.id,
    ai: "Agent",
    "human-console": reply?.actor ?? (message?.sender.name || "Operator"),
    "human-native": "Operator, in the platform's app",
    unknown: "Unknown sender",
  }[kind];
}

function extras(chat, message) {
  const { quote, format, media } = message;
  return [
    quote &&
      h(
        "blockquote",
        { dir: "auto" },
        h("strong", quote.sender),
        quote.text || "An earlier message",
      ),
    ["image", "file"].includes(format) && messageFile(chat, message),
    format === "unsupported" &&
      h(
        "span.attachment",
        ["Unsupported message", media?.name || media?.type].filter(Boolean).join(": "),
      ),
  ];
}
