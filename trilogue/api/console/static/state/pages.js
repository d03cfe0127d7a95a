import { redraw } from "../lib/dom.js";
import { call } from "../net/api.js";

const PAGE = 100;

/** A paged list that is read from its newest end and kept current by events. */
export class Pages {
  loaded = false;
  error = null;
  #items = new Map();
  #cursor = null;
  #fetching = false;
  #heard = new Set();

  constructor(operation, query, key, order = key) {
    Object.assign(this, { operation, query, key, order });
    this.loadOlder();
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

  /** Take an item from an event. No page may overwrite it: each later change has its own event. */
  hear(item) {
    this.#heard.add(item[this.key]);
    this.#items.set(item[this.key], item);
  }

  async loadOlder() {
    if (this.#fetching || (this.loaded && !this.hasOlder)) return;
    this.#fetching = true;
    try {
      const page = await call(this.operation, { ...this.query, limit: PAGE, cursor: this.#cursor });
      for (const item of page.items) {
        if (!this.#heard.has(item[this.key])) this.#items.set(item[this.key], item);
      }
      [this.#cursor, this.loaded, this.error] = [page.next ?? null, true, null];
    } catch (error) {
      this.error = error;
    }
    this.#fetching = false;
    redraw();
  }

  retry() {
    if (this.error) this.loadOlder();
  }
}
