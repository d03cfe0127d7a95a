// Stacked bars over time. The bars are an SVG that stretches, and the labels HTML that does not.

import { h } from "../lib/dom.js";
import { clock, shortDate } from "../lib/format.js";

const HEIGHT = 100;

export function chart({ title, about, buckets, series, format, units = [1] }) {
  const total = (bucket) => series.reduce((sum, { value }) => sum + value(bucket), 0);
  const peak = Math.max(0, ...buckets.map(total));
  const top = ceiling(peak, units);
  const when = (bucket) => `${shortDate(bucket.start)}, ${clock(bucket.start)}`;
  const label = buckets.at(-1).start - buckets[0].start > 2 * 86400 ? shortDate : clock;

  function column(bucket, x) {
    let y = HEIGHT;
    const bars = series.map(({ tone, value }) => {
      const height = (HEIGHT * value(bucket)) / top;
      return (
        height > 0 &&
        h("rect", { class: `of-${tone}`, x: x + 0.12, width: 0.76, y: (y -= height), height })
      );
    });
    const values = series.map(({ name, value }) => `${name}: ${format(value(bucket))}`);
    const slot = h("rect.slot", { x, width: 1, y: 0, height: HEIGHT });
    return (
      total(bucket) > 0 && h("g", h("title", [when(bucket), ...values].join("\n")), slot, bars)
    );
  }

  const drawing = { viewBox: `0 0 ${buckets.length} ${HEIGHT}`, preserveAspectRatio: "none" };
  const ticks = [0, 0.25, 0.5, 0.75, 1].map(
    (share) => buckets[Math.round(share * (buckets.length - 1))],
  );
  const row = (bucket) =>
    h(
      "tr",
      h("th", when(bucket)),
      series.map(({ value }) => h("td", format(value(bucket)))),
    );
  return h(
    "section.card.chart",
    { "aria-label": title },
    h(
      "header",
      h("div.who", h("h2", title), h("p", about)),
      series.length > 1 &&
        h(
          "ul.legend",
          series.map(({ name, tone }) => h("li", { class: `of-${tone}` }, name)),
        ),
    ),
    peak === 0
      ? h("p.empty", "Nothing in this period.")
      : [
          h(
            "div.plot",
            h("div.y-axis", h("span", format(top)), h("span", format(top / 2)), h("span", "0")),
            h(
              "svg",
              { ...drawing, role: "img", "aria-label": `${title}, at most ${format(peak)}` },
              buckets.map(column),
            ),
            h(
              "div.x-axis",
              ticks.map((bucket) => h("span", label(bucket.start))),
            ),
          ),
          h(
            "details",
            h("summary", "Show as a table"),
            h(
              "table",
              h(
                "tr",
                h("th", "From"),
                series.map(({ name }) => h("th", name)),
              ),
              buckets.filter(total).map(row),
            ),
          ),
        ],
  );
}

/** A round number at or above `peak`, whose half is round too. */
function ceiling(peak, units) {
  const unit = units.find((size) => peak >= size) ?? units.at(-1);
  const scale = 10 ** Math.max(0, Math.ceil(Math.log10(peak / unit)) - 1);
  return unit * scale * 2 * Math.max(1, Math.ceil(peak / unit / scale / 2));
}
