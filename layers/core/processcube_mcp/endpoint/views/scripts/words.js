// The person's language and formats. As on the server, each sentence is written where it is said.

let locale = document.documentElement.lang;
let timeZone;

export const say = (german, english) => (document.documentElement.lang === "de" ? german : english);

/** Numbers and dates follow the host's locale even where its language is not spoken here. */
export function speak(context) {
  const language = context.locale?.slice(0, 2).toLowerCase();
  if (["de", "en"].includes(language)) document.documentElement.lang = language;
  try {
    const wanted = context.locale?.replaceAll("_", "-") ?? locale;
    const format = new Intl.DateTimeFormat(wanted, { timeZone: context.timeZone ?? timeZone });
    [locale, timeZone] = [wanted, format.resolvedOptions().timeZone];
  } catch (error) {
    console.warn("The host's locale or time zone is unknown.", error);
  }
}

export const when = (time) =>
  time && new Date(time).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short", timeZone });

/** A day is due at its last second, which needs no mention. */
export function dueWhen(time) {
  const date = new Date(time);
  const isWholeDay = date.toLocaleTimeString("en-GB", { timeZone }) === "23:59:59";
  return isWholeDay ? date.toLocaleDateString(locale, { dateStyle: "medium", timeZone }) : when(time);
}

export function durationInWords(seconds) {
  if (typeof seconds !== "number") return "–";
  const units = Object.entries({ day: 86400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, length]) => seconds >= length) ?? ["second", 1];
  return (seconds / length).toLocaleString(locale, { style: "unit", unit, maximumFractionDigits: 1 });
}

/** A count or a sum. One with a fraction is mostly money, so it has two decimals at least. */
export const amountInWords = (number, hasFraction = !Number.isInteger(number)) =>
  number.toLocaleString(locale, { minimumFractionDigits: hasFraction ? 2 : 0, maximumFractionDigits: 10 });

export const yesOrNo = (value) => (value ? say("Ja", "Yes") : say("Nein", "No"));

/** Whether a value is a file, as results show one. */
export const isFile = (value) =>
  typeof value?.name === "string" &&
  Number.isInteger(value.size) &&
  (typeof value.type === "string" || value.data === "…");

export function sizeInWords(bytes) {
  const power = Math.min(2, Math.floor(Math.log2(bytes || 1) / 10));
  const number = (bytes / 1024 ** power).toLocaleString(locale, { maximumFractionDigits: 1 });
  return `${number} ${["B", "KiB", "MiB"][power]}`;
}

/** A value of a process, for reading. */
export function inWords(value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return yesOrNo(value);
  // A whole number may be a year or an order's number, which has no thousands.
  if (typeof value === "number") return numberInWords(value, !Number.isInteger(value));
  if (typeof value === "string") return dateInWords(value) ?? value;
  if (isFile(value)) return `${value.name} (${sizeInWords(value.size)})`;
  const nested = (each) =>
    each && typeof each === "object" && !isFile(each) ? `(${inWords(each)})` : inWords(each);
  if (Array.isArray(value)) return value.map(nested).join("; ");
  return Object.entries(value)
    .map(([key, each]) => `${key}: ${nested(each)}`)
    .join("; ");
}

/** What a task's or a case's facts call the case, with its dates in the person's format. */
export const subjectOf = ({ subject }) => subject?.replace(/\S+/g, (word) => dateInWords(word) ?? word);

/** A value for a box, written so that the server reads it back. */
export function asTyped(value) {
  if (typeof value === "string") return value;
  const mark = numberInWords(0.5, false).includes(",") ? "," : ".";
  return typeof value === "number" ? String(value).replace(".", mark) : JSON.stringify(value);
}

const numberInWords = (number, useGrouping) =>
  number.toLocaleString(locale, { useGrouping, maximumSignificantDigits: 21 });

function dateInWords(text) {
  const [, day, clock, zone] =
    text.match(/^([1-9]\d{3}-\d\d-\d\d)(T\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?(Z|[+-]\d\d:\d\d)?$/) ?? [];
  // Without a zone it is the same day and hour everywhere. A date rolls 30 February over into March.
  const date = new Date(`${day}${clock ?? "T00:00"}Z`);
  if (!day || !date.toJSON()?.startsWith(day)) return undefined;
  if (clock && zone) return when(text);
  return date.toLocaleString(locale, {
    dateStyle: "medium",
    timeStyle: clock ? "short" : undefined,
    timeZone: "UTC",
  });
}
