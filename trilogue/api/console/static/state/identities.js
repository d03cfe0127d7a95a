// The identities that a platform has on the server, and the login that adds one.

import { redraw } from "../lib/dom.js";
import { Remote } from "../lib/remote.js";
import { sleep } from "../lib/sleep.js";
import { call, list } from "../net/api.js";

const POLL = 1000;

export class Identities {
  /** As `login_status` last gave it. */
  login = null;
  #platform;
  #options;
  #closed = false;

  /** `options()` gives the account options that have been typed so far. */
  constructor(platform, options) {
    [this.#platform, this.#options] = [platform, options];
    this.candidates = new Remote(() => list("account_candidates", this.#request()));
  }

  get loggingIn() {
    return ["starting", "waiting"].includes(this.login?.state);
  }

  async logIn() {
    this.login = await call("login_start", this.#request());
    if (this.#closed) return this.cancelLogin();
    this.#follow(this.login.login_id);
  }

  async cancelLogin() {
    if (this.loggingIn) this.login = await call("login_cancel", { login_id: this.login.login_id });
  }

  close() {
    this.#closed = true;
    this.cancelLogin().catch(() => {}); // It also expires by itself.
  }

  async #follow(login_id) {
    const isCurrent = () => this.loggingIn && this.login.login_id === login_id;
    while (isCurrent() && !this.#closed) {
      const latest = await call("login_status", { login_id }).catch((error) =>
        error.inDoubt ? this.login : { login_id, state: "failed", reason: error.message },
      );
      if (isCurrent()) this.login = latest;
      if (latest.state === "succeeded") this.candidates.refresh();
      redraw();
      await sleep(POLL);
    }
  }

  #request() {
    return { platform: this.#platform, options: this.#options() };
  }
}
