// Effects, and how two of them compare (V0).

import { canonical } from "./json.js";

/**
 * What a receipt did, or what an obligation asks. Only an obligation may leave out the action.
 * @typedef {object} Effect
 * @property {string | undefined} action
 * @property {Map<string, string>} params Each value as canonical text, so that === is R7's "equal".
 * @property {string} text The whole, likewise.
 */

/** @param {{action?: string, params?: Record<string, unknown>}} stated @returns {Effect} */
export function effectOf({ action, params = {} }) {
  const spelt = new Map(Object.entries(params).map(([name, value]) => [name, canonical(value)]));
  return { action, params: spelt, text: canonical([action ?? null, params]) };
}

/** An absent key or prior is not equal to another. @param {string | undefined} a @param {string | undefined} b */
export const same = (a, b) => a !== undefined && a === b;

/** @param {Effect | undefined} a @param {Effect | undefined} b */
export const equal = (a, b) => same(a?.text, b?.text);

/** @param {Effect | undefined} a @param {Effect | undefined} b */
export function holds(a, b) {
  if (!a || !b || (b.action !== undefined && a.action !== b.action)) return false;
  for (const [name, value] of b.params) if (a.params.get(name) !== value) return false;
  return true;
}

/** @param {Effect | undefined} a @param {Effect | undefined} b */
export function contradict(a, b) {
  if (!a || !b) return false;
  if (differ(a.action, b.action)) return true;
  for (const [name, value] of b.params) if (differ(a.params.get(name), value)) return true;
  return false;
}

/** Both are there, and they are not equal. @param {string | undefined} a @param {string | undefined} b */
export const differ = (a, b) => a !== undefined && b !== undefined && a !== b;
