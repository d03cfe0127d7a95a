// One free session: its log, a box to prompt it, and the controls to end and revive it.

import { h } from "../lib/dom.js";
import { count, dotted, sentence } from "../lib/format.js";
import { may } from "../state/operator.js";
import { permissions } from "../state/permissions.js";
import { sessions, transcript } from "../state/sessions.js";
import { bind, boundFrom, sessionLink } from "./bindings.js";
import { backTo, button, labelled, toggle } from "./controls.js";
import { confirm, openDialog } from "./dialog.js";
import { select } from "./fields.js";
import { download } from "./files.js";
import { logScroller } from "./log.js";
import { empty } from "./parts.js";
import { textBox } from "./text-box.js";

const INPUTS = { operator: "Prompt", contact: "From a contact" };

export function status({ sessionId, status: state, error }) {
  if (permissions.value?.some((asked) => asked.sessionId === sessionId))
    return h("span.state.warn", "Needs you");
  if (state === "idle" && error) return h("span.state.bad", "Failed");
  return h("span.state", { class: { idle: "good", busy: "info" }[state] }, sentence(state));
}

export function sessionPane(open) {
  const { id, summary, log } = open;
  const isAlive = summary && summary.status !== "killed";
  const nothing = empty("sessions", "Nothing has happened yet", "It waits for its first prompt.");
  return h(
    "section.agent.session",
    { key: id, "aria-label": "Session" },
    h(
      "header",
      backTo("#/sessions", "Back to the sessions"),
      h(
        "div.who",
        h("h2", { dir: "auto" }, summary?.label || id),
        summary
          ? h("p", status(summary), h("span.place", recipe(summary)))
          : sessions.value && log.loaded && h("p", "A conversation's session"),
      ),
      log.loaded && terse("down", "Export", () => exportSession(id)),
      may.configure() && summary && controls(open, isAlive),
    ),
    summary && facts(summary),
    boundFrom(id),
    logScroller("The session's log", log, INPUTS, nothing),
    may.configure() && isAlive && promptBox(open),
  );
}

const recipe = ({ preset, harness, model, role }) => dotted(preset, harness, model, role);

const terse = (symbol, text, action, tone = "") =>
  button(labelled(symbol, text), action, { class: `terse ${tone}`, title: text });

function controls(open, isAlive) {
  if (!isAlive) return terse("play", "Revive", () => open.run("agent_revive"), "primary");
  const effect = "Its turn ends and its queued prompts are dropped. Its log and its children stay.";
  const kill = () => confirm("Kill this session?", effect, "Kill", () => open.run("agent_kill"));
  return [terse("link", "Bind", () => bind(open.id)), terse("stop", "Kill", kill, "risky")];
}

function facts({ sessionId, parentSessionId: parent, workspace, cwd, error }) {
  return h(
    "div.about",
    h("code.whole", sessionId),
    parent && h("span", "Started by ", sessionLink(parent)),
    h("span", `Workspace ${workspace}`),
    cwd && h("code", cwd),
    error && h("p.error", { dir: "auto" }, error),
  );
}

function promptBox(open) {
  const { queued } = open.summary;
  return textBox(
    open.draft,
    "prompt",
    { label: "Prompt", action: "Send", shortcut: "R", send: () => open.prompt() },
    toggle("Interrupt", open, "interrupts", "Cancel its running turn, and go first"),
    queued > 0 && h("small", `${count(queued)} queued`),
  );
}

function exportSession(id) {
  const formats = [
    ["markdown", "Markdown"],
    ["json", "JSON"],
  ];
  openDialog({
    title: "Export the transcript",
    body: () => select("Format", "format", formats),
    action: "Download",
    submit: async ({ format }) =>
      download(await transcript(id, format), `${id}.${format === "json" ? "json" : "md"}`),
  });
}
