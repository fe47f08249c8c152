// The tree of RFC 6962 (L1). A checkpoint's size may pass 2^53, so sizes in proofs are BigInts.

import { concat, fromBase64, sameBytes } from "./bytes.js";
import { sha256 } from "./crypto.js";

/** @import { Bytes } from "./bytes.js" */

/** L8. No tree of fewer than 2^64 leaves needs a longer proof. */
export const LONGEST_PROOF = 64;

/** @param {Bytes} entry */
export const leafHash = (entry) => sha256(concat([[0], entry]));

/** @param {Bytes} left @param {Bytes} right */
const nodeHash = (left, right) => sha256(concat([[1], left, right]));

/** @param {string} text @returns {Bytes | null} Null unless it is base64 of 32 bytes. */
export function readHash(text) {
  const bytes = fromBase64(text);
  return bytes?.length === 32 ? bytes : null;
}

/** @param {string} text @returns {bigint | null} Null unless it is below 2^64, in decimal with no leading zero. */
export const readSize = (text) => (/^(0|[1-9]\d{0,19})$/.test(text) && BigInt(text) < 1n << 64n ? BigInt(text) : null);

/** @param {Bytes[]} leaves Their hashes. @returns {Promise<Bytes>} */
export async function rootOf(leaves) {
  if (leaves.length < 2) return leaves[0] ?? sha256(new Uint8Array());
  let split = 1;
  while (split * 2 < leaves.length) split *= 2;
  return nodeHash(await rootOf(leaves.slice(0, split)), await rootOf(leaves.slice(split)));
}

/**
 * RFC 9162, section 2.1.3.2. It takes the entry, since a verifier always hashes that itself.
 * @param {Bytes} entry @param {bigint} index @param {Bytes[]} proof @param {{size: bigint, root: Bytes}} tree
 */
export async function isIncluded(entry, index, proof, { size, root }) {
  if (index >= size) return false;
  let [node, last, hash] = [index, size - 1n, await leafHash(entry)];
  for (const sibling of proof) {
    if (last === 0n) return false;
    if (node & 1n || node === last) {
      hash = await nodeHash(sibling, hash);
      while (!(node & 1n) && node !== 0n) [node, last] = [node >> 1n, last >> 1n];
    } else {
      hash = await nodeHash(hash, sibling);
    }
    [node, last] = [node >> 1n, last >> 1n];
  }
  return last === 0n && sameBytes(hash, root);
}

/**
 * RFC 9162, section 2.1.4.2. No file of the profile carries such a proof, but a log can serve one.
 * @param {{size: bigint, root: Bytes}} old @param {{size: bigint, root: Bytes}} tree @param {Bytes[]} proof
 */
export async function isConsistent(old, tree, proof) {
  if (old.size === 0n && !sameBytes(old.root, await rootOf([]))) return false;
  if (old.size === tree.size) return !proof.length && sameBytes(old.root, tree.root);
  if (old.size === 0n) return !proof.length;
  if (old.size > tree.size || !proof.length) return false;
  const [start, ...siblings] = old.size & (old.size - 1n) ? proof : [old.root, ...proof];
  let [node, last, oldHash, hash] = [old.size - 1n, tree.size - 1n, start, start];
  while (node & 1n) [node, last] = [node >> 1n, last >> 1n];
  for (const sibling of siblings) {
    if (last === 0n) return false;
    if (node & 1n || node === last) {
      [oldHash, hash] = [await nodeHash(sibling, oldHash), await nodeHash(sibling, hash)];
      while (!(node & 1n) && node !== 0n) [node, last] = [node >> 1n, last >> 1n];
    } else {
      hash = await nodeHash(hash, sibling);
    }
    [node, last] = [node >> 1n, last >> 1n];
  }
  return last === 0n && sameBytes(oldHash, old.root) && sameBytes(hash, tree.root);
}
