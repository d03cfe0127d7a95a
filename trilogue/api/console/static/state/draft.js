// What the operator is writing in one conversation. It outlives navigation and a reload.

import { redraw } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { call, FILE_DEADLINE, newId } from "../net/api.js";
import { linkTo } from "./address.js";
import { upload } from "./files.js";

const MOST_CHARACTERS = 100_000;
const MOST_FILES = 10;
const MOST_BYTES = 24e6; // What fits in a request. The runtime's own limit may be lower.
const PREFIX = `trilogue draft ${location.pathname}#`;

const drafts = new Map();
const mark = ({ name, size, lastModified }) => `${name}/${size}/${lastModified}`;

export class Draft {
  /** The text of each box, by name. */
  texts = {};
  /** For each box, the last request that is not known to have been stored. */
  attempts = {};
  /** To go with the reply. A reload loses them. */
  files = [];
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

  /** Under a prefix, the rest of the storage is the host's. */
  static forgetAll() {
    for (const key of Object.keys(sessionStorage)) {
      if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
    }
  }

  constructor(scope) {
    const key = PREFIX + linkTo(scope).slice(1);
    Object.assign(this, { key, scope }, JSON.parse(sessionStorage.getItem(key)));
  }

  text(box) {
    return this.texts[box] ?? "";
  }

  write(box, text) {
    this.texts[box] = text;
    this.#save();
  }

  attach(files) {
    const all = [...new Map([...this.files, ...files].map((file) => [mark(file), file])).values()];
    const fits =
      all.length <= MOST_FILES && all.reduce((sum, { size }) => sum + size, 0) <= MOST_BYTES;
    const problem = `A reply has ${MOST_FILES} files and ${MOST_BYTES / 1e6} MB at most.`;
    this.errors.reply = fits ? null : new Error(problem);
    if (fits) this.files = all;
  }

  detach(file) {
    this.files = this.files.filter((other) => other !== file);
  }

  reply() {
    const { files } = this;
    const send = async ({ id, text, takeOver }) => {
      const attachments = await Promise.all(files.map(upload));
      const body = { ...this.scope, text, attachments, request_id: id, take_over: takeOver };
      await call("manual_send", body, files.length ? FILE_DEADLINE : undefined);
    };
    return this.submit("reply", send, files.map(mark));
  }

  ask() {
    return this.submit("ask", ({ id, text }) =>
      call("session_prompt", { ...this.scope, text, operation_id: id }),
    );
  }

  /** While its outcome is in doubt, the same message keeps its id, so it cannot go out twice. */
  async submit(box, send, files = []) {
    const text = this.text(box).trim();
    if (!(text || files.length) || this.busy.has(box)) return;
    if ([...text].length > MOST_CHARACTERS) {
      this.errors[box] = new Error(`A message has ${count(MOST_CHARACTERS)} characters at most.`);
      return;
    }
    const last = this.attempts[box];
    if (last?.text !== text || String(last.files ?? []) !== String(files)) {
      this.attempts[box] = { id: newId(), text, files, takeOver: this.takeOver };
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
      if (error.isFinal) delete this.attempts[box];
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
    this.files = this.files.filter((file) => !attempt.files?.includes(mark(file)));
    delete this.attempts[box];
    this.errors[box] = null;
    this.busy.delete(box);
    this.#save();
  }

  #save() {
    const { texts, attempts } = this;
    sessionStorage.removeItem(this.key);
    try {
      if ([texts, attempts].flatMap(Object.values).some(Boolean)) {
        sessionStorage.setItem(this.key, JSON.stringify({ texts, attempts }));
      }
    } catch {
      // The storage is full. The draft can still be sent, but will not outlive a reload.
    }
    redraw();
  }
}
