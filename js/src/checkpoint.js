// Checkpoints: their layout (L2), and whose they are (L3).

import { bigEndian, fromBase64, hex, utf8 } from "./bytes.js";
import { verifies } from "./crypto.js";
import { KEY_NAME, LOG_TYPE } from "./keys.js";
import { readHash, readSize } from "./merkle.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { NoteKey } from "./keys.js" */
/** @import { Fault } from "./record.js" */
/** @import { Log } from "./trust.js" */

/** @typedef {{name: string, id: string, signature: Bytes}} SignatureLine */
/** @typedef {{text: string, origin: string, size: bigint, root: Bytes, lines: SignatureLine[]}} Note */
/**
 * A checkpoint that was opened. It is required if an entry under which it opened is (T7).
 * @typedef {{origin: string, size: bigint, root: Bytes, cosigners: number, required: boolean}} Checkpoint
 */

const MOST_SIGNATURES = 100;

/** L7: undoes what an editor or a paste does to a proof file or a checkpoint file. @param {string} text */
export function tidy(text) {
  const lines = text.split("\n").map((line) => line.slice(0, line.split("").findLastIndex(isVisible) + 1));
  return `${lines.slice(lines.findIndex(Boolean), lines.findLastIndex(Boolean) + 1).join("\n")}\n`;
}

/** @param {string} character */
const isVisible = (character) => !" \t\r".includes(character);

/** L3. @param {string} text @param {Log[]} logs @returns {Promise<Checkpoint | Fault>} */
export async function openCheckpoint(text, logs) {
  const note = parseNote(text);
  if (typeof note === "string") return { code: "bad_checkpoint", message: `the checkpoint ${note}` };
  const { origin, size, root } = note;
  const forged = { code: "bad_checkpoint", message: "a trusted key's signature on the checkpoint fails" };

  const signers = [];
  for (const log of logs.filter((entry) => entry.origin === origin)) {
    const own = await signatures(note, log.key);
    if (own.includes(false)) return forged;
    if (!own.length) continue;
    const others = await Promise.all(log.cosigners.map((key) => signatures(note, key)));
    if (others.flat().includes(false)) return forged;
    signers.push({ log, cosigners: others.filter((results) => results.length).length });
  }
  if (!signers.length) return { code: "unknown_log", message: `no trusted key of ${JSON.stringify(origin)} signed` };
  const met = signers.filter(({ log, cosigners }) => cosigners >= log.quorum);
  if (!met.length) return { code: "missing_cosignature", message: "too few cosigners signed the checkpoint" };
  const cosigners = Math.max(...met.map((signer) => signer.cosigners));
  return { origin, size, root, cosigners, required: met.some(({ log }) => log.required) };
}

/** Whether each line with this key's name and id holds. @param {Note} note @param {NoteKey} noteKey */
function signatures({ text, lines }, { name, id, type, key }) {
  const own = lines.filter((line) => line.name === name && line.id === id);
  return Promise.all(
    own.map(({ signature }) => {
      if (type === LOG_TYPE) return verifies(key.handle, signature, utf8(text));
      const time = bigEndian(signature.subarray(0, 8));
      const message = utf8(`cosignature/v1\ntime ${time}\n${text}`);
      return time < 1n << 63n && verifies(key.handle, signature.subarray(8), message);
    }),
  );
}

/** L2. @param {string} note @returns {Note | string} A string says what is wrong with it. */
function parseNote(note) {
  if (/[\0-\t\v-\x1f]/.test(note)) return "has a control character";
  const all = note.split("\n");
  if (all.pop() !== "") return "does not end in LF";
  const gap = all.indexOf("");
  if (gap < 3) return "does not have an origin, a size and a root, and then an empty line";
  const [origin, size, root] = [all[0], readSize(all[1]), readHash(all[2])];
  if (size === null) return "has a misspelt size";
  if (root === null) return "has a root that is not base64 of 32 bytes";
  const signed = all.slice(gap + 1);
  if (!signed.length || signed.length > MOST_SIGNATURES) return `does not have 1 to ${MOST_SIGNATURES} signatures`;
  const lines = signed.map(parseSignatureLine);
  if (!lines.every((line) => line !== null)) return "has a misspelt signature line";
  return { text: `${all.slice(0, gap).join("\n")}\n`, origin, size, root, lines };
}

/** @param {string} line @returns {SignatureLine | null} */
function parseSignatureLine(line) {
  const parts = line.split(" ");
  const bytes = parts.length === 3 && parts[0] === "\u2014" && KEY_NAME.test(parts[1]) ? fromBase64(parts[2]) : null;
  if (!bytes || bytes.length < 5) return null;
  return { name: parts[1], id: hex(bytes.subarray(0, 4)), signature: bytes.subarray(4) };
}
