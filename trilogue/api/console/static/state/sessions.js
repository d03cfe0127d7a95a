// Free sessions: their tree, and the open one's log.

import { call, readPages } from "../net/api.js";
import { address } from "./address.js";
import { SessionLog } from "./backlog.js";
import { Draft } from "./draft.js";
import { Listing } from "./listing.js";

export const SESSIONS = "/sessions";
const PAGE = 500;

/** The latest sessions, back to the open one at least. */
export const sessions = new Listing("session_list", PAGE, {
  newestLast: true,
  lacks(rows) {
    const { page, id } = address();
    return page === "sessions" && id && !rows.some(({ sessionId }) => sessionId === id);
  },
});

const summaryOf = (id) => sessions.value?.rows.find(({ sessionId }) => sessionId === id);

export const sessionName = (id) => summaryOf(id)?.label || id;

/** `[{session, children}]`: the newest roots first, and children in the order of their start. */
export function forest(rows) {
  const nodes = new Map(rows.map((session) => [session.sessionId, { session, children: [] }]));
  const roots = [];
  for (const node of nodes.values()) {
    const parent = nodes.get(node.session.parentSessionId);
    if (parent) parent.children.unshift(node);
    else roots.push(node);
  }
  return roots;
}

export class OpenSession {
  interrupts = false;

  constructor(id) {
    this.id = id;
    this.draft = Draft.of({ account: SESSIONS, conversation: id });
    this.log = new SessionLog(id);
  }

  /** Absent for a conversation's session, which a binding may also name. */
  get summary() {
    return summaryOf(this.id);
  }

  async run(operation, body) {
    await call(operation, { sessionId: this.id, ...body });
    sessions.hurry(); // A prompt that only queues has no event.
  }

  prompt() {
    return this.draft.submit("prompt", async ({ id, text }) => {
      await this.run("agent_prompt", {
        prompt: text,
        interrupt: this.interrupts,
        operation_id: id,
      });
      this.interrupts = false;
    });
  }
}

/** A session's whole transcript, as the text of a file. */
export async function transcript(sessionId, format) {
  const pages = await readPages("agent_export", { sessionId, format });
  if (format === "markdown") return pages.map((page) => page.markdown ?? "").join("");
  const messages = pages.flatMap((page) => page.messages ?? []);
  return JSON.stringify({ meta: pages[0].meta, messages }, null, 2);
}
