// The form that adds a route, or edits one.

import { h, redraw } from "../lib/dom.js";
import { duration, splitAtCommas } from "../lib/format.js";
import { call, list, readPages } from "../net/api.js";
import { openDialog } from "./dialog.js";
import { checkbox, field, select } from "./fields.js";

const MOST_PAGES = 10;

const NEW_ROUTE = {
  kind: "direct",
  workspace: "default",
  mention: true,
  pause_on_human_reply: 30 * 60,
};

export async function editRoute(account, existing) {
  const [presets, workspaces] = await Promise.all([list("preset_list"), list("workspace_list")]);
  const route = {
    ...(existing ?? {
      ...NEW_ROUTE,
      preset: presets.some((p) => p.is_default) ? null : presets[0]?.name,
    }),
  };
  const known = !existing && conversationsOf(account);
  openDialog({
    title: existing ? "Edit the route" : `Add a route to ${account}`,
    body: () => [
      !existing && scopeFields(route, known),
      agentFields(route, presets, workspaces),
      ruleFields(route),
    ],
    action: existing ? "Save" : "Add",
    submit: (values) => (existing ? save(route, values) : create(account, values)),
  });
}

/** A list that fills once the platform answers. Many cannot, and then an id is typed. */
function conversationsOf(account) {
  const known = { items: [], problem: null };
  readPages("conversation_list", { account }, (pages) => pages.length >= MOST_PAGES)
    .then((pages) => (known.items = pages.flatMap((page) => page.items)))
    .catch((error) => (known.problem = error.code !== "IM_UNSUPPORTED" && error.message))
    .finally(() => redraw());
  return known;
}

function scopeFields(route, known) {
  const choices = known.items
    .filter(({ kind }) => kind === route.kind)
    .map(({ conversation, title }) => [conversation, title || conversation]);
  const pick = ({ target }) => (target.form.elements.target.value = target.value);
  const kinds = [
    ["direct", "Direct chats"],
    ["group", "Groups"],
  ];
  return [
    h(
      "div.pair",
      select("Kind", "kind", kinds, { onchange: ({ target }) => (route.kind = target.value) }),
      field("Conversation", "target", {
        initial: "all",
        required: true,
        hint: "“all”, or one conversation's id.",
      }),
    ),
    choices.length > 0 &&
      select("Pick from the platform", "picked", [["all", "All"], ...choices], { onchange: pick }),
    known.problem &&
      h("small", `The platform's conversations could not be listed. ${known.problem}`),
  ];
}

function agentFields(route, presets, workspaces) {
  // The route's own choice is offered even if it is gone, so that saving never changes it unasked.
  const names = (records, own) =>
    [...new Set([own, ...records.map(({ name }) => name)])].filter(Boolean).map((name) => [name]);
  return h(
    "div.pair",
    select("Preset", "preset", [["", "The default preset"], ...names(presets, route.preset)], {
      initial: route.preset,
    }),
    select("Workspace", "workspace", names(workspaces, route.workspace), {
      initial: route.workspace,
    }),
  );
}

function ruleFields(route) {
  const pause = route.pause_on_human_reply;
  return [
    route.kind === "group" && [
      checkbox("Answer when mentioned", "mention", route.mention),
      h(
        "div.pair",
        field("Every so many messages", "every_n", {
          type: "number",
          min: 1,
          initial: route.every_n,
        }),
        field("At an interval", "interval", {
          initial: duration(route.interval),
          hint: "Such as 10m.",
        }),
      ),
    ],
    h(
      "div.pair",
      field("Pause after a person replies", "pause", {
        initial: pause === true ? "until resumed" : duration(pause),
        hint: "A duration, “until resumed”, or blank.",
      }),
      field("Wait for a burst to end", "debounce", {
        initial: duration(route.debounce),
        hint: "Such as 3s. Blank answers at once.",
      }),
    ),
    field("Answer only these senders", "allow_from", {
      initial: route.allow_from?.join(", "),
      hint: "Ids, separated by commas. Blank answers everyone.",
    }),
    checkbox("Hold every reply for approval", "approve", route.approve),
  ];
}

function settings(values) {
  const text = (name) => values[name]?.trim() || null;
  return {
    preset: text("preset"),
    mention: "mention" in values,
    every_n: text("every_n") && Number(values.every_n),
    interval: text("interval"),
    debounce: text("debounce"),
    pause_on_human_reply: text("pause") ?? false,
    allow_from: text("allow_from") && splitAtCommas(values.allow_from),
    approve: "approve" in values,
  };
}

function create(account, values) {
  const { kind, target, workspace } = values;
  return call("route_create", { account, kind, target, workspace, ...settings(values) });
}

async function save(route, values) {
  const { id, workspace } = route;
  // Kept, so that the form can be sent again if the second step fails.
  route.revision = (
    await call("route_save", { id, revision: route.revision, ...settings(values) })
  ).revision;
  if (values.workspace !== workspace) {
    await call("route_rebind", { id, revision: route.revision, workspace, to: values.workspace });
  }
}
