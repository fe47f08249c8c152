// The two tests of R11 for which WebCrypto has no call. This is the library's only curve arithmetic.
// It sees public data alone, so it need not take constant time. It can only refuse: no signature is
// accepted unless WebCrypto accepts it too. The formulas are those of RFC 8032, section 5.1.

import { littleEndian } from "./bytes.js";

/** @import { Bytes } from "./bytes.js" */
/** @typedef {[x: bigint, y: bigint, z: bigint, t: bigint]} Point */

export const ORDER = 2n ** 252n + 27742317777372353535851937790883648493n;
const P = 2n ** 255n - 19n;
const D = mod(-121665n * power(121666n, P - 2n));
const ROOT_OF_MINUS_ONE = power(2n, (P - 1n) / 4n);

/** Whether these bytes are the canonical encoding of a point of order ORDER. @param {Bytes} bytes */
export function isPrimeOrderPoint(bytes) {
  const y = yOf(bytes);
  // Only a point with x = 0 has a wrong sign bit to refuse, and both such points have small order.
  if (y >= P || hasSmallOrder(bytes)) return false;
  const x = xOf(y); // Either root will do, since a point and its negative have one order.
  if (x === null) return false;
  /** @type {Point} */
  let sum = [0n, 1n, 1n, 0n];
  for (const bit of ORDER.toString(2)) {
    sum = add(sum, sum);
    if (bit === "1") sum = add(sum, [x, y, 1n, mod(x * y)]);
  }
  return sum[0] === 0n && sum[1] === sum[2];
}

/**
 * Orders 1 and 2 have y² = 1, and order 4 has y = 0. A point of order 8 doubles to y = 0, so it has
 * x² = -y², which turns the curve's equation into dy⁴ + 2y² - 1 = 0.
 * @param {Bytes} bytes
 */
export function hasSmallOrder(bytes) {
  const yy = mod(yOf(bytes) ** 2n);
  return yy === 1n || yy === 0n || mod(D * yy * yy + 2n * yy - 1n) === 0n;
}

/** @param {Bytes} bytes */
function yOf(bytes) {
  return BigInt.asUintN(255, littleEndian(bytes));
}

/** Section 5.1.3. @param {bigint} y @returns {bigint | null} Null if no point has this y. */
function xOf(y) {
  const [u, v] = [mod(y * y - 1n), mod(D * y * y + 1n)];
  const x = mod(u * v ** 3n * power(mod(u * v ** 7n), (P - 5n) / 8n));
  return [x, mod(x * ROOT_OF_MINUS_ONE)].find((root) => mod(v * root * root) === u) ?? null;
}

/** Section 5.1.4. It is complete, so it also doubles. @param {Point} p @param {Point} q @returns {Point} */
function add([x1, y1, z1, t1], [x2, y2, z2, t2]) {
  const [a, b] = [mod((y1 - x1) * (y2 - x2)), mod((y1 + x1) * (y2 + x2))];
  const [c, d] = [mod(2n * D * t1 * t2), mod(2n * z1 * z2)];
  const [e, f, g, h] = [b - a, d - c, d + c, b + a];
  return [mod(e * f), mod(g * h), mod(f * g), mod(e * h)];
}

/** @param {bigint} base @param {bigint} exponent */
function power(base, exponent) {
  let result = 1n;
  for (const bit of exponent.toString(2)) result = mod(result * result * (bit === "1" ? base : 1n));
  return result;
}

/** @param {bigint} number */
function mod(number) {
  const rest = number % P;
  return rest < 0n ? rest + P : rest;
}
