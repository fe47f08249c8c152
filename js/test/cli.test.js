import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

/** @param {string} path */
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const CASE = here("../../vectors/core/smallest-receipt");
const TRUST = ["--trust", "../trust.json"];

/** @param {string[]} args @param {string} [input] */
const node = (args, input) => spawnSync(process.execPath, args, { cwd: CASE, encoding: "utf8", input });
/** @param {string[]} args */
const verify = (...args) => node([here("../cli.js"), "verify", ...args]);

/** @param {import("node:test").TestContext} t */
function scratch(t) {
  const folder = mkdtempSync(join(tmpdir(), "counterfoil-"));
  t.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

test("without --json it prints each task", () => {
  const { status, stdout } = verify("receipts.jsonl", ...TRUST);
  assert.deepEqual([status, stdout], [0, "confirmed run-1 refund\nok\n"]);
});

test("a bad trust file is named, with no stack", () => {
  const { status, stdout, stderr } = verify("receipts.jsonl", "--trust", "receipts.jsonl");
  assert.deepEqual([status, stdout], [2, ""]);
  assert.match(stderr, /^error: receipts.jsonl: trust has the unknown member "\w+"\n$/);
});

test("a name cannot draw a line, and a loop of links ends", (t) => {
  const folder = scratch(t);
  const receipt = JSON.parse(readFileSync(join(CASE, "receipts.jsonl"), "utf8"));
  writeFileSync(join(folder, "a.json"), JSON.stringify({ ...receipt, task_id: "a\nok\n" }));
  symlinkSync(folder, join(folder, "loop"));
  const { status, stdout } = verify(folder, ...TRUST);
  assert.equal(status, 3);
  assert.doesNotMatch(stdout, /^ok/m);
});

test("it runs through a link", (t) => {
  const link = join(scratch(t), "counterfoil");
  symlinkSync(here("../cli.js"), link);
  assert.equal(node([link, "verify", "absent.json"]).status, 2);
});

test("the batch tool answers each line", () => {
  const jobs = [["receipts.jsonl", ...TRUST], ["--wrong"]].map((args) => JSON.stringify({ cwd: CASE, args }));
  const answers = node([here("../tools/batch.js")], jobs.join("\n")).stdout.trim().split("\n");
  assert.deepEqual(answers.map((line) => JSON.parse(line).exit), [0, 2]);
});
