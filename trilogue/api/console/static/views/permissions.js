// What harnesses await leave for. It stands above every page, since their turns wait meanwhile.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { call } from "../net/api.js";
import { linkTo, linkToRehearsal } from "../state/address.js";
import { may } from "../state/operator.js";
import { permissions } from "../state/permissions.js";
import { SIMULATIONS } from "../state/rehearsals.js";
import { sessionLink } from "./bindings.js";
import { button, smallButton } from "./controls.js";
import { icon } from "./icons.js";
import { outdated } from "./loading.js";
import { time } from "./parts.js";

const MOST_SHOWN = 20;

// The harness's own names for its options could say anything, so they are only the tooltips.
const CHOICES = new Map([
  ["reject_always", "Always deny"],
  ["reject_once", "Deny"],
  ["allow_always", "Always allow"],
  ["allow_once", "Allow"],
]);

export function permissionRequests() {
  const waiting = permissions.value ?? [];
  if (!waiting.length && !outdated(permissions)) return null;
  return h(
    "section.asking",
    { "aria-label": "Permission requests", "aria-live": "polite" },
    outdated(permissions, "The permission requests"),
    h("ul", waiting.slice(0, MOST_SHOWN).map(request)),
    waiting.length > MOST_SHOWN && h("p", `And ${count(waiting.length - MOST_SHOWN)} more.`),
  );
}

function request(asked, index) {
  return h(
    "li",
    { key: asked.id },
    icon("alert"),
    h(
      "div.who",
      h("p", asker(asked), " asks for permission ", time(asked.asked_at)),
      h("strong", h("bdi", asked.title)),
      asked.arguments && h("code", { tabindex: 0 }, asked.arguments),
    ),
    may.configure() && h("div.actions", { key: `at ${index}` }, choices(asked)),
  );
}

function asker({ sessionId, account, conversation }) {
  if (!account) return ["The session ", sessionLink(sessionId)];
  const [href, place] = account.startsWith(SIMULATIONS)
    ? [linkToRehearsal(account.slice(SIMULATIONS.length)), "a rehearsal"]
    : [linkTo({ account, conversation }), `${conversation} on ${account}`];
  return ["The agent of ", h("a", { href }, h("bdi", place))];
}

function choices({ id, options }) {
  const respond = (decision, optionId) =>
    call("permissions_respond", { id, decision, optionId }).finally(() => permissions.hurry());
  const ofKind = (kind) => options.filter((option) => option.kind === kind);
  const offered = [...CHOICES].flatMap(([kind, label]) =>
    ofKind(kind).map(({ optionId, name }, _, alike) =>
      button(
        alike.length > 1 ? `${label}: ${name}` : label,
        () => respond(kind.startsWith("allow") ? "approve" : "deny", optionId),
        { class: kind === "allow_once" ? "small primary" : "small", title: name },
      ),
    ),
  );
  const deny = smallButton("Deny", () => respond("deny"));
  return [!ofKind("reject_once").length && deny, offered];
}
