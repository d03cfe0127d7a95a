import { Remote } from "../lib/remote.js";
import { call } from "../net/api.js";
import { isOpening } from "../net/feed.js";

const PAGE = 50;
const MOST_KEPT = 300;

/** A paged list that is read from its newest end and kept current by events. */
export class Backlog {
  loaded = false;
  #items = new Map();
  #cursor = null;
  #reads = Promise.resolve();
  #heard = new Set();
  #startsAfresh = true;
  #newest = new Remote(() => this.#inTurn(() => this.#read(null)));

  constructor(operation, query, key, order = key) {
    Object.assign(this, { operation, query, key, order });
    this.refresh();
  }

  get items() {
    return [...this.#items.values()].sort((a, b) => a[this.order] - b[this.order]);
  }

  get error() {
    return this.#newest.error;
  }

  get hasOlder() {
    return this.#cursor !== null;
  }

  /** Unless its reader is looking back, it is time to restart, or an open page would only grow. */
  get isLong() {
    return this.#items.size > MOST_KEPT;
  }

  has(key) {
    return this.#items.has(key);
  }

  /** Take an item from an event. A page that is already on its way may not overwrite it. */
  hear(item) {
    this.#heard.add(item[this.key]);
    this.#items.set(item[this.key], item);
  }

  refresh() {
    this.#newest.refresh();
  }

  hurry() {
    this.#newest.hurry();
  }

  /** Put the newest page in place of all that is held. */
  restart() {
    this.#startsAfresh = true;
    this.refresh();
  }

  readOlder() {
    return this.#inTurn(() => this.hasOlder && this.#read(this.#cursor));
  }

  #inTurn(read) {
    const done = this.#reads.then(read);
    this.#reads = done.catch(() => {}); // Its caller is told.
    return done;
  }

  async #read(cursor) {
    const afresh = this.#startsAfresh;
    this.#heard.clear();
    const { items, next } = await call(this.operation, { ...this.query, limit: PAGE, cursor });
    if (cursor) this.#cursor = next;
    else if (afresh || (next && !this.has(items[0][this.key]))) {
      // Nothing older stays, or there could be a gap before this page.
      this.#items = new Map([...this.#items].filter(([key]) => this.#heard.has(key)));
      [this.#cursor, this.#startsAfresh, this.loaded] = [next, false, true];
    }
    for (const item of items) {
      if (!this.#heard.has(item[this.key])) this.#items.set(item[this.key], item);
    }
  }
}

export class SessionLog extends Backlog {
  lookingBack = false;

  constructor(session) {
    super("session_log", { session }, "position");
  }

  get session() {
    return this.query.session;
  }

  /** Take any frame of a feed that carries this log. */
  follow(frame) {
    if (isOpening(frame)) this.refresh();
    if (frame.session !== this.session) return;
    for (const entry of frame.entries) this.hear(entry);
    if (this.isLong && !this.lookingBack) this.restart();
  }
}
