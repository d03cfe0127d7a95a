// Rehearsals. Each is an internal account, whose events the inbox's feed never carries.

import { Remote } from "../lib/remote.js";
import { call } from "../net/api.js";
import { follow, isOpening } from "../net/feed.js";
import { SessionLog } from "./backlog.js";
import { Conversation } from "./conversation.js";
import { Listing } from "./listing.js";
import { may } from "./operator.js";

export const SIMULATIONS = "/sim/";
const PAGE = 50;

export const rehearsals = new Listing("simulation_list", PAGE, { newestLast: true });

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
    this.chat?.close();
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
    this.userLog = user && new SessionLog(user.session);
    follow((frame) => this.#hear(frame), { account }, this.#closed.signal);
  }

  #hear(frame) {
    this.chat.hear(frame);
    if (isOpening(frame) || frame.type === "customer") this.record.refresh();
  }
}
