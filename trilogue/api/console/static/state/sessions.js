// Free sessions: their tree, and the open one's log.

import { Remote } from "../lib/remote.js";
import { call } from "../net/api.js";
import { address } from "./address.js";
import { Draft } from "./draft.js";
import { Pages } from "./pages.js";
import { may } from "./session.js";

export const SESSIONS = "/sessions";
const PAGE = 500;

let wanted = PAGE;

/** The latest sessions, back to the open one at least. */
export const sessions = new Remote(async () => {
  const { page, id } = address();
  const byId = new Map();
  let cursor = null;
  do {
    const { items, next } = await call("session_list", { limit: PAGE, cursor });
    for (const each of items.reverse()) byId.set(each.sessionId, each);
    cursor = next;
  } while (cursor && (byId.size < wanted || (page === "sessions" && id && !byId.has(id))));
  return { byId, more: Boolean(cursor) };
});

export function showEarlierSessions() {
  wanted += PAGE;
  sessions.refresh();
}

export const sessionName = (id) => sessions.value?.byId.get(id)?.label || id;

/** `[{session, children}]`: the newest roots first, and children in the order of their start. */
export function forest(byId) {
  const nodes = new Map([...byId].map(([id, session]) => [id, { session, children: [] }]));
  const roots = [];
  for (const node of nodes.values()) {
    const parent = nodes.get(node.session.parentSessionId);
    if (parent) parent.children.unshift(node);
    else roots.push(node);
  }
  return roots;
}

export const permissions = new Remote(async () =>
  may.inspect() ? (await call("permissions_list")).items : [],
);

/** A request raises a flag on its conversation or session, and its end clears that. */
export function watchPermissions(frame) {
  const mayHaveEnded = frame.type === "customer" && permissions.value?.length;
  if (frame.accounts || frame.raised === "permission" || mayHaveEnded) permissions.refresh();
}

export class OpenSession {
  interrupts = false;

  constructor(id) {
    this.id = id;
    this.draft = Draft.of({ account: SESSIONS, conversation: id });
    this.log = new Pages("session_log", { session: id }, "position");
  }

  /** Absent for a conversation's session, which a binding may also name. */
  get summary() {
    return sessions.value?.byId.get(this.id);
  }

  async run(operation, body) {
    await call(operation, { sessionId: this.id, ...body });
    sessions.refresh(); // A prompt that only queues has no event.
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
  const pages = [];
  do {
    pages.push(await call("agent_export", { sessionId, format, cursor: pages.at(-1)?.next }));
  } while (pages.at(-1).next);
  if (format === "markdown") return pages.map((page) => page.markdown ?? "").join("");
  const messages = pages.flatMap((page) => page.messages ?? []);
  return JSON.stringify({ meta: pages[0].meta, messages }, null, 2);
}
