// The agent's private side: why it woke, what it wrote and called, and the tokens that cost.

import { h } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { button, options } from "./controls.js";
import { icon } from "./icons.js";
import { notLoaded, outdated } from "./loading.js";
import { logScroller } from "./log.js";
import { empty } from "./parts.js";
import { textBox } from "./text-box.js";

const INPUTS = { operator: "Asked privately", contact: "From a bound contact" };

export function agentPane(chat, showChat) {
  const sessions = chat.sessions.value ?? [];
  const shown = sessions.find(({ id }) => id === chat.log?.session);
  const box = {
    label: "Ask the agent privately",
    action: "Ask",
    shortcut: "A",
    send: () => chat.draft.ask(),
  };
  const about = shown ? dotted(shown.preset, shown.workspace) : "No session";
  const nothing = empty(
    "agent",
    "No agent has woken here",
    "Its notes and tool calls will appear as it works.",
  );
  return h(
    "aside.agent",
    { "aria-label": "Agent" },
    h(
      "header",
      showChat &&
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
    chat.sessions.value && outdated(chat.sessions),
    logScroller(
      "The agent's log",
      chat.log,
      INPUTS,
      chat.sessions.value ? nothing : notLoaded(chat.sessions),
    ),
    chat.mayAct &&
      textBox(chat.draft, "ask", box, h("small", icon("lock"), "Only operators see this")),
  );
}
