// Where each frame of the change feed goes.

import { follow } from "../net/feed.js";
import { address, linkTo } from "./address.js";
import { accounts, refreshConfiguration } from "./configuration.js";
import { Conversation } from "./conversation.js";
import { Draft } from "./draft.js";
import { inbox } from "./inbox.js";
import { OpenRehearsal, rehearsals, SIMULATIONS } from "./rehearsals.js";
import { may } from "./session.js";
import { OpenSession, SESSIONS, sessions, watchPermissions } from "./sessions.js";

export const live = { conversation: null, session: null, rehearsal: null };

export function goLive() {
  follow(hear);
  if (may.oversee()) {
    follow(hearSessions, { account: SESSIONS, types: "log,customer" });
    follow(hearRehearsals, { account: SIMULATIONS, types: "customer" });
  }
  addEventListener("visibilitychange", () => live.conversation?.customer.refresh());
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
  live.conversation?.files.release();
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
}

function hear(frame) {
  watchPermissions(frame);
  if (frame.type === "log") live.session?.log.follow(frame);
  switch (frame.type) {
    case "snapshot":
    case "resumed": {
      const names = frame.accounts.map((account) => account.name);
      inbox.follow(names, names, frame.customers);
      refreshConfiguration();
      return frame.type === "snapshot" ? live.conversation?.reload() : live.conversation?.retry();
    }
    case "account": {
      const others = inbox.accounts.filter((name) => name !== frame.account);
      inbox.follow(frame.record ? [...others, frame.account].sort() : others, [frame.account]);
      return refreshConfiguration();
    }
    case "listener":
      return accounts.refresh();
    case "reply":
      Draft.hear(frame);
      break;
    case "message":
    case "customer":
      inbox.refresh(frame.account);
  }
  if (frame.conversation && linkTo(frame) === live.conversation?.key) live.conversation.hear(frame);
}
