/**
 * @template T, K
 * @param {Iterable<T>} items @param {(item: T) => K} keyOf @returns {Map<K, T[]>}
 */
export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** @template {string | bigint} T @param {T} a @param {T} b */
export const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

/** @param {unknown[]} items */
export const allDifferent = (items) => new Set(items).size === items.length;
