// Whether a log's checkpoints tell one history: forks (L9) and rollback (L10).

import { fromUtf8, hex, sameBytes, withoutBom } from "./bytes.js";
import { openCheckpoint, tidy } from "./checkpoint.js";
import { groupBy } from "./collections.js";
import { rootOf } from "./merkle.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Checkpoint } from "./checkpoint.js" */
/** @import { Anchor } from "./input.js" */
/** @import { Fault } from "./record.js" */
/** @import { Log } from "./trust.js" */

/** L9. @param {Anchor[]} anchors Of the verified files. @returns {Promise<Fault[]>} */
export async function forks(anchors) {
  const found = [];
  for (const [origin, own] of groupBy(anchors, ({ checkpoint }) => checkpoint.origin)) {
    if (await isForked(own)) {
      found.push({ code: "log_fork", message: `${JSON.stringify(origin)} signed two histories that disagree` });
    }
  }
  return found;
}

/** @param {Anchor[]} anchors Of one origin. */
async function isForked(anchors) {
  const [longest] = anchors.flatMap(({ leaves }) => (leaves ? [leaves] : [])).sort((a, b) => b.length - a.length);
  const checkpoints = anchors.map(({ checkpoint }) => checkpoint);
  for (const [size, alike] of groupBy(checkpoints, (checkpoint) => checkpoint.size)) {
    if (new Set(alike.map(({ root }) => hex(root))).size > 1) return true;
    if (longest && size <= longest.length && !(await grewFrom(longest, alike[0]))) return true;
  }
  return false;
}

/**
 * L10.
 * @param {Bytes} bytes The checkpoint that the reader holds. @param {Anchor[]} anchors @param {Log[]} logs
 * @returns {Promise<Fault | null>}
 */
export async function rollback(bytes, anchors, logs) {
  const text = fromUtf8(withoutBom(bytes));
  if (text === null) return { code: "bad_checkpoint", message: "the checkpoint is not UTF-8" };
  const held = await openCheckpoint(tidy(text), logs);
  if ("code" in held) return held;
  for (const { checkpoint, leaves } of anchors) {
    if (leaves && checkpoint.origin === held.origin && (await grewFrom(leaves, held))) return null;
  }
  return { code: "log_rollback", message: `no whole bundle extends this checkpoint, of size ${held.size}` };
}

/** @param {Bytes[]} leaves @param {Checkpoint} checkpoint */
const grewFrom = async (leaves, { size, root }) =>
  size <= leaves.length && sameBytes(await rootOf(leaves.slice(0, Number(size))), root);
