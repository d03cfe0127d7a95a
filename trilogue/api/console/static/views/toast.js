import { h, redraw } from "../lib/dom.js";
import { sleep } from "../lib/sleep.js";

const SHOWN_FOR = 6000;

let current = null;
let told = 0;

export function toast(text, tone) {
  const shown = (current = { text, tone, key: ++told });
  redraw();
  sleep(SHOWN_FOR).then(() => {
    if (current === shown) current = null;
    redraw();
  });
}

// As a popover, it stands above an open dialog.
export const toasts = () =>
  h(
    "div",
    { role: "status" },
    current &&
      h(
        "p.toast",
        {
          key: current.key,
          class: current.tone,
          popover: "manual",
          created: (element) => element.showPopover(),
        },
        current.text,
      ),
  );
