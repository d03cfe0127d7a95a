// A conversation's files, fetched when wanted and kept while it is open.

import { redraw } from "../lib/dom.js";
import { call, FILE_DEADLINE } from "../net/api.js";

// The runtime gives these types only to bytes that are such an image. SVG can hold a script.
const IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

export class Files {
  #scope;
  #bySeq = new Map();

  constructor(scope) {
    this.#scope = scope;
  }

  /** `{file?, error?}`, once it has been asked for. */
  peek(seq) {
    return this.#bySeq.get(seq);
  }

  /** Gives `{name, url, isImage}`. After a failure it tries again. */
  fetch(seq) {
    if (!this.peek(seq) || this.peek(seq).error) {
      const entry = {};
      entry.ready = this.#download(seq);
      entry.ready
        .then((file) => (entry.file = file))
        .catch((error) => (entry.error = error))
        .finally(() => redraw());
      this.#bySeq.set(seq, entry);
    }
    return this.peek(seq).ready;
  }

  release() {
    const revoke = ({ url }) => URL.revokeObjectURL(url);
    for (const { ready } of this.#bySeq.values()) ready.then(revoke, () => {});
  }

  async #download(seq) {
    const { name, mime, data } = await call("media_get", { ...this.#scope, seq }, FILE_DEADLINE);
    const isImage = IMAGES.includes(mime);
    // A blob has the console's origin, so no other type may be one that a browser would open.
    const type = isImage ? mime : "application/octet-stream";
    return { name, isImage, url: URL.createObjectURL(new Blob([decode(data)], { type })) };
  }
}

function decode(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

/** A browser's `File`, as `manual_send` takes it. */
export function upload(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(",").at(-1) });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Attach it again.`));
    reader.readAsDataURL(file);
  });
}
