// Adding an account: the platform verifies the credentials, and only a confirmation stores them.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { call, newId } from "../net/api.js";
import { list } from "../state/configuration.js";
import { checkbox, field, openDialog, select } from "./dialog.js";
import { toast } from "./toast.js";

export async function addAccount() {
  const platforms = await list("platform_list");
  let platform = platforms.find(({ name }) => name === "telegram") ?? platforms[0];
  const onchange = ({ target }) => (platform = platforms.find(({ name }) => name === target.value));
  openDialog({
    title: "Add an account",
    body: () => [
      select(
        "Platform",
        "platform",
        platforms.map(({ name }) => [name, sentence(name)]),
        { initial: platform.name, onchange },
      ),
      field("Name", "name", {
        required: true,
        maxlength: 256,
        hint: "Yours to choose. It cannot be changed later.",
      }),
      h("div.fields", { key: platform.name }, platform.options.map(optionField)),
    ],
    action: "Verify",
    async submit(values) {
      const name = values.name.trim();
      const [secrets, options] = [true, false].map((secret) => settings(platform, values, secret));
      review(
        name,
        await call("account_preview", { name, platform: platform.name, secrets, options }),
      );
    },
  });
}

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
    cancel: () => call("account_cancel", { setup_id }).catch(() => {}), // It also expires by itself.
  });
}

export async function replaceCredentials(account) {
  const platform = (await list("platform_list")).find(({ name }) => name === account.platform);
  openDialog({
    title: `New credentials for ${account.name}`,
    body: () => [
      h("p.muted", "They must belong to the same identity."),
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

function optionField({ name, secret, required, default: usual }) {
  const [label, key] = [sentence(name).replace(/\burl\b/i, "URL"), `option-${name}`];
  if (typeof usual === "boolean") return checkbox(label, key, usual);
  if (secret)
    return field(label, key, {
      type: "password",
      required,
      autocomplete: "new-password",
      hint: "It is never shown again.",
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
