import { h, redraw } from "../lib/dom.js";

const SHOWN_FOR = 6000;

let current = null;
let timer = null;

export function toast(text, tone) {
  current = { text, tone };
  clearTimeout(timer);
  timer = setTimeout(() => redraw((current = null)), SHOWN_FOR);
  redraw();
}

export const toasts = () =>
  h(
    "div.toasts",
    { role: "status" },
    current && h("p.toast", { class: current.tone }, current.text),
  );
