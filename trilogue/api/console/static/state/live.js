// Where each frame of the change feed goes.

import { redraw } from "../lib/dom.js";
import { follow, isOpening } from "../net/feed.js";
import { address, linkTo } from "./address.js";
import { accounts, refreshConfiguration } from "./configuration.js";
import { Conversation } from "./conversation.js";
import { Draft } from "./draft.js";
import { inbox } from "./inbox.js";
import { may } from "./operator.js";
import { watchPermissions } from "./permissions.js";
import { OpenRehearsal, rehearsals, SIMULATIONS } from "./rehearsals.js";
import { OpenSession, SESSIONS, sessions } from "./sessions.js";

export const live = { conversation: null, session: null, rehearsal: null };

export function goLive() {
  // These need not wait for the feed, whose first frame has them read again.
  inbox.shown.refresh();
  accounts.refresh();
  follow(hear);
  if (may.oversee()) {
    follow(hearSessions, { account: SESSIONS, types: "log,customer" });
    follow(hearRehearsals, { account: SIMULATIONS, types: "customer" });
  }
  addEventListener("visibilitychange", () => redraw()); // What is now in sight is read.
}

export function openAddressed() {
  const { page, id, scope } = address();
  const idOn = (name) => (page === name && may.oversee() && id) || undefined;
  const [session, rehearsal] = [idOn("sessions"), idOn("rehearsals")];
  if (session !== live.session?.id) live.session = session ? new OpenSession(session) : null;
  if (rehearsal !== live.rehearsal?.id) {
    live.rehearsal?.close();
    live.rehearsal = rehearsal ? new OpenRehearsal(rehearsal) : null;
  }
  if (scope && linkTo(scope) === live.conversation?.key) return;
  live.conversation?.close();
  live.conversation = scope ? new Conversation(scope) : null;
}

function hearSessions(frame) {
  watchPermissions(frame);
  live.session?.log.follow(frame);
  live.rehearsal?.userLog?.follow(frame);
  // A turn's start and end change a status, which only one page shows.
  const turned = frame.entries?.some(({ kind }) => kind === "user" || kind === "end");
  if (frame.type !== "log" || (turned && address().page === "sessions")) sessions.refresh();
}

function hearRehearsals(frame) {
  watchPermissions(frame);
  if (address().page === "rehearsals") rehearsals.refresh();
  if (live.rehearsal?.record.error) live.rehearsal.record.refresh();
}

function hear(frame) {
  const [type, isFirst] = [frame.type, isOpening(frame)];
  watchPermissions(frame);
  live.session?.log.follow(frame);
  if (isFirst || ["account", "message", "customer"].includes(type)) inbox.refresh();
  if (isFirst || type === "account") refreshConfiguration();
  if (type === "listener") accounts.refresh();
  if (type === "reply") Draft.hear(frame);
  if (isFirst || (frame.conversation && linkTo(frame) === live.conversation?.key)) {
    live.conversation?.hear(frame);
  }
}
