// Traffic and reply time.

import { h } from "../lib/dom.js";
import { count, span } from "../lib/format.js";
import { Remote } from "../lib/remote.js";
import { call } from "../net/api.js";
import { chart } from "./chart.js";
import { accountPicker, segments } from "./controls.js";
import { remote } from "./loading.js";
import { figures } from "./parts.js";

const WINDOWS = [
  ["1h", "Hour"],
  ["1d", "Day"],
  ["7d", "Week"],
  ["30d", "Month"],
];

const query = { account: null, window: "1d" };

export const traffic = new Remote(() => call("traffic_get", query));

function choose(change) {
  Object.assign(query, change);
  traffic.hurry();
}

export function activityPage() {
  return h(
    "div.page",
    h(
      "header",
      h("h1", "Activity"),
      accountPicker(query.account, (account) => choose({ account })),
      segments("Period", WINDOWS, query.window, (window) => choose({ window })),
    ),
    remote(traffic, contents),
  );
}

function contents({ step, buckets }) {
  const sum = (name) => buckets.reduce((total, bucket) => total + bucket[name], 0);
  const series = (name, tone, key) => ({ name, tone, value: (bucket) => bucket[key] });
  const meanWait = (bucket) => (bucket.answers ? bucket.answer_seconds / bucket.answers : 0);
  return [
    figures({
      Received: count(sum("received")),
      "Sent by the agent": count(sum("sent_by_agent")),
      "Sent by hand": count(sum("sent_by_hand")),
      "Mean reply time": sum("answers") ? span(sum("answer_seconds") / sum("answers")) : "–",
    }),
    chart({
      title: "Traffic",
      about: `Messages in each ${span(step)}`,
      buckets,
      format: count,
      series: [
        series("Received", "customer", "received"),
        series("By the agent", "agent", "sent_by_agent"),
        series("By hand", "operator", "sent_by_hand"),
      ],
    }),
    chart({
      title: "Reply time",
      about: "How long customers waited for an answer, on average",
      buckets,
      format: span,
      units: [3600, 60, 1, 0.001],
      series: [{ name: "Mean wait", tone: "agent", value: meanWait }],
    }),
  ];
}
