// Adding an account: the platform verifies the credentials, and only a confirmation stores them.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { call, list, newId } from "../net/api.js";
import { Identities } from "../state/identities.js";
import { openDialog } from "./dialog.js";
import { checkbox, field, select } from "./fields.js";
import { identityPicker } from "./identities.js";
import { platformName } from "./parts.js";
import { toast } from "./toast.js";

export async function addAccount() {
  const platforms = await list("platform_list");
  let platform, identities, isCancelled;
  function choose(wanted) {
    identities?.close();
    platform = platforms.find(({ name }) => name === wanted) ?? platforms[0];
    identities = new Identities(platform.name, () => settings(platform, typed(), false));
    if (platform.abilities.includes("candidates")) identities.candidates.refresh();
  }
  const onchange = ({ target }) => choose(target.value);
  choose("telegram");
  openDialog({
    title: "Add an account",
    body: () => [
      select(
        "Platform",
        "platform",
        platforms.map(({ name }) => [name, platformName(name)]),
        { initial: platform.name, onchange },
      ),
      field("Name", "name", {
        required: true,
        maxlength: 256,
        hint: "Yours to choose. It cannot be changed later.",
      }),
      h(
        "div.fields",
        { key: platform.name },
        identityPicker(platform, identities, fillIn),
        platform.options.map(optionField),
      ),
    ],
    action: "Verify",
    async submit(values) {
      const name = values.name.trim();
      const [secrets, options] = [true, false].map((secret) => settings(platform, values, secret));
      const setup = await call("account_preview", {
        name,
        platform: platform.name,
        secrets,
        options,
      });
      if (isCancelled) return release(setup.setup_id);
      review(name, setup);
      identities.close();
    },
    cancel() {
      isCancelled = true;
      identities.close();
    },
  });
}

const form = () => document.querySelector("dialog form") ?? undefined;
const typed = () => Object.fromEntries(new FormData(form()));

function fillIn(options) {
  for (const [name, value] of Object.entries(options)) {
    form().elements[`option-${name}`].value = value;
  }
}

// If this fails, the setup expires by itself.
const release = (setup_id) => call("account_cancel", { setup_id }).catch(() => {});

function review(name, { setup_id, identity, authorization }) {
  const operation_id = newId();
  const facts = {
    Account: name,
    Identity: identity.name,
    Id: identity.id,
    Authorization: sentence(authorization.state),
  };
  openDialog({
    title: "Is this the right account?",
    body: () => [
      h(
        "dl.facts",
        Object.entries(facts).map(([term, value]) => value && [h("dt", term), h("dd", value)]),
      ),
      h("p.muted", "Nothing is stored until you confirm."),
    ],
    action: "Confirm",
    async submit() {
      await call("account_confirm", { setup_id, operation_id });
      toast(`Added ${name}. Give it a route, and the agent starts answering.`);
    },
    cancel: () => release(setup_id),
  });
}

export async function replaceCredentials(account) {
  const platform = (await list("platform_list")).find(({ name }) => name === account.platform);
  openDialog({
    title: `New credentials for ${account.name}`,
    body: () => [
      h("p.muted", "They must belong to the same identity, and replace all of the old ones."),
      platform.options.filter((option) => option.secret).map(optionField),
    ],
    action: "Replace",
    submit: (values) =>
      call("account_reauthorize", {
        account: account.name,
        secrets: settings(platform, values, true),
      }),
  });
}

const capitals = (word) => word.toUpperCase();

function optionField({ name, secret, required, default: usual }) {
  const [label, key] = [sentence(name).replace(/\b(url|id|api)\b/i, capitals), `option-${name}`];
  if (typeof usual === "boolean") return checkbox(label, key, usual);
  if (secret)
    return field(label, key, {
      type: "password",
      required,
      autocomplete: "new-password",
      hint: `${required ? "" : "Optional. "}It is never shown again.`,
    });
  const placeholder = usual == null ? null : String(usual);
  return field(label, key, { required, placeholder, hint: !required && "Optional." });
}

/** The secret options, or the others, typed like their defaults. Blank ones are left out. */
function settings(platform, values, secret) {
  const chosen = {};
  for (const option of platform.options.filter((option) => option.secret === secret)) {
    const text = values[`option-${option.name}`]?.trim();
    if (typeof option.default === "boolean") chosen[option.name] = Boolean(text);
    else if (!text) continue;
    else if (Array.isArray(option.default)) chosen[option.name] = text.split(/[\s,]+/);
    else
      chosen[option.name] =
        typeof option.default === "number" && !isNaN(text) ? Number(text) : text;
  }
  return chosen;
}
