// Instants, as whole microseconds from 1970 (R5). A Date holds only milliseconds, so these are BigInts.

const RFC_3339 = /^(\d{4}-\d\d-\d\d)[Tt](\d\d:\d\d:\d\d)(?:\.(\d+))?(?:[Zz]|([+-])([01]\d|2[0-3]):([0-5]\d))$/;
const TIMESTAMP = /^[\d-]+T[\d:]+(\.\d{1,6})?Z$/;

export const SECOND = 1_000_000n;

/** A time with a zone, as a trust file or the reader gives it. @param {unknown} text */
export function parseTime(text) {
  const match = typeof text === "string" ? RFC_3339.exec(text) : null;
  if (!match) return null;
  const [, day, clock, fraction = "", sign, hours = "0", minutes = "0"] = match;
  const spelt = `${day}T${clock}.000Z`;
  const date = new Date(spelt);
  // A Date turns 30 February into a day of March, so a real date is one that is spelt the same again.
  if (day.startsWith("0000") || date.toJSON() !== spelt) return null;
  const offset = (BigInt(hours) * 60n + BigInt(minutes)) * 60n * SECOND;
  const local = BigInt(date.getTime()) * 1000n + BigInt(fraction.padEnd(6, "0").slice(0, 6));
  return sign === "-" ? local + offset : local - offset;
}

/** R5's one spelling. @param {unknown} text */
export const parseTimestamp = (text) => (typeof text === "string" && TIMESTAMP.test(text) ? parseTime(text) : null);

/** @param {bigint} instant */
export function formatTime(instant) {
  const micros = ((instant % SECOND) + SECOND) % SECOND;
  const whole = new Date(Number((instant - micros) / 1000n)).toISOString().slice(0, -".000Z".length);
  return `${whole}${`.${String(micros).padStart(6, "0")}`.replace(/\.?0*$/, "")}Z`;
}
