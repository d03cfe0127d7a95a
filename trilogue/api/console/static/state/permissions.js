// The permission requests that harnesses wait on.

import { Remote } from "../lib/remote.js";
import { list } from "../net/api.js";
import { isOpening } from "../net/feed.js";
import { may } from "./operator.js";

export const permissions = new Remote(() => (may.inspect() ? list("permissions_list") : []));

/** A request raises a flag on its conversation or session, and its end clears that. */
export function watchPermissions(frame) {
  const mayHaveEnded = frame.type === "customer" && permissions.value?.length;
  if (isOpening(frame) || frame.raised === "permission" || mayHaveEnded) permissions.refresh();
}
