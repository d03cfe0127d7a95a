// Where each frame of the change feed goes.

import { follow } from "../net/feed.js";
import { address, linkTo } from "./address.js";
import { accounts, refreshConfiguration } from "./configuration.js";
import { Conversation } from "./conversation.js";
import { Draft } from "./draft.js";
import { inbox } from "./inbox.js";

export const live = { conversation: null };

export function goLive() {
  follow(hear);
  addEventListener("visibilitychange", () => live.conversation?.customer.refresh());
}

export function openAddressed() {
  const { scope } = address();
  if (scope && linkTo(scope) === live.conversation?.key) return;
  live.conversation?.files.release();
  live.conversation = scope ? new Conversation(scope) : null;
}

function hear(frame) {
  switch (frame.type) {
    case "snapshot":
    case "resumed":
      inbox.follow(frame.accounts.map((account) => account.name));
      refreshConfiguration();
      return frame.type === "snapshot" ? live.conversation?.reload() : live.conversation?.retry();
    case "account": {
      const others = inbox.accounts.filter((name) => name !== frame.account);
      inbox.follow(frame.record ? [...others, frame.account].sort() : others);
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
