// JSON under R6, and its canonical form (R7). Nothing here recurses, so no depth exhausts the stack.

import { fromUtf8 } from "./bytes.js";

/** @import { Bytes } from "./bytes.js" */

/**
 * @typedef {object} Parsed
 * @property {any} value With the last of any duplicate names winning, as T6 asks.
 * @property {string | null} fault How it breaks R6. If it does, it has no canonical bytes.
 * @property {number} depth Its levels of objects and arrays.
 */

/** @param {unknown} value @returns {value is Record<string, any>} */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {Bytes | string} source @returns {Parsed | null} Null if it is not JSON at all. */
export function parse(source) {
  const text = typeof source === "string" ? source : fromUtf8(source);
  if (text === null) return null;
  let value;
  try {
    value = JSON.parse(text);
  } catch {
    return null;
  }
  const { fault, depth, members } = survey(value);
  // Each member has one colon, so a colon to spare belongs to a member that a duplicate replaced.
  let colons = 0;
  for (const [mark] of punctuation(text)) if (mark === ":") colons++;
  return { value, depth, fault: colons > members ? "a member's name appears twice" : fault };
}

/** The text of each element, so that a fault in one spoils no other. @param {string} text A JSON array. */
export function elements(text) {
  const found = [];
  let [depth, start] = [0, 0];
  for (const [mark, at] of punctuation(text)) {
    if (depth === 1 && (mark === "," || mark === "]")) found.push(text.slice(start, at));
    if (mark === "[" || mark === "{") depth++;
    if (mark === "]" || mark === "}") depth--;
    if (depth === 1 && (mark === "," || mark === "[")) start = at + 1;
  }
  return found.filter((element) => element.trim() !== "");
}

/** Each bracket, comma and colon outside strings. @param {string} text @returns {Generator<[string, number]>} */
function* punctuation(text) {
  let quoted = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === "\\") at++;
    else if (character === '"') quoted = !quoted;
    else if (!quoted && "[]{},:".includes(character)) yield [character, at];
  }
}

/** Measures a value, and looks for those faults of R6 that outlive parsing. @param {unknown} root */
export function survey(root) {
  /** @type {string | null} */
  let fault = null;
  let [depth, members] = [0, 0];
  const pending = [{ value: root, level: 1 }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { value, level } = next;
    if (typeof value === "string" && !value.isWellFormed()) fault = "a string has an unpaired surrogate";
    if (typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) {
      fault = "a number is beyond 2^53 - 1";
    }
    if (typeof value !== "object" || value === null) continue;
    depth = Math.max(depth, level);
    const names = Array.isArray(value) ? [] : Object.keys(value);
    members += names.length;
    for (const inner of [...names, ...Object.values(value)]) pending.push({ value: inner, level: level + 1 });
  }
  return { fault, depth, members };
}

/**
 * RFC 8785, which is defined by JSON.stringify and by JavaScript's own order of strings.
 * @param {unknown} root A value that obeys R6.
 */
export function canonical(root) {
  let text = "";
  /** @type {(string | {value: any})[]} Text to write, and values to spell. The next is last. */
  const pending = [{ value: root }];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    if (typeof next === "string") {
      text += next;
    } else if (typeof next.value !== "object" || next.value === null) {
      text += JSON.stringify(next.value);
    } else {
      const list = Array.isArray(next.value);
      const names = list ? Object.keys(next.value) : Object.keys(next.value).sort();
      text += list ? "[" : "{";
      pending.push(list ? "]" : "}");
      for (let i = names.length - 1; i >= 0; i--) {
        pending.push({ value: next.value[names[i]] }, (i ? "," : "") + (list ? "" : `${JSON.stringify(names[i])}:`));
      }
    }
  }
  return text;
}
