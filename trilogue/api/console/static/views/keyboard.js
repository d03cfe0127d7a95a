// A key works the control that names it in `aria-keyshortcuts`, so hidden controls have no keys.

import { h } from "../lib/dom.js";
import { openDialog } from "./dialog.js";

const SHORTCUTS = [
  ["J K", "Next or previous conversation or session"],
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

export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]"))
    return;
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) {
    if (event.key === "Escape") {
      event.preventDefault(); // It would empty a search box.
      event.target.blur();
    }
    return;
  }
  const key = event.key.toUpperCase();
  const step = { J: 1, K: -1 }[key];
  const control = step
    ? neighbour(step)
    : document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  if (!control || (event.repeat && !step)) return;
  event.preventDefault();
  control.focus();
  control.click();
}

function neighbour(step) {
  const rows = [...document.querySelectorAll("a.row")];
  return rows[rows.findIndex((row) => row.hash === location.hash) + step];
}
