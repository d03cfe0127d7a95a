// Health, and the live tree of actors.

import { h } from "../lib/dom.js";
import { count, now, plural, sentence, span } from "../lib/format.js";
import { Remote } from "../lib/remote.js";
import { call } from "../net/api.js";
import { icon } from "./icons.js";
import { chip, figures, remote } from "./parts.js";

const TONES = { running: "good", backoff: "warn", quarantined: "bad" };

export const report = new Remote(() => call("runtime_status"));

export const runtimePage = () =>
  h("div.page", h("header", h("h1", "Runtime")), remote(report, contents));

const total = (node, measure) =>
  node.children.reduce((sum, child) => sum + total(child, measure), measure(node));

function contents({ version, started_at: startedAt, problems, tree }) {
  const troubles = report.error ? [report.error.message] : problems;
  return [
    troubles.map((problem) => h("p.warning", icon("alert"), problem)),
    figures({
      Health: troubles.length ? plural(troubles.length, "problem") : "Healthy",
      Actors: count(total(tree, (node) => 1 + node.omitted)),
      Restarts: count(total(tree, (node) => node.restarts)),
      "Up for": span(Math.max(1, Math.round(now() - startedAt))),
    }),
    h(
      "section.card",
      { "aria-label": "Actors" },
      h(
        "header",
        h("div.who", h("h2", "Actors"), h("p", "An idle conversation has no actor.")),
        chip(`Version ${version}`),
      ),
      h("ul.tree", branch(tree, 0, [tree])),
    ),
  ];
}

function branch(node, index, siblings) {
  const line = [
    h(
      "span.state",
      { class: TONES[node.state], title: sentence(node.state) },
      h("code", node.name),
    ),
    node.state !== "running" && chip(sentence(node.state), TONES[node.state]),
    node.restarts > 0 && chip(plural(node.restarts, "restart"), "warn"),
    node.last_error && h("small", node.last_error),
  ];
  const isNamesake = siblings.findIndex(({ name }) => name === node.name) !== index;
  const key = isNamesake ? `${node.name} ${index}` : node.name;
  if (!node.children.length) return h("li", { key }, h("div.node", line));
  const omitted =
    node.omitted > 0 && h("li", h("div.node.muted", `and ${count(node.omitted)} more`));
  return h(
    "li",
    { key },
    h(
      "details",
      { open: true },
      h("summary.node", line),
      h("ul", node.children.map(branch), omitted),
    ),
  );
}
