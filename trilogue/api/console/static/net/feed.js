// The change feed. It reconnects by itself, and resumes after the last frame that it handled.

import { redraw } from "../lib/dom.js";
import { sleep } from "../lib/sleep.js";
import { call } from "./api.js";

const FIRST_DELAY = 250;
const LONGEST_DELAY = 4000;

export const feed = { state: "connecting" };

/** Each connection starts with one such frame. Whatever failed while there was none is due again. */
export const isOpening = ({ type }) => type === "snapshot" || type === "resumed";

/** `filter` is the query of `/events`. Only the unfiltered feed speaks for the connection. */
export async function follow(onFrame, filter = null, signal = null) {
  const shown = filter ? {} : feed;
  let position = null;
  let delay = FIRST_DELAY;
  while (!signal?.aborted) {
    try {
      const { ticket } = await call("ticket");
      const query = { ticket, ...filter, ...(position !== null && { after: position }) };
      await listen(query, signal, (frame) => {
        [position, delay, shown.state] = [frame.position, FIRST_DELAY, "live"];
        onFrame(frame);
        redraw();
      });
    } catch (error) {
      if (error.status === 401) return;
    }
    shown.state = "offline";
    redraw();
    await sleep(delay * (0.5 + Math.random() / 2));
    delay = Math.min(2 * delay, LONGEST_DELAY);
  }
}

/** Resolves when the socket has closed, the device has lost its network, or on `signal`. */
function listen(query, signal, onFrame) {
  signal?.throwIfAborted();
  const url = new URL(`events?${new URLSearchParams(query)}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  const done = new AbortController();
  const options = { signal: done.signal };
  socket.addEventListener("message", ({ data }) => onFrame(JSON.parse(data)), options);
  return new Promise((resolve) => {
    socket.addEventListener("close", resolve, options);
    addEventListener("offline", resolve, options);
    signal?.addEventListener("abort", resolve, options);
  }).finally(() => {
    done.abort();
    socket.close();
  });
}
