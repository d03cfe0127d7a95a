// Rehearsals. Each is an internal account, whose events the inbox's feed never carries.

import { Remote } from "../lib/remote.js";
import { call } from "../net/api.js";
import { follow } from "../net/feed.js";
import { Conversation } from "./conversation.js";
import { Pages } from "./pages.js";
import { may } from "./session.js";

export const SIMULATIONS = "/sim/";
const PAGE = 50;
const LONGEST_PAGE = 1000;

let wanted = PAGE;

export const rehearsals = new Remote(async () => {
  const rows = [];
  let cursor = null;
  do {
    const limit = Math.min(wanted - rows.length, LONGEST_PAGE);
    const { items, next } = await call("simulation_list", { limit, cursor });
    rows.push(...items.reverse());
    cursor = next;
  } while (cursor && rows.length < wanted);
  return { rows, more: Boolean(cursor) };
});

export function showEarlierRehearsals() {
  wanted += PAGE;
  rehearsals.refresh();
}

export class OpenRehearsal {
  chat = null;
  /** Of the session that plays the members, if one does. */
  userLog = null;
  /** On a narrow screen, the pane in sight: "user", "chat" or "agent". */
  side = "chat";
  /** Whom the operator plays: a member's id, or null for the operator. */
  speaker = null;
  mentions = true;
  #closed = new AbortController();

  constructor(id) {
    this.id = id;
    this.record = new Remote(() => this.#read());
    this.record.refresh();
  }

  close() {
    this.#closed.abort();
  }

  say(box) {
    const role = this.speaker
      ? { member: this.speaker, mention: this.mentions && this.record.value.kind === "group" }
      : { as_operator: true };
    return this.chat.draft.submit(box, ({ id, text }) =>
      call("simulation_send", { id: this.id, text, operation_id: id, ...role }),
    );
  }

  stop() {
    return call("simulation_stop", { id: this.id });
  }

  async #read() {
    const record = await call("simulation_get", { id: this.id });
    if (!this.chat) this.#open(record);
    this.chat.mayAct = may.configure() && record.state === "running";
    return record;
  }

  #open({ account, conversation, members, user }) {
    this.speaker = user ? null : Object.keys(members)[0];
    this.chat = new Conversation({ account, conversation, thread: "" });
    this.userLog = user && new Pages("session_log", { session: user.session }, "position");
    follow((frame) => this.#hear(frame), { account }, this.#closed.signal);
  }

  #hear(frame) {
    if (frame.type === "snapshot") this.chat.reload();
    else if (frame.type === "resumed") this.chat.retry();
    else if (frame.conversation) this.chat.hear(frame);
    if (frame.accounts || frame.type === "customer") this.record.refresh();
  }
}
