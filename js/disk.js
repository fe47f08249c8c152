// Files from the disk, for the command line. Nothing under src/ imports this, or anything else of Node's.

import { readFile, readdir, realpath, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";

/** @import { Files } from "./src/command.js" */
/** @import { Input } from "./src/input.js" */

/** @param {string} folder Where relative paths start. @returns {Files} */
export function disk(folder) {
  /** @param {string} path */
  const read = async (path) => new Uint8Array(await readFile(resolve(folder, path)));

  /**
   * @param {string} name @param {boolean} inFolder
   * @param {Set<string>} seen Folders already read, since links can make a loop.
   * @returns {Promise<Input[]>}
   */
  async function walk(name, inFolder, seen) {
    try {
      const path = resolve(folder, name);
      const kind = await stat(path);
      if (!kind.isDirectory()) {
        // A pipe that the reader did not name might never end.
        if (inFolder && !kind.isFile()) return [{ name, bytes: null, error: "it is not a regular file" }];
        return [{ name, bytes: await read(name), inFolder }];
      }
      const real = await realpath(path);
      if (seen.has(real)) return [];
      seen.add(real);
      const found = [];
      const children = (await readdir(path)).filter((child) => child !== ".git").sort(); // X2
      for (const child of children) found.push(await walk(join(name, child), true, seen));
      return found.flat();
    } catch (error) {
      return [{ name, bytes: null, error: /** @type {Error} */ (error).message }];
    }
  }

  return {
    read,
    inputs: (path) => walk(path, false, new Set()),
    beside: (file, path) => resolve(folder, dirname(file), path),
  };
}
