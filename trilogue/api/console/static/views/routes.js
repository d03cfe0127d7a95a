// An account's routes, each told in a line.

import { h } from "../lib/dom.js";
import { dotted, span } from "../lib/format.js";
import { call } from "../net/api.js";
import { subject } from "../state/configuration.js";
import { may } from "../state/operator.js";
import { addButton, smallButton } from "./controls.js";
import { confirm } from "./dialog.js";
import { chip, declaredChip } from "./parts.js";
import { rehearse } from "./rehearsal-form.js";
import { editRoute } from "./route-form.js";

export function routeList(account, routes) {
  const add = addButton("Add a route", () => editRoute(account.name));
  return h(
    "div.routes",
    h("header", h("h3", "Routes"), may.configure() && add),
    routes.length
      ? h("ul", routes.map(row))
      : h("p.muted", "No agent answers this account until it has a route."),
  );
}

function row(route) {
  return h(
    "li",
    { key: route.id },
    h(
      "div.who",
      h("strong", subject(route), " → ", route.preset ?? "the default preset"),
      h("p", rules(route)),
    ),
    !route.enabled && chip("Disabled", "warn"),
    route.declared && declaredChip(),
    may.configure() && h("div.actions", actions(route)),
  );
}

function rules(route) {
  const pause = route.pause_on_human_reply;
  return dotted(
    `Workspace ${route.workspace}`,
    route.mention && "on a mention",
    route.every_n && `every ${route.every_n} messages`,
    route.interval && `every ${span(route.interval)}`,
    route.debounce && `waits ${span(route.debounce)} for more`,
    pause &&
      `a person's reply pauses it ${pause === true ? "until resumed" : `for ${span(pause)}`}`,
    route.approve && "replies need approval",
    route.allow_from && `only from ${route.allow_from.join(", ")}`,
    route.controller && `policy ${route.controller}`,
  );
}

function actions(route) {
  const { id, revision, workspace, enabled, declared } = route;
  const remove = () =>
    confirm("Delete this route?", `${subject(route)}: its history stays.`, "Delete", () =>
      call("route_delete", { id, revision, workspace }),
    );
  return [
    may.oversee() && smallButton("Rehearse", () => rehearse(route)),
    smallButton(enabled ? "Disable" : "Enable", () =>
      call("route_save", { id, revision, enabled: !enabled }),
    ),
    !declared && smallButton("Edit", () => editRoute(route.account, route)),
    !declared && smallButton("Delete", remove, { class: "risky" }),
  ];
}
