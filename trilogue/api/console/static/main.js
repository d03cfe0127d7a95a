import { draw, mount, redraw } from "./lib/dom.js";
import { sleep } from "./lib/sleep.js";
import { goLive, openAddressed } from "./state/live.js";
import { identify, linkCode, operator } from "./state/operator.js";
import { gate } from "./views/gate.js";
import { listenForKeys } from "./views/keyboard.js";
import { currentPage } from "./views/pages.js";
import { shell } from "./views/shell.js";

const RETRY = 2000;
const TICK = 15_000;

let place = null;
let polling = null;

function navigate() {
  if (place === location.hash) return;
  place = location.hash;
  openAddressed();
  const { enter, poll, every } = currentPage();
  enter?.();
  clearInterval(polling);
  if (poll) {
    poll();
    polling = setInterval(() => document.hidden || operator.state !== "signed-in" || poll(), every);
  }
  redraw();
}

addEventListener("hashchange", () => {
  if (linkCode()) location.reload();
  else if (operator.state === "signed-in") navigate();
});

mount(() => (operator.state === "signed-in" ? shell() : gate()));
await identify();
while (operator.state === "unreachable") {
  await sleep(RETRY);
  await identify();
}
if (operator.state === "signed-in") {
  goLive();
  navigate();
  listenForKeys(() => {
    navigate();
    draw();
  });
  setInterval(() => redraw(), TICK); // Ages such as "5 min" move on by themselves.
}
