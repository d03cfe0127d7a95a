// The list of rehearsals, running and past.

import { h } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { linkToRehearsal } from "../state/address.js";
import { routes } from "../state/configuration.js";
import { live } from "../state/live.js";
import { may } from "../state/operator.js";
import { rehearsals } from "../state/rehearsals.js";
import { button } from "./controls.js";
import { icon } from "./icons.js";
import { remote, showMore } from "./loading.js";
import { avatar, empty, time } from "./parts.js";
import { rehearse } from "./rehearsal-form.js";
import { castOf, rehearsalPanes, rehearsalState, tested } from "./rehearsal.js";

export function rehearsalsPage() {
  if (live.rehearsal) return rehearsalPanes(live.rehearsal);
  const start = button([icon("plus"), "Start a rehearsal"], () => rehearse(), {
    class: "primary",
    "aria-keyshortcuts": "S",
  });
  return h(
    "div.page",
    h("header", h("h1", "Rehearsals"), may.configure() && routes.value?.length > 0 && start),
    remote(rehearsals, contents),
  );
}

function contents({ rows }) {
  if (!rows.length) {
    const needs = routes.value?.length === 0 ? " Add a route to an account first." : "";
    const about = "Try a route's agent on a simulated customer, played by you or by a model.";
    return empty("rehearsals", "No rehearsals yet", about + needs);
  }
  return [
    h("ul.card.rehearsals", { "aria-label": "Rehearsals" }, rows.map(row)),
    showMore(rehearsals),
  ];
}

const row = (record) =>
  h(
    "li",
    { key: record.id },
    h(
      "a.row",
      { href: linkToRehearsal(record.id) },
      avatar(castOf(record)),
      h("strong", h("bdi", castOf(record)), record.user && ", played by a model"),
      time(record.created_at, ago(record.created_at)),
      h("span.preview", rehearsalState(record), tested(record)),
    ),
  );
