// What a view shows while its data is on the way, or could not be read.

import { h } from "../lib/dom.js";
import { feed } from "../net/feed.js";
import { button, smallButton } from "./controls.js";
import { empty } from "./parts.js";

export const loading = () => h("div.empty.loading", { role: "status" }, "Loading…");

/** These take a `Remote`, or anything with its `error` and `hurry`. */
export const notLoaded = (source) =>
  source.error
    ? empty("alert", "This could not be loaded", source.error.message, tryAgain(source))
    : loading();

// While the connection is lost, the page says so once for all.
export const outdated = (source, what = "This") =>
  source.error &&
  feed.state !== "offline" &&
  h(
    "div.warning.outdated",
    h("p", `${what} may be out of date. ${source.error.message}`),
    tryAgain(source),
  );

export const remote = (source, view) =>
  source.value ? [outdated(source), view(source.value)] : notLoaded(source);

const tryAgain = (source) => smallButton("Try again", () => source.hurry());

export const showMore = (listing, label = "Show more") =>
  listing.value.more && button(label, () => listing.showMore(), { class: "more" });
