// The false completion rate (V10) and verification latency (V11).

import { compare } from "./collections.js";
import { SECOND } from "./time.js";

/** @import { Verdict } from "./verdict.js" */

/** The 97.5th percentile of the normal distribution. */
const Z = 1.959963984540054;

/** @param {Verdict[]} tasks @param {boolean} anyIgnored */
export function falseCompletion(tasks, anyIgnored) {
  const claims = tasks.filter(({ claimed }) => claimed);
  const wrong = claims.filter(({ state }) => state !== "confirmed").length;
  const refuted = claims.filter(({ state }) => state === "failed" || state === "disputed").length;
  const hasRate = claims.length > 0 && !anyIgnored;
  return {
    tasks: tasks.length,
    claims: claims.length,
    implied_claims: 0, // Only a bridge implies a claim.
    refuted,
    unproven: wrong - refuted,
    false_completion_rate: hasRate ? wrong / claims.length : null,
    interval: hasRate ? wilson(wrong, claims.length) : null,
  };
}

/** @param {number} hits @param {number} trials */
function wilson(hits, trials) {
  const centre = hits + (Z * Z) / 2;
  const spread = Z * Math.sqrt((hits * (trials - hits)) / trials + (Z * Z) / 4);
  return [centre - spread, centre + spread].map((end) => Math.min(1, Math.max(0, end / (trials + Z * Z))));
}

/** @param {Verdict[]} tasks */
export function latencySeconds(tasks) {
  const micros = tasks.flatMap(({ latency }) => latency ?? []).sort(compare);
  if (!micros.length) return null;
  const seconds = micros.map((latency) => Number(latency) / Number(SECOND));
  const middle = (seconds.length - 1) / 2;
  return {
    median: (seconds[Math.floor(middle)] + seconds[Math.ceil(middle)]) / 2,
    p95: seconds[Math.ceil((seconds.length * 95) / 100) - 1],
  };
}
