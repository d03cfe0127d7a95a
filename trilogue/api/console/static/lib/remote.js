import { redraw } from "./dom.js";

const RETRY_AFTER = [1000, 3000, 9000];

/** Something that the runtime knows. A failed refresh keeps the last `value` beside its `error`. */
export class Remote {
  value = null;
  error = null;
  #fetch;
  #running = false;
  #stale = false;
  #hurried = false;
  #endRest = null;
  #failures = 0;
  #retry = null;

  constructor(fetch) {
    this.#fetch = fetch;
  }

  /** One fetch runs at a time, with a rest after it, so a flood of events costs little. */
  async refresh() {
    this.#stale = true;
    if (this.#running) return;
    this.#running = true;
    while (this.#stale) {
      this.#stale = this.#hurried = false;
      const started = performance.now();
      await this.#read();
      if (!this.#hurried) await this.#rest(Math.min(2000, 100 + 2 * (performance.now() - started)));
    }
    this.#running = false;
  }

  /** Refresh with no rest first, since a person is waiting. */
  hurry() {
    this.#hurried = true;
    this.#endRest?.();
    this.refresh();
  }

  async #read() {
    clearTimeout(this.#retry);
    try {
      this.value = await this.#fetch();
      [this.error, this.#failures] = [null, 0];
    } catch (error) {
      this.error = error;
      const delay = error.inDoubt && RETRY_AFTER[this.#failures++];
      if (delay) this.#retry = setTimeout(() => this.refresh(), delay);
    }
    redraw();
  }

  #rest(milliseconds) {
    return new Promise((end) => setTimeout((this.#endRest = end), milliseconds));
  }
}
