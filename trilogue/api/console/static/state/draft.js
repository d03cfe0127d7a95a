// What the operator is writing in one conversation. It outlives navigation and a reload.

import { redraw } from "../lib/dom.js";
import { call, newId } from "../net/api.js";
import { linkTo } from "./address.js";

const drafts = new Map();

export class Draft {
  /** The text of each box, by name. */
  texts = {};
  /** For each box, the last request that is not known to have been stored. */
  attempts = {};
  errors = {};
  busy = new Set();
  takeOver = true;

  static of(scope) {
    const link = linkTo(scope);
    if (!drafts.has(link)) drafts.set(link, new Draft(scope));
    return drafts.get(link);
  }

  /** A reply's event may come long before the answer to its call, or in place of it. */
  static hear(event) {
    drafts.get(linkTo(event))?.stored("reply", event.reply.request_id);
  }

  constructor(scope) {
    const key = `trilogue draft ${location.pathname}${linkTo(scope)}`;
    Object.assign(this, { key, scope }, JSON.parse(sessionStorage.getItem(key)));
  }

  text(box) {
    return this.texts[box] ?? "";
  }

  write(box, text) {
    this.texts[box] = text;
    this.#save();
  }

  reply() {
    return this.submit("reply", ({ id, text, takeOver }) =>
      call("manual_send", { ...this.scope, text, request_id: id, take_over: takeOver }),
    );
  }

  ask() {
    return this.submit("ask", ({ id, text }) =>
      call("session_prompt", { ...this.scope, text, operation_id: id }),
    );
  }

  /** While its outcome is in doubt, the same text keeps its id, so it cannot go out twice. */
  async submit(box, send) {
    const text = this.text(box).trim();
    if (!text || this.busy.has(box)) return;
    if (this.attempts[box]?.text !== text) {
      this.attempts[box] = { id: newId(), text, takeOver: this.takeOver };
    }
    const attempt = this.attempts[box];
    this.errors[box] = null;
    this.busy.add(box);
    this.#save();
    try {
      await send(attempt);
      this.stored(box, attempt.id);
    } catch (error) {
      if (this.attempts[box] !== attempt) return;
      this.errors[box] = error;
      this.busy.delete(box);
      if (!error.inDoubt) delete this.attempts[box];
      this.#save();
    }
  }

  /** The runtime has this request. Whatever was typed after its text stays in the box. */
  stored(box, id) {
    const attempt = this.attempts[box];
    if (attempt?.id !== id) return;
    const typed = this.text(box).trimStart();
    if (typed.startsWith(attempt.text))
      this.texts[box] = typed.slice(attempt.text.length).trimStart();
    delete this.attempts[box];
    this.errors[box] = null;
    this.busy.delete(box);
    this.#save();
  }

  #save() {
    sessionStorage.setItem(
      this.key,
      JSON.stringify({ texts: this.texts, attempts: this.attempts }),
    );
    redraw();
  }
}
