// The tree of free sessions, beside the open one.

import { h } from "../lib/dom.js";
import { ago, count, dotted } from "../lib/format.js";
import { holdScroll } from "../lib/scroll.js";
import { repeatable } from "../net/api.js";
import { linkToSession } from "../state/address.js";
import { presetChoices } from "../state/configuration.js";
import { live } from "../state/live.js";
import { may } from "../state/operator.js";
import { forest, sessions } from "../state/sessions.js";
import { addButton, rowProps } from "./controls.js";
import { openDialog } from "./dialog.js";
import { field, select } from "./fields.js";
import { remote, showMore } from "./loading.js";
import { empty, time } from "./parts.js";
import { sessionPane, status } from "./session.js";

export function sessionsPage() {
  const start = addButton("Start a session", startSession, { "aria-keyshortcuts": "S" });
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

function tree({ rows }) {
  if (!rows.length) {
    const about = "A session is an agent that works on your prompts, outside any conversation.";
    return empty("sessions", "No sessions yet", about);
  }
  const roots = forest(rows);
  const hrefs = [roots[0].session, ...rows].map(({ sessionId }) => linkToSession(sessionId));
  const props = rowProps(hrefs, live.session && linkToSession(live.session.id));
  return [branches(roots, props), showMore(sessions, "Show earlier sessions")];
}

const branches = (nodes, props) =>
  h(
    "ul.branches",
    nodes.map(({ session, children }) =>
      h(
        "li",
        { key: session.sessionId },
        row(session, props),
        children.length > 0 && branches(children, props),
      ),
    ),
  );

function row(session, props) {
  const { sessionId: id, label, preset, harness, model, queued, started_at: startedAt } = session;
  const notes = [preset ?? harness ?? model, queued > 0 && `${count(queued)} queued`];
  return h(
    "a.row",
    props(linkToSession(id)),
    h("strong", { dir: "auto" }, label || id),
    time(startedAt, ago(startedAt)),
    h("span.preview", status(session), dotted(...notes)),
  );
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
