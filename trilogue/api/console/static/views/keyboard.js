// A key works the control that names it in `aria-keyshortcuts`, so absent controls have no keys.

import { h } from "../lib/dom.js";
import { openDialog } from "./dialog.js";

const SHORTCUTS = [
  ["J K", "Next or previous conversation or session"],
  ["↓ ↑", "The same, once Tab has reached the list"],
  ["/", "Search"],
  ["N", "Switch between All and Needs you"],
  ["R", "Write a reply or a prompt"],
  ["A", "Ask the agent privately"],
  ["P", "Pause or resume the agent"],
  ["E", "Resolve"],
  ["S", "Start a session or a rehearsal"],
  ["Enter", "Send. With Shift, start a new line"],
  ["Esc", "Leave a text box or a dialog"],
  ["1 … 6", "Go to a page, in the order of the side bar"],
  ["?", "This list"],
];

export function showShortcuts() {
  const row = ([keys, effect]) => [
    h(
      "dt",
      keys.split(" ").map((key) => (key === "…" ? "to " : h("kbd", key))),
    ),
    h("dd", effect),
  ];
  openDialog({ title: "Keyboard shortcuts", body: () => h("dl.facts", SHORTCUTS.map(row)) });
}

// Safari ends a composition before the key that ends it goes down, and marks that key with 229.
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

/** `catchUp` brings the page up to date, or a quick key would act on what the last one has left. */
export function listenForKeys(catchUp) {
  addEventListener("keydown", (event) => {
    const isModified = event.ctrlKey || event.metaKey || event.altKey;
    if (isModified || isComposing(event) || document.querySelector("dialog[open]")) return;
    if (event.target.matches("textarea, select, input:not([type=checkbox])"))
      return leaveBox(event);
    catchUp();
    const control = controlFor(event);
    if (!control) return;
    event.preventDefault();
    control.focus();
    control.click();
  });
}

function leaveBox(event) {
  if (event.key !== "Escape") return;
  event.preventDefault(); // It would empty a search box.
  event.target.blur();
}

function controlFor({ key, target, repeat }) {
  const rows = [...document.querySelectorAll("a.row")];
  const open = rows.findIndex((row) => row.ariaCurrent);
  const name = key.toUpperCase();
  if (name === "J" || name === "K") return rows[open + (name === "J" ? 1 : -1)];
  if (rows.includes(target) && ["ArrowDown", "ArrowUp"].includes(key)) {
    return rows[rows.indexOf(target) + (key === "ArrowDown" ? 1 : -1)];
  }
  return !repeat && document.querySelector(`[aria-keyshortcuts="${CSS.escape(name)}"]`);
}
