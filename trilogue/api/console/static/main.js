import { mount, redraw } from "./lib/dom.js";
import { goLive, openAddressed } from "./state/live.js";
import { identify, linkCode, session } from "./state/session.js";
import { gate } from "./views/gate.js";
import { onKey } from "./views/keyboard.js";
import { currentPage, shell } from "./views/shell.js";

const RETRY = 2000;
const TICK = 15_000;

let polling = null;

function navigate() {
  openAddressed();
  const { enter, poll, every } = currentPage();
  enter?.();
  clearInterval(polling);
  if (poll) {
    poll();
    polling = setInterval(() => document.hidden || session.state !== "signed-in" || poll(), every);
  }
  redraw();
}

addEventListener("hashchange", () => {
  if (linkCode()) location.reload();
  else if (session.state === "signed-in") navigate();
});

mount(() => (session.state === "signed-in" ? shell() : gate()));
await identify();
while (session.state === "unreachable") {
  await new Promise((wake) => setTimeout(wake, RETRY));
  await identify();
}
if (session.state === "signed-in") {
  goLive();
  navigate();
  addEventListener("keydown", onKey);
  setInterval(() => redraw(), TICK); // Ages such as "5 min" move on by themselves.
}
