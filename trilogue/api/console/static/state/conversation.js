// The open conversation: its messages, its replies, and its agent's log.

import { Remote } from "../lib/remote.js";
import { call } from "../net/api.js";
import { linkTo } from "./address.js";
import { list } from "./configuration.js";
import { Draft } from "./draft.js";
import { Files } from "./files.js";
import { inbox } from "./inbox.js";
import { Pages } from "./pages.js";
import { may } from "./session.js";

export class Conversation {
  /** The reader has scrolled up, away from the latest message. */
  lookingBack = false;
  log = null;
  mayAct = may.act();
  #chosenSession = null;

  constructor(scope) {
    this.scope = scope;
    this.key = linkTo(scope);
    this.draft = Draft.of(scope);
    this.files = new Files(scope);
    this.customer = new Remote(() => this.#readCustomer());
    this.sessions = new Remote(() => this.#readSessions());
    this.reload();
  }

  /** Start afresh, as when events were missed. */
  reload() {
    this.messages = new Pages("history_list", this.scope, "seq");
    this.replies = new Pages("outbox_list", this.scope, "request_id", "created_at");
    this.log = null;
    this.retry();
  }

  retry() {
    for (const pages of [this.messages, this.replies, this.log]) pages?.retry();
    this.customer.refresh();
    this.sessions.refresh();
  }

  readOlder() {
    return Promise.all([this.messages.readOlder(), this.replies.readOlder()]);
  }

  hear(event) {
    if (event.type === "message") this.messages.hear(event.message);
    if (event.type === "reply") this.replies.hear(event.reply);
    if (event.type !== "log") this.customer.refresh();
    else if (event.session !== this.log?.query.session) this.sessions.refresh();
    else for (const entry of event.entries) this.log.hear(entry);
    // An import, a pause or a hand-over changes messages, with no event for each.
    if (event.type === "customer") this.messages.readNewest();
  }

  /** Run an operation on this conversation. */
  async run(operation, body) {
    const answer = await call(operation, { ...this.scope, ...body });
    this.customer.refresh();
    return answer;
  }

  /** Show one session's log. The latest is followed, so that a newer one takes its place. */
  chooseSession(id) {
    this.#chosenSession = id === this.sessions.value.at(-1)?.id ? null : id;
    this.#showLog(id);
  }

  #showLog(session) {
    if (session && session !== this.log?.query.session) {
      this.log = new Pages("session_log", { session }, "position");
    }
  }

  async #readSessions() {
    const sessions = await list("generation_list", this.scope);
    this.#showLog(this.#chosenSession ?? sessions.at(-1)?.id);
    return sessions;
  }

  async #readCustomer() {
    const customer = await call("customer_get", this.scope).catch((error) => {
      if (error.code === "IM_CONVERSATION_NOT_FOUND") return null;
      throw error;
    });
    const seen = !document.hidden && !this.lookingBack && location.hash.startsWith("#/inbox/");
    if (!customer?.unread || !seen) return customer;
    // Up to the last message on the screen, or with none there yet, all that are about to be.
    const read = await call("customer_read", {
      ...this.scope,
      seq: this.messages.items.at(-1)?.seq,
    });
    inbox.refresh(this.scope.account);
    return read;
  }
}
