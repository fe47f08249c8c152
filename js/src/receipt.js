// What a well-formed receipt is (R1 to R5), and what its signature looks like (R9, R10).

import { fromB64u } from "./bytes.js";
import { isObject, parse } from "./json.js";
import { anyObject, count, digestText, is, matching, name, object, oneOf, orNull, string } from "./shape.js";
import { parseTimestamp } from "./time.js";

/** @import { Bytes } from "./bytes.js" */
/** @typedef {{header: string, kid: string, bytes: Bytes}} Signature */

export const PROFILE = "counterfoil/1";
export const TESTIMONY = "agent_self_reported";
export const CONFIRMING = ["target_system", "durable_record", "evaluator", "witness"];

/** R3. @type {Record<string, string[]>} */
const RESULTS = { claimed: ["unknown"], attempted: ["pending", "unknown"], confirmed: ["passed"], failed: ["failed"] };
const stage = oneOf(Object.keys(RESULTS));

const RECEIPT = object(
  {
    profile: oneOf([PROFILE]),
    claim: string,
    task_id: name,
    issuer: name,
    evidence_type: matching("a lower-case word", /^[a-z][a-z0-9_]*$/),
    proof_source: oneOf([TESTIMONY, ...CONFIRMING]),
    target_reference: orNull(name),
    validation_result: string,
    transition: object({ run_id: name, to: stage }, { from: stage, prior: digestText }),
    timestamp: is("a real time in UTC", (value) => parseTimestamp(value) !== null),
  },
  {
    agent_id: name,
    idempotency_key: name,
    effect: object({ action: name, params: anyObject }),
    task_hash: digestText,
    evidence_digest: digestText,
    reason: string,
    refs: is("an object of strings", (refs) => isObject(refs) && Object.values(refs).every((v) => typeof v === "string")),
    chain: object({ id: name, seq: count, prev: orNull(digestText) }),
    extensions: anyObject,
    signature: string,
  },
);

const HEADER = object({ alg: oneOf(["EdDSA", "Ed25519"]), typ: oneOf(["counterfoil+jws"]), kid: name });

/** How a value breaks R1 to R5, or null. @param {any} value */
export function receiptFault(value) {
  const fault = RECEIPT(value, "receipt");
  if (fault) return fault;
  const { to } = value.transition;
  if (!RESULTS[to].includes(value.validation_result)) return `validation_result does not go with ${to}`;
  if (value.proof_source !== TESTIMONY) {
    if (to === "claimed") return "only testimony may say claimed";
    if (value.target_reference === null) return "only testimony may have no target_reference";
  }
  if (value.chain && (value.chain.seq === 0) !== (value.chain.prev === null)) {
    return "chain.prev must be null exactly when chain.seq is 0";
  }
  return null;
}

/** @param {string} text @returns {Signature | string} A string says how it breaks R9 or R10. */
export function parseSignature(text) {
  const parts = text.split(".");
  if (parts.length !== 3 || parts[1] !== "") return "the signature is not HEADER..SIG";
  const [header, bytes] = [fromB64u(parts[0]), fromB64u(parts[2])];
  if (bytes?.length !== 64) return "the signature is not b64u of 64 bytes";
  const parsed = header?.[0] === 0x7b ? parse(header) : null;
  if (!parsed) return "the signature's header is not b64u of a JSON object";
  return parsed.fault ?? HEADER(parsed.value, "header") ?? { header: parts[0], kid: parsed.value.kid, bytes };
}
