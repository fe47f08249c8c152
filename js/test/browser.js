// Runs the cases in a browser, with the files fetched from the server that holds this one.

import { casesOf, differences } from "./compare.js";

/** @import { Files } from "../src/command.js" */

/** @param {string} vectors The address of the vectors' folder. @param {string[]} paths Each file in it. */
export async function runCases(vectors, paths) {
  const manifest = await (await fetch(new URL("manifest.json", vectors))).json();
  /** @type {Record<string, string[]>} */
  const results = {};
  for (const vector of casesOf(manifest)) {
    const own = paths.filter((path) => path.startsWith(`${vector.name}/`));
    const names = own.map((path) => path.slice(vector.name.length + 1));
    results[vector.name] = await differences(vector, served(new URL(`${vector.name}/`, vectors), names));
  }
  return results;
}

/** @param {URL} folder @param {string[]} names @returns {Files} */
function served(folder, names) {
  /** @param {string} path */
  async function read(path) {
    const response = await fetch(new URL(path, folder));
    if (!response.ok) throw new Error(response.statusText);
    return new Uint8Array(await response.arrayBuffer());
  }

  /** @param {string} path */
  async function inputs(path) {
    const below = names.filter((name) => name.startsWith(`${path}/`));
    if (!below.length) return [{ name: path, bytes: await read(path).catch(() => null) }];
    return Promise.all(below.map(async (name) => ({ name, bytes: await read(name), inFolder: true })));
  }

  return { read, inputs, beside: (file, path) => new URL(path, new URL(file, folder)).href };
}
