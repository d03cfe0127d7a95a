// One rehearsal: the simulated chat, between the sessions on either side of it.

import { h } from "../lib/dom.js";
import { dotted, sentence } from "../lib/format.js";
import { routes, subject } from "../state/configuration.js";
import { may } from "../state/operator.js";
import { agentPane } from "./agent.js";
import { sessionLink } from "./bindings.js";
import { backTo, button, labelled, options, segments, smallButton, toggle } from "./controls.js";
import { controls, flags, handling } from "./conversation.js";
import { icon } from "./icons.js";
import { remote } from "./loading.js";
import { logScroller } from "./log.js";
import { messageList, showLatest } from "./messages.js";
import { empty } from "./parts.js";
import { rehearse } from "./rehearsal-form.js";
import { textBox } from "./text-box.js";

const INPUTS = { operator: "Cue", contact: "From the chat" };
const TONES = { running: "good", creating: "info", stopping: "warn", failed: "bad" };

export const castOf = ({ members }) =>
  Object.entries(members)
    .map(([id, name]) => name || id)
    .join(", ");

export const tested = ({ route }) => dotted(route.account, subject(route), route.preset);

export const rehearsalState = ({ state }) =>
  h("span.state", { class: TONES[state] }, sentence(state));

export const rehearsalPanes = (open) =>
  h(
    "div.rehearsal",
    { key: open.id, class: `showing-${open.side}` },
    h(
      "header",
      backTo("#/rehearsals", "Back to the rehearsals"),
      icon("rehearsals"),
      h("p", h("strong", "Rehearsal."), " Nobody here is real, and nothing reaches a platform."),
    ),
    remote(open.record, (record) => [
      sides(open, record),
      h(
        "div.stage",
        record.user && userPane(open, record),
        chatPane(open, record),
        agentPane(open.chat),
      ),
    ]),
  );

function sides(open, { user }) {
  const choices = [user && ["user", "Simulated user"], ["chat", "Chat"], ["agent", "Agent"]];
  return segments("Side", choices.filter(Boolean), open.side, (side) => (open.side = side));
}

function userPane({ userLog }, { user }) {
  const nothing = empty("person", "It has yet to begin");
  return h(
    "aside.agent.player",
    { "aria-label": "Simulated user" },
    h("header", h("div.who", h("h2", "Simulated user's side"), h("p", sessionLink(user.session)))),
    logScroller("The simulated user's log", userLog, INPUTS, nothing),
  );
}

function chatPane(open, record) {
  const { chat } = open;
  const customer = chat.customer.value;
  const isRunning = record.state === "running";
  const stop = button(labelled("stop", "Stop"), () => open.stop(), { class: "risky" });
  return h(
    "section.chat",
    { "aria-label": "Simulated conversation" },
    h(
      "header",
      h(
        "div.who",
        h("h2", { dir: "auto" }, castOf(record)),
        h(
          "p",
          isRunning && customer ? handling(customer) : rehearsalState(record),
          h("span.place", tested(record)),
        ),
      ),
      chat.mayAct && customer && controls(chat, customer),
      may.configure() && ["creating", "running"].includes(record.state) && stop,
    ),
    flags(chat),
    messageList(chat),
    chat.mayAct && speakingBox(open, record),
    record.ended_at && ending(record),
  );
}

function speakingBox(open, { members, kind }) {
  const named = Object.entries(members).map(([id, name]) => [id, `As ${name || id}`]);
  const speaker = h(
    "select",
    { "aria-label": "Write as", onchange: ({ target }) => (open.speaker = target.value || null) },
    options([...named, ["", "As the operator"]], open.speaker ?? ""),
  );
  const box = open.speaker ? "member" : "operator";
  const label = `Write as ${open.speaker ? members[open.speaker] || open.speaker : "the operator"}`;
  function send() {
    showLatest();
    open.say(box);
  }
  return textBox(
    open.chat.draft,
    box,
    { label, action: "Say it", shortcut: "R", send },
    speaker,
    open.speaker && kind === "group" && toggle("Mention the account", open, "mentions"),
  );
}

function ending({ state, reason, stopped_by: by, route, user }) {
  const who = by === "limit" ? "a limit" : user && by === user.session ? "the simulated user" : by;
  const again = smallButton("Rehearse again", () => rehearse(route));
  return h(
    "footer.ending",
    h(
      "p",
      { role: "status" },
      h("strong", state === "failed" ? "It failed. " : `Stopped${who ? ` by ${who}` : ""}. `),
      h("bdi", reason),
    ),
    may.configure() && routes.value?.some(({ id }) => id === route.id) && again,
  );
}
