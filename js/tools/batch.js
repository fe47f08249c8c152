// Runs many cases in one process, for comparing this verifier with another.
// Each line in is {"cwd": FOLDER, "args": [...]}, and each line out is {"exit", "report", "error"}.

import { createInterface } from "node:readline";

import { disk } from "../disk.js";
import { runVerify } from "../src/command.js";
import { UsageError } from "../src/errors.js";

/** Not 2, so that a bug cannot agree with another verifier's refusal. */
const CRASHED = 70;

for await (const line of createInterface({ input: process.stdin })) {
  if (!line.trim()) continue;
  const { cwd, args } = JSON.parse(line);
  const result = await runVerify(args, disk(cwd)).then(
    ({ report }) => ({ exit: report.exit_code, report, error: null }),
    (error) => ({ exit: error instanceof UsageError ? 2 : CRASHED, report: null, error: error.stack }),
  );
  console.log(JSON.stringify(result));
}
