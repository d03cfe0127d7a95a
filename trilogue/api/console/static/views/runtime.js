// Health, and the live tree of actors.

import { h } from "../lib/dom.js";
import { count, now, plural, sentence, span } from "../lib/format.js";
import { Remote } from "../lib/remote.js";
import { call } from "../net/api.js";
import { remote } from "./loading.js";
import { chip, figures, warning } from "./parts.js";

const TONES = { running: "good", backoff: "warn", quarantined: "bad" };

export const report = new Remote(() => call("runtime_status"));

export const runtimePage = () =>
  h("div.page", h("header", h("h1", "Runtime")), remote(report, contents));

const total = (node, measure) =>
  node.children.reduce((sum, child) => sum + total(child, measure), measure(node));

function contents({ version, started_at: startedAt, problems, tree }) {
  const health = problems.length ? plural(problems.length, "problem") : "Healthy";
  return [
    problems.map((problem) => warning(problem)),
    figures({
      Health: report.error ? "Unknown" : health,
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

function branch(node, index, siblings, depth = 0) {
  const isNamesake = siblings.findIndex(({ name }) => name === node.name) !== index;
  const key = isNamesake ? `${node.name} ${index}` : node.name;
  const isLeaf = ({ children }) => !children.length;
  // Conversations are many, so each shares one line with its few children.
  if (isLeaf(node) || (depth > 2 && node.children.length <= 2 && node.children.every(isLeaf))) {
    return h(
      "li",
      { key },
      h(
        "div.node",
        label(node),
        node.children.map((child) => [h("small", "→"), label(child)]),
      ),
    );
  }
  const children = node.children
    .toSorted((a, b) => isLeaf(b) - isLeaf(a))
    .map((child, place, all) => branch(child, place, all, depth + 1));
  const omitted =
    node.omitted > 0 && h("li", h("div.node.muted", `and ${count(node.omitted)} more`));
  return h(
    "li",
    { key },
    h("details", { open: true }, h("summary.node", label(node)), h("ul", children, omitted)),
  );
}

function label({ name, state, restarts, last_error: lastError }) {
  return [
    h("span.state", { class: TONES[state], title: sentence(state) }, h("code", name)),
    state !== "running" && chip(sentence(state), TONES[state]),
    restarts > 0 && chip(plural(restarts, "restart"), "warn"),
    lastError && h("small", lastError),
  ];
}
