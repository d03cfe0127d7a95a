// The agent's private side: why it woke, what it wrote and called, and the tokens that cost.

import { h } from "../lib/dom.js";
import { textBox } from "./composer.js";
import { icon } from "./icons.js";
import { entries, logScroller } from "./log.js";
import { button, empty, options, remote } from "./parts.js";

const INPUTS = { operator: "Asked privately", contact: "From a bound contact" };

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
    logScroller(
      "The agent's log",
      remote(chat.sessions, () => entries(chat.log, INPUTS, nothing)),
    ),
    chat.mayAct &&
      textBox(chat.draft, "ask", box, h("small", icon("lock"), "Only operators see this")),
  );
}
