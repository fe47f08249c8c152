export { loadContract } from "./contract.js";
export { UsageError } from "./errors.js";
export { loadTrust } from "./trust.js";
export { verify } from "./verify.js";

/** @typedef {import("./input.js").Input} Input */
/** @typedef {import("./settings.js").Options} Options */
/** @typedef {import("./report.js").Report} Report */
