import { redraw } from "../lib/dom.js";
import { call } from "../net/api.js";

const PAGE = 100;

/** A paged list that is read from its newest end and kept current by events. */
export class Pages {
  loaded = false;
  error = null;
  #items = new Map();
  #cursor = null;
  #reads = Promise.resolve();
  #heard = new Set();

  constructor(operation, query, key, order = key) {
    Object.assign(this, { operation, query, key, order });
    this.readNewest();
  }

  get items() {
    return [...this.#items.values()].sort((a, b) => a[this.order] - b[this.order]);
  }

  get hasOlder() {
    return this.#cursor !== null;
  }

  has(key) {
    return this.#items.has(key);
  }

  /** Take an item from an event. A page that is already on its way may not overwrite it. */
  hear(item) {
    this.#heard.add(item[this.key]);
    this.#items.set(item[this.key], item);
  }

  /** For a session's log: take a frame of a feed that carries it, among others. */
  follow(frame) {
    if (frame.accounts) this.readNewest();
    else if (frame.session === this.query.session)
      for (const item of frame.entries) this.hear(item);
  }

  readNewest() {
    return (this.#reads = this.#reads.then(() => this.#read(null)));
  }

  readOlder() {
    return (this.#reads = this.#reads.then(() => this.hasOlder && this.#read(this.#cursor)));
  }

  retry() {
    if (this.error) this.readNewest();
  }

  async #read(cursor) {
    this.#heard.clear();
    try {
      const { items, next } = await call(this.operation, { ...this.query, limit: PAGE, cursor });
      const joinsUp = this.loaded && (!next || this.has(items[0][this.key]));
      if (cursor || !joinsUp) this.#cursor = next;
      if (!cursor && !joinsUp) this.#forgetUnheard(); // Or there would be a gap before this page.
      for (const item of items) {
        if (!this.#heard.has(item[this.key])) this.#items.set(item[this.key], item);
      }
      [this.loaded, this.error] = [true, null];
    } catch (error) {
      this.error = error;
    }
    redraw();
  }

  #forgetUnheard() {
    this.#items = new Map([...this.#items].filter(([key]) => this.#heard.has(key)));
  }
}
