// Owners, and the bindings that send a contact's messages to a session.

import { now } from "../lib/format.js";
import { Remote } from "../lib/remote.js";
import { list, readPages } from "../net/api.js";
import { may } from "./operator.js";

export const owners = new Remote(() => (may.inspect() ? list("owner_list") : []));

export const bindings = new Remote(async () => {
  const pages = may.inspect() ? await readPages("binding_list", { limit: 1000 }) : [];
  return pages.reverse().flatMap((page) => page.items);
});

const inForce = () =>
  (bindings.value ?? []).filter(({ expiresTs }) => !expiresTs || expiresTs > now() * 1000);

export const bindingsTo = (session) => inForce().filter(({ sessionId }) => sessionId === session);

/** A binding may name a direct chat by the id of the person in it. */
export function bindingsFrom({ scope, customer, messages }) {
  const heard = customer.value?.kind === "direct" ? messages.items : [];
  const peer = heard.findLast(({ sender }) => sender.kind === "external")?.sender.id;
  return inForce().filter(
    ({ alias, conversation }) =>
      alias === scope.account && [scope.conversation, peer].includes(conversation),
  );
}
