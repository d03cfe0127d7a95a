// Images and files: in a message, and as downloads.

import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { button, smallButton } from "./controls.js";
import { openDialog } from "./dialog.js";
import { icon } from "./icons.js";

export function messageFile(chat, { seq, format, media }) {
  const name = media?.name || (format === "image" ? "Image" : media?.type || "File");
  if (!media?.reference && !media?.digest) return fileLabel({ name });
  const fetched = chat.files.peek(seq);
  const download = async () => save(await chat.files.fetch(seq));
  if (format !== "image" || fetched?.file?.isImage === false) {
    const props = { class: "file", "aria-label": `Download ${name}` };
    return button(fileLabel({ name, size: media.size }, "down"), download, props);
  }
  const load = () => chat.files.fetch(seq).catch(() => {}); // The frame shows the error.
  // Its size is fixed, so that the conversation does not jump as images arrive.
  return h(
    "div.picture",
    { created: (frame) => onceInSight(frame, load) },
    fetched?.file && thumbnail(fetched.file, name),
    fetched?.error && [h("small", fetched.error.message), smallButton("Try again", load)],
    !fetched?.file && !fetched?.error && h("small.loading", "Loading the image…"),
  );
}

function thumbnail(file, name) {
  const image = () => h("img", { src: file.url, alt: name });
  const enlarge = () =>
    openDialog({
      title: name,
      body: () => h("div.enlarged", image()),
      action: "Download",
      submit: () => save(file),
    });
  return h("button", { type: "button", title: "Enlarge", onclick: enlarge }, image());
}

export const fileLabel = ({ name, size }, symbol = "file") =>
  h("span.file-label", icon(symbol), h("bdi", name), size != null && h("small", bytes(size)));

function onceInSight(element, then) {
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    then();
  });
  observer.observe(element);
}

function save({ name, url }) {
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
}

export function download(text, name) {
  const url = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  save({ name, url });
  setTimeout(() => URL.revokeObjectURL(url), 60_000); // The browser reads it after the click.
}
