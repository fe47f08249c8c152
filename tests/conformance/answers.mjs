// Runs the JavaScript verifier on many cases in one process: node answers.mjs MODULE < CASES
// CASES is a JSON list of {folder, args}. It prints one line for each: {exit, report}.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { run } = await import(pathToFileURL(process.argv[2]).href);
for (const { folder, args } of JSON.parse(readFileSync(0, "utf8"))) {
  process.chdir(folder);
  const { exit, report } = await run([...args, "--json"]);
  console.log(JSON.stringify({ exit, report: report ?? null }));
}
