// Images and files: in a message, in a reply that has not left, and in the box.

import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { openDialog } from "./dialog.js";
import { icon } from "./icons.js";
import { button } from "./parts.js";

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
    fetched?.error && [
      h("small", fetched.error.message),
      button("Try again", load, { class: "small" }),
    ],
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

export function attachButton(draft) {
  function onchange({ target }) {
    draft.attach(target.files);
    target.value = ""; // So that the same file can be picked again.
  }
  return h(
    "label.attach",
    icon("clip"),
    "Attach",
    h("input", { type: "file", multiple: true, onchange }),
  );
}

export function attached(draft) {
  const item = (file) =>
    h(
      "li",
      fileLabel(file),
      button(icon("cross"), () => draft.detach(file), {
        class: "quiet small",
        "aria-label": `Remove ${file.name}`,
      }),
    );
  return draft.files.length > 0 && h("ul.attached", draft.files.map(item));
}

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
