// Starting a rehearsal of a route.

import { h } from "../lib/dom.js";
import { splitAtCommas } from "../lib/format.js";
import { repeatable } from "../net/api.js";
import { linkToRehearsal } from "../state/address.js";
import { presetChoices, routes, subject } from "../state/configuration.js";
import { openDialog } from "./dialog.js";
import { field, select } from "./fields.js";

export async function rehearse(route = routes.value[0]) {
  const [all, presets] = [routes.value, await presetChoices()];
  const start = repeatable("simulation_start");
  const players = [["", "You"], ...presets.map(([id, name = id]) => [id, `A model: ${name}`])];
  let player = "";
  openDialog({
    title: "Start a rehearsal",
    body: () => [
      h("p.muted", "The route's real agent and tools answer. No message reaches a platform."),
      select(
        "Route",
        "route_id",
        all.map((each) => [each.id, `${each.account}: ${subject(each)}`]),
        {
          initial: route.id,
          onchange: ({ target }) => (route = all.find(({ id }) => id === target.value)),
        },
      ),
      cast(route),
      select("Played by", "user_preset", players, {
        onchange: ({ target }) => (player = target.value),
      }),
      player && [
        field("Persona", "persona", { tag: "textarea", rows: 2, hint: "Who they are." }),
        field("Goal", "goal", { tag: "textarea", rows: 2, hint: "What they want." }),
      ],
    ],
    action: "Start",
    async submit(values) {
      const { id } = await start(request(route, values));
      location.hash = linkToRehearsal(id);
    },
  });
}

/** Those whom the route answers, if it names any. */
const allowed = (route) => (route.allow_from ?? []).filter((id) => id !== "*");

function cast(route) {
  if (route.kind === "direct") return field("Customer's name", "name", { initial: "Customer" });
  return field("Members", "members", {
    required: true,
    initial: allowed(route).join(", ") || "Customer",
    hint: "Who may speak, separated by commas. Each name is also the member's id.",
  });
}

function request(route, { name, members, user_preset: preset, ...rest }) {
  const madeUp = route.kind === "direct" ? (allowed(route)[0] ?? "customer") : "group";
  const conversation = route.target === "all" ? madeUp : route.target;
  const pairs = members
    ? splitAtCommas(members).map((each) => [each, each])
    : [[route.peer_ids?.[0] ?? conversation, name.trim()]];
  return { ...rest, conversation, members: Object.fromEntries(pairs), user_preset: preset || null };
}
