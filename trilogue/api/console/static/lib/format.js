// Times, spans and counts, as people read them.

const formatter = (options) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (seconds) => format.format(seconds * 1000);
};

export const clock = formatter({ hour: "numeric", minute: "2-digit" });
export const shortDate = formatter({ month: "short", day: "numeric" });
export const fullTime = formatter({ dateStyle: "medium", timeStyle: "medium" });
const longDate = formatter({ dateStyle: "full" });

export const now = () => Date.now() / 1000;
export const count = (number) => number.toLocaleString();
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function day(seconds) {
  const date = longDate(seconds);
  return { [longDate(now())]: "Today", [longDate(now() - 86400)]: "Yesterday" }[date] ?? date;
}

/** The time, with its date unless that is today. */
export const moment = (seconds) =>
  day(seconds) === "Today" ? clock(seconds) : `${shortDate(seconds)}, ${clock(seconds)}`;

export function ago(seconds) {
  const age = now() - seconds;
  if (age < 60) return "now";
  if (age < 3600) return `${Math.floor(age / 60)} min`;
  return age < 86400 ? `${Math.floor(age / 3600)} h` : shortDate(seconds);
}

export function span(seconds) {
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [0.001, "ms"];
  return `${Number((seconds / size).toFixed(unit === "ms" ? 0 : 1))} ${unit}`;
}

export function bytes(size) {
  if (size < 1000) return `${size} B`;
  return size < 1e6 ? `${Math.round(size / 1000)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** A duration in the form that operations take, such as "30m". */
export function duration(seconds) {
  if (!seconds) return "";
  const [size, unit] = [
    [3600, "h"],
    [60, "m"],
  ].find(([size]) => seconds % size === 0) ?? [1, "s"];
  return `${seconds / size}${unit}`;
}

/** "send-failed" reads "Send failed". */
export const sentence = (code) => code[0].toUpperCase() + code.slice(1).replaceAll(/[-_]/g, " ");

/** Those of `notes` that are there, in one line. */
export const dotted = (...notes) => notes.filter(Boolean).join(" · ");

/** What was typed between commas. A name may have spaces in it. */
export const splitAtCommas = (text) =>
  text
    .split(",")
    .map((each) => each.trim())
    .filter(Boolean);
