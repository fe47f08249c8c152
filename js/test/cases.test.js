import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { disk } from "../disk.js";
import { casesOf, differences } from "./compare.js";

const VECTORS = new URL("../../vectors/", import.meta.url);
const cases = casesOf(JSON.parse(readFileSync(new URL("manifest.json", VECTORS), "utf8")));

/** @param {string} name */
const folderOf = (name) => disk(fileURLToPath(new URL(name, VECTORS)));

for (const vector of cases) {
  test(vector.name, async () => assert.deepEqual(await differences(vector, folderOf(vector.name)), []));
}

test("the comparison notices a wrong exit, state, code and detail", async () => {
  const [vector] = cases;
  const tasks = [{ ...vector.expect.tasks[0], state: "failed" }];
  const wrong = { ...vector, expect: { exit: 1, tasks, codes: ["malformed"] }, details: { ok: false } };
  assert.equal((await differences(wrong, folderOf(vector.name))).length, 5);
});
