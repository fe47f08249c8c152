// Files with one receipt, token or entry a line (R12).

import { fromUtf8 } from "./bytes.js";
import { parse } from "./json.js";
import { fromJson, fromToken, stray } from "./record.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Parsed } from "./json.js" */
/** @typedef {{position: number, text: string | null, parsed: Parsed | null}} Line Its text is null unless UTF-8. */

const LF = 0x0a;
const SPACE = [0x20, 0x09, 0x0d];

/** The lines that are not blank. Bytes are split first, so that bad UTF-8 spoils only its line. @param {Bytes} bytes */
export function splitLines(bytes) {
  /** @type {Line[]} */
  const lines = [];
  for (let start = 0, position = 1; start < bytes.length; position++) {
    const found = bytes.indexOf(LF, start);
    const end = found < 0 ? bytes.length : found;
    const line = bytes.subarray(start, end);
    const first = line.findIndex(isNotSpace);
    if (first >= 0) {
      const text = fromUtf8(line.subarray(first, line.findLastIndex(isNotSpace) + 1));
      lines.push({ position, text, parsed: text === null ? null : parse(text) });
    }
    start = end + 1;
  }
  return lines;
}

/** @param {number} byte */
const isNotSpace = (byte) => !SPACE.includes(byte);

/** @param {Line} line */
export async function fromLine({ position, text, parsed }) {
  if (text === null) return stray(position, "it is not UTF-8");
  return parsed ? fromJson(parsed, position) : fromToken(text, position);
}
