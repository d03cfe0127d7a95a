// The addresses that platforms push to: an account's own, and the endpoints that name it.

import { h } from "../lib/dom.js";
import { dotted, fullTime } from "../lib/format.js";
import { call, list } from "../net/api.js";
import { accountNames, accounts, webhooks } from "../state/configuration.js";
import { may } from "../state/operator.js";
import { addButton, smallButton } from "./controls.js";
import { confirm, openDialog } from "./dialog.js";
import { field, select } from "./fields.js";
import { remote } from "./loading.js";
import { chip, declaredChip, platformName, warning } from "./parts.js";

const MODES = [
  ["route-or-spawn", "Bound session, else route"],
  ["route", "Bound session only"],
  ["spawn", "Route only"],
];

export function webhookCard() {
  const add = addButton("Add an endpoint", addEndpoint);
  return h(
    "section.card.routes",
    { "aria-label": "Webhooks" },
    h("header", h("h3", "Webhooks"), may.configure() && add),
    remote(webhooks, contents),
  );
}

function contents({ endpoints, publicUrl }) {
  // An endpoint takes the place of the webhook of an account with its name.
  const own = (accounts.value ?? []).filter(
    ({ name, has_webhook }) => has_webhook && !endpoints.some(({ slug }) => slug === name),
  );
  if (!own.length && !endpoints.length) return h("p.muted", "Nothing is pushed to this server.");
  return [
    !publicUrl &&
      h(
        "p.muted",
        "These are the console's own addresses. Set public_url to show the public ones.",
      ),
    h(
      "ul",
      own.map(({ name, platform }) =>
        row(name, [`To ${name}`, platformName(platform), "the account's own"]),
      ),
      endpoints.map(endpointRow),
    ),
  ];
}

function urlOf(slug) {
  const publicUrl = webhooks.value?.publicUrl;
  const base = publicUrl ? `${publicUrl}/` : location.href;
  return new URL(`inbound/${encodeURIComponent(slug)}`, base).href;
}

const row = (slug, facts, ...more) =>
  h(
    "li",
    { key: slug },
    h("div.who", h("code.whole", urlOf(slug)), h("p", dotted(...facts))),
    more,
  );

function endpointRow(endpoint) {
  const { slug, alias, provider, source, lastSeenTs, declared } = endpoint;
  const remove = () =>
    confirm(`Delete ${slug}?`, "Its account and history stay.", "Delete", async () => {
      await call("inbound_endpoint_delete", { slug });
      webhooks.refresh();
    });
  return row(
    slug,
    [
      `To ${alias}`,
      platformName(provider),
      source && `source ${source}`,
      endpoint.has_secret ? "signed" : "takes an admin's token",
      lastSeenTs ? `last push ${fullTime(lastSeenTs / 1000)}` : "no push yet",
    ],
    !endpoint.enabled && chip("Disabled", "warn"),
    declared
      ? declaredChip()
      : may.configure() && smallButton("Delete", remove, { class: "risky" }),
  );
}

async function addEndpoint() {
  const platforms = await list("platform_list");
  const dialects = platforms
    .filter(({ abilities }) => abilities.includes("webhooks"))
    .map(({ name }) => [name, platformName(name)]);
  openDialog({
    title: "Add an endpoint",
    body: () => [
      h(
        "div.pair",
        field("Slug", "slug", { required: true, hint: "The last part of its address." }),
        select("Dialect", "provider", dialects, { initial: "generic" }),
      ),
      field("Account", "alias", {
        required: true,
        suggestions: accountNames().map((name) => [name]),
        hint: "A new name makes an account that only receives.",
      }),
      field("Secret", "secret", {
        type: "password",
        autocomplete: "new-password",
        hint: "What the platform signs with. Blank generates one.",
      }),
      h(
        "div.pair",
        select("Messages go to", "mode", MODES),
        field("Source", "source", { hint: "Optional. It overrides each push's." }),
      ),
    ],
    action: "Add",
    async submit(values) {
      const given = Object.entries(values).map(([key, text]) => [key, text.trim()]);
      const request = Object.fromEntries(given.filter(([, text]) => text));
      // The operation would replace it without a word.
      if ((await list("inbound_endpoint_list")).some(({ slug }) => slug === request.slug))
        throw new Error(`There is already an endpoint ${request.slug}. Delete it first.`);
      const made = await call("inbound_endpoint_create", request);
      webhooks.refresh();
      reveal(made);
    },
  });
}

function reveal({ slug, secret }) {
  const copyable = (label, value) =>
    field(label, label, {
      initial: value,
      readonly: true,
      onfocus: ({ target }) => target.select(),
    });
  openDialog({
    title: `Added ${slug}`,
    body: () => [
      copyable("Address", urlOf(slug)),
      secret && [
        copyable("Secret", secret),
        warning("Copy the secret now. It is never shown again."),
      ],
    ],
  });
}
