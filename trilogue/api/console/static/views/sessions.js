// The tree of free sessions, beside the open one.

import { h } from "../lib/dom.js";
import { ago, count } from "../lib/format.js";
import { holdScroll } from "../lib/scroll.js";
import { repeatable } from "../net/api.js";
import { linkToSession } from "../state/address.js";
import { list } from "../state/configuration.js";
import { live } from "../state/live.js";
import { may } from "../state/session.js";
import { forest, sessions, showEarlierSessions } from "../state/sessions.js";
import { field, openDialog, select } from "./dialog.js";
import { icon } from "./icons.js";
import { button, empty, remote, time } from "./parts.js";
import { sessionPane, status } from "./session.js";

export function sessionsPage() {
  const start = button([icon("plus"), "Start a session"], startSession, {
    class: "small",
    "aria-keyshortcuts": "S",
  });
  return h(
    "div.inbox",
    { class: live.session && "open" },
    h(
      "section.list",
      { "aria-label": "Sessions" },
      h("header", h("div.title", h("h1", "Sessions"), may.configure() && start)),
      h("div.scroller", { updating: holdScroll }, remote(sessions, tree)),
    ),
    live.session
      ? sessionPane(live.session)
      : h("div.unchosen", empty("sessions", "Choose a session", "J and K move through the tree.")),
  );
}

function tree({ byId, more }) {
  if (!byId.size) {
    const about = "A session is an agent that works on your prompts, outside any conversation.";
    return empty("sessions", "No sessions yet", about);
  }
  return [
    branches(forest(byId)),
    more && button("Show earlier sessions", showEarlierSessions, { class: "more" }),
  ];
}

const branches = (nodes) =>
  h(
    "ul.branches",
    nodes.map(({ session, children }) =>
      h("li", { key: session.sessionId }, row(session), children.length > 0 && branches(children)),
    ),
  );

function row(session) {
  const { sessionId: id, label, preset, harness, model, queued, started_at: startedAt } = session;
  const notes = [preset ?? harness ?? model, queued > 0 && `${count(queued)} queued`];
  return h(
    "a.row",
    { href: linkToSession(id), "aria-current": id === live.session?.id && "true" },
    h("strong", { dir: "auto" }, label || id),
    time(startedAt, ago(startedAt)),
    h("span.preview", status(session), notes.filter(Boolean).join(" · ")),
  );
}

/** The configured presets and the saved ones, as choices, with the default one first. */
export async function presetChoices() {
  const [configured, saved] = await Promise.all([list("preset_list"), list("preset_list_saved")]);
  return [
    ...configured.sort((a, b) => b.is_default - a.is_default).map(({ name }) => [name]),
    ...saved.map(({ id, label }) => [id, `${label} (saved)`]),
  ];
}

async function startSession() {
  const [presets, start] = [await presetChoices(), repeatable("agent_start")];
  openDialog({
    title: "Start a session",
    body: () => [
      h(
        "div.pair",
        select("Preset", "presetId", presets, { required: true }),
        field("Label", "label", { maxlength: 256, hint: "Its name in the tree." }),
      ),
      field("Prompt", "prompt", { tag: "textarea", rows: 5, hint: "Without one, it waits." }),
    ],
    action: "Start",
    async submit({ presetId, label, prompt }) {
      const { sessionId } = await start({
        presetId,
        label: label.trim() || null,
        prompt: prompt.trim() || null,
      });
      location.hash = linkToSession(sessionId);
    },
  });
}
