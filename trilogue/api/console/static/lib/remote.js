import { redraw } from "./dom.js";

const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/** Something that the runtime knows. A failed refresh keeps the last `value` beside its `error`. */
export class Remote {
  value = null;
  error = null;
  #fetch;
  #stale = false;
  #running = false;

  constructor(fetch) {
    this.#fetch = fetch;
  }

  /** Take a value that came unasked, unless a fetch is under way that might end with an older one. */
  take(value) {
    if (this.#running) this.refresh();
    else Object.assign(this, { value, error: null });
  }

  /** One fetch runs at a time, with a rest after it, so a flood of events costs little. */
  async refresh() {
    this.#stale = true;
    if (this.#running) return;
    this.#running = true;
    while (this.#stale) {
      this.#stale = false;
      const started = performance.now();
      try {
        this.value = await this.#fetch();
        this.error = null;
      } catch (error) {
        this.error = error;
      }
      redraw();
      await sleep(Math.min(2000, 100 + 2 * (performance.now() - started)));
    }
    this.#running = false;
  }
}
