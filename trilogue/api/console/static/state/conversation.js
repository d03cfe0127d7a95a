// The open conversation: its messages, its replies, and its agent's log.

import { Remote } from "../lib/remote.js";
import { call, list } from "../net/api.js";
import { isOpening } from "../net/feed.js";
import { linkTo } from "./address.js";
import { Backlog, SessionLog } from "./backlog.js";
import { Draft } from "./draft.js";
import { Files } from "./files.js";
import { may } from "./operator.js";

export class Conversation {
  /** The reader has scrolled up, away from the latest message. */
  lookingBack = false;
  /** On a narrow screen, the agent's pane is in sight in place of the chat. */
  agentSide = false;
  log = null;
  mayAct = may.act();
  #chosenSession = null;
  #readUpTo = 0;
  #readMark = new Remote(() => call("customer_read", { ...this.scope, seq: this.#readUpTo }));

  constructor(scope) {
    this.scope = scope;
    this.key = linkTo(scope);
    this.draft = Draft.of(scope);
    this.files = new Files(scope);
    this.messages = new Backlog("history_list", scope, "seq");
    this.replies = new Backlog("outbox_list", scope, "request_id", "created_at");
    this.customer = new Remote(() => this.#readCustomer());
    this.sessions = new Remote(() => this.#readSessions());
    this.customer.refresh();
    this.sessions.refresh();
  }

  close() {
    this.files.release();
  }

  get loaded() {
    return this.messages.loaded && this.replies.loaded;
  }

  get error() {
    return this.messages.error ?? this.replies.error ?? this.customer.error;
  }

  /** Read again whatever has failed. */
  hurry() {
    const { messages, replies, customer, sessions, log } = this;
    for (const part of [messages, replies, customer, sessions, log, this.#readMark]) {
      if (part?.error) part.hurry();
    }
  }

  readOlder() {
    return Promise.all([this.messages.readOlder(), this.replies.readOlder()]);
  }

  /** Take one of its own events, or a feed's first frame. */
  hear(frame) {
    const { type } = frame;
    if (isOpening(frame)) this.hurry();
    if (type === "message") this.messages.hear(frame.message);
    if (type === "reply") this.replies.hear(frame.reply);
    // An import, a pause or a hand-over changes messages, with no event for each.
    if (type === "customer") this.messages.refresh();
    if (type !== "log") this.customer.refresh();
    this.log?.follow(frame);
    const isNewSession =
      type === "log" && !this.sessions.value?.some(({ id }) => id === frame.session);
    if (type === "snapshot" || isNewSession) this.sessions.refresh();
    const both = [this.messages, this.replies];
    if (type === "snapshot" || (!this.lookingBack && both.some((backlog) => backlog.isLong))) {
      for (const backlog of both) backlog.restart();
    }
  }

  /** The latest message is on the screen. */
  markRead() {
    const seq = this.messages.items.at(-1)?.seq;
    if (!(seq > this.#readUpTo)) return;
    this.#readUpTo = seq;
    this.#readMark.refresh();
  }

  /** Run an operation on this conversation. */
  async run(operation, body) {
    const answer = await call(operation, { ...this.scope, ...body });
    this.customer.hurry();
    return answer;
  }

  /** Show one session's log. The latest is followed, so that a newer one takes its place. */
  chooseSession(id) {
    this.#chosenSession = id === this.sessions.value.at(-1)?.id ? null : id;
    this.#showLog(id);
  }

  #showLog(session) {
    if (session && session !== this.log?.session) this.log = new SessionLog(session);
  }

  async #readSessions() {
    const sessions = await list("generation_list", this.scope);
    this.#showLog(this.#chosenSession ?? sessions.at(-1)?.id);
    return sessions;
  }

  #readCustomer() {
    return call("customer_get", this.scope).catch((error) => {
      if (error.code !== "IM_CONVERSATION_NOT_FOUND") throw error;
    });
  }
}
