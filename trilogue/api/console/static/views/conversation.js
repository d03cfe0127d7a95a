// One conversation: who is answering, what needs a person, and the controls to step in.

import { h, redraw } from "../lib/dom.js";
import { dotted, moment } from "../lib/format.js";
import { accountNamed, trouble } from "../state/configuration.js";
import { agentPane } from "./agent.js";
import { boundTo } from "./bindings.js";
import { composer } from "./composer.js";
import { backTo, button, labelled, smallButton } from "./controls.js";
import { icon } from "./icons.js";
import { messageList } from "./messages.js";
import { avatar, flag } from "./parts.js";
import { replyWindow } from "./reply-window.js";
import { toast } from "./toast.js";

// These are settled at the reply or the request itself. The agent has done its part.
const SETTLED_ELSEWHERE = ["approval", "send-unknown", "permission"];

export function conversationPanes(chat) {
  // On a narrow screen the two panes take turns.
  const turn = (agentSide, box) => () => {
    chat.agentSide = agentSide;
    redraw(() => document.querySelector(box)?.focus());
  };
  return h(
    "div.panes",
    { key: chat.key, class: chat.agentSide && "agent-side" },
    h(
      "section.chat",
      { "aria-label": "Conversation" },
      header(chat, turn(true, ".agent header button")),
      boundTo(chat),
      flags(chat),
      messageList(chat),
      replyWindow(chat),
      chat.mayAct && composer(chat),
    ),
    agentPane(chat, turn(false, ".chat .to-agent")),
  );
}

function header(chat, showAgent) {
  const customer = chat.customer.value;
  const title = customer?.title ?? chat.scope.conversation;
  return h(
    "header",
    backTo("#/inbox", "Back to the inbox"),
    avatar(title),
    h(
      "div.who",
      h("h2", { dir: "auto" }, title),
      h("p", customer && handling(customer), place(chat.scope)),
    ),
    customer && chat.mayAct && controls(chat, customer),
    button(icon("agent"), showAgent, { class: "to-agent", "aria-label": "Show the agent's side" }),
  );
}

const place = ({ account, conversation, thread }) =>
  h("span.place", dotted(account, conversation, thread));

export function handling({ account, paused, paused_by: by, paused_until: until, flags }) {
  if (!paused) {
    const problem = accountNamed(account) && trouble(accountNamed(account));
    return problem
      ? h("span.state.warn", `The account ${problem}`)
      : h("span.state.good", "Agent on");
  }
  const who = flags.includes("handoff") ? " for a handoff" : by ? ` by ${by}` : "";
  return h("span.state.warn", `Paused${who}${until ? ` until ${moment(until)}` : ""}`);
}

export function controls(chat, { paused, flags }) {
  async function toggle() {
    const { in_flight: inFlight } = await chat.run("handling_set", { paused: !paused });
    if (!paused && inFlight.length) {
      const some = inFlight.length > 1 ? `${inFlight.length} replies were` : "One reply was";
      toast(`Paused. ${some} already on the way, and may still arrive.`);
    }
  }
  const resolves = paused || flags.some((name) => !["approval", "permission"].includes(name));
  return [
    resolves &&
      button(labelled("check", "Resolve"), () => chat.run("handling_resolve"), {
        class: "primary",
        title: "Clear the flags and resume the agent",
        "aria-keyshortcuts": "E",
      }),
    button(paused ? labelled("play", "Resume") : labelled("pause", "Pause"), toggle, {
      class: resolves && "terse",
      title: paused ? "Resume the agent, and leave the flags" : "Silence the agent here",
      "aria-keyshortcuts": "P",
    }),
  ];
}

export function flags(chat) {
  const customer = chat.customer.value;
  if (!customer?.flags.length) return null;
  const handOver = () => chat.run("handling_resolve", { hand_over: true });
  const title = "Resolve, and have the agent answer the messages that are waiting";
  const unanswered = customer.flags.some((name) => !SETTLED_ELSEWHERE.includes(name));
  return h(
    "div.flags",
    h(
      "ul",
      customer.flags.map((name) =>
        h("li", flag(name), h("span", { dir: "auto" }, customer.reasons[name])),
      ),
    ),
    chat.mayAct && unanswered && smallButton("Hand to agent", handOver, { title }),
  );
}
