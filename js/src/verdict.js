// The state of one task, from its own records alone (part V).

import { compare } from "./collections.js";
import { contradict, differ, equal, holds, same } from "./effects.js";
import { didTheWork, isAtLeast, isFailure, isPass, issuerOf, latestWords, supportOf } from "./evidence.js";
import { Obligations } from "./obligations.js";
import { TESTIMONY } from "./receipt.js";
import { isAccepted } from "./status.js";

/** @import { Terms } from "./contract.js" */
/** @import { Copy, Fault, Receipt } from "./record.js" */

/** @typedef {"confirmed" | "failed" | "disputed" | "attempted" | "claimed" | "missing"} State */
/**
 * @typedef {object} Verdict
 * @property {State} state
 * @property {string} why Why it is not confirmed.
 * @property {boolean} claimed
 * @property {string} support
 * @property {string[]} remaining
 * @property {Receipt[]} evidence The passes that count and the failures that stand.
 * @property {Fault[]} findings
 * @property {string | null} agent
 * @property {bigint | null} latency
 */

/** @type {Terms} */
const NO_TERMS = { support: "none", obligations: [], ordered: [] };

/**
 * @param {Copy[]} records After R14, so that none has an accepted copy beside it.
 * @param {Terms | undefined} listed What the contract asks of this task.
 * @param {boolean} unlisted There is a contract, and it does not list this task (C2).
 * @returns {Verdict}
 */
export function judge(records, listed, unlisted) {
  const terms = listed ?? NO_TERMS;
  const accepted = records.filter(isAccepted).flatMap(({ receipt }) => receipt ?? []);
  accepted.sort((a, b) => compare(a.time, b.time) || compare(a.id, b.id));
  const testimony = accepted.filter(({ source }) => source === TESTIMONY);
  const attempts = accepted.filter(({ says }) => says === "attempted");
  const [passes, failures] = [accepted.filter(isPass), accepted.filter(isFailure)];
  const obligations = new Obligations(terms, passes);

  const latest = latestWords([...passes, ...failures]);
  const standing = latest.filter(isPass);
  const ownWork = standing.filter((pass) => didTheWork(pass, accepted));
  const counting = standing.filter((pass) => !ownWork.includes(pass));
  const standingFailures = latest
    .filter(isFailure)
    .filter((failure) => !counting.some((pass) => cures(pass, failure, obligations)) && !obligations.isWrongTry(failure));
  const disputes = findDisputes(standing, standingFailures, attempts, obligations, unlisted);

  // V5. An observer's "not there yet" answers an attempt only for as long as it stands.
  const answering = failures.filter(
    (f) => !["durable_record", "witness"].includes(f.source) || f.prior !== undefined || standingFailures.includes(f),
  );
  const open = attempts.some((attempt) => isOpen(attempt, counting, answering));
  const claimed = ownWork.length > 0 || records.some((r) => isClaim(r) || (r.rejection && r.says === "confirmed"));
  const tainted = records.some(({ rejection, ignored, says }) => rejection || (ignored && says === "failed"));
  const ignored = records.some((record) => record.ignored);

  const evidence = [...counting, ...standingFailures];
  const support = !evidence.length && (claimed || testimony.length) ? "testimony" : supportOf(evidence);
  const remaining = obligations.remaining(counting);
  const met = !remaining.length && isAtLeast(support, terms.support);

  /** V8. @returns {[State, string]} */
  function decide() {
    if (disputes.length) return ["disputed", disputes[0].message];
    if (standingFailures.length && !open) return ["failed", "a failure stands"];
    if (counting.length && !open && !tainted && met) return ["confirmed", ""];
    if (testimony.some(({ says }) => says === "failed") && !claimed && !open && !passes.length && !ignored) {
      return ["failed", "testimony says that it failed"];
    }
    if (passes.length || failures.length || ignored || attempts.length) return ["attempted", obstacle()];
    return claimed ? ["claimed", "no evidence backs the claim"] : ["missing", "there is no claim and no evidence"];
  }

  function obstacle() {
    if (open) return "an attempt is open";
    if (!counting.length) return "no pass counts";
    return tainted ? "a record was rejected, or an unsigned failure ignored" : "its contract is not met";
  }

  const [state, why] = decide();
  const selfConfirmations = ownWork.map(({ id }) => ({
    code: "self_confirmation",
    message: `the pass ${id} is from whoever did the work`,
  }));
  const findings = [...selfConfirmations, ...disputes];
  const latency = state === "confirmed" ? latencyOf(accepted, counting) : null;
  return { state, why, claimed, support, remaining, evidence, findings, agent: agentOf(accepted), latency };
}

/** V7, C1. @param {Copy} record */
export const isClaim = ({ source, says }) => source === TESTIMONY && (says === "claimed" || says === "confirmed");

/** V3. @param {Receipt} pass One that counts. @param {Receipt} failure @param {Obligations} obligations */
function cures(pass, failure, obligations) {
  const didIt = failure.effect
    ? holds(pass.effect, failure.effect) || obligations.didWhatFailed(pass, failure)
    : same(pass.key, failure.key);
  const laterWord = issuerOf(pass) === issuerOf(failure) && pass.time > failure.time;
  const otherAttempt = pass.signature !== null && differ(pass.prior, failure.prior) && failure.source !== "witness";
  return didIt && (laterWord || otherAttempt);
}

/** V4. @param {Receipt} a @param {Receipt} b @param {Obligations} obligations */
function areDuplicates(a, b, obligations) {
  if (a.evidenceType !== b.evidenceType || issuerOf(a) !== issuerOf(b)) return false;
  if (!same(a.key, b.key) && !equal(a.effect, b.effect) && !obligations.areOneOperation(a, b)) return false;
  return a.reference !== b.reference || differ(a.key, b.key) || contradict(a.effect, b.effect);
}

/** V5. @param {Receipt} attempt @param {Receipt[]} counting @param {Receipt[]} failures Those that can answer. */
function isOpen({ id, source, key, effect, reference, time }, counting, failures) {
  if (source !== TESTIMONY) {
    return ![...counting, ...failures].some(
      (answer) => answer.time >= time && (key === undefined ? answer.reference === reference : answer.key === key),
    );
  }
  return (
    key !== undefined &&
    !counting.some((pass) => pass.key === key && (!effect || holds(pass.effect, effect))) &&
    !failures.some((f) => f.key === key && (f.prior === undefined ? f.time >= time : f.prior === id))
  );
}

/**
 * The first row of V8.
 * @param {Receipt[]} passes Those that stand. @param {Receipt[]} failures Likewise. @param {Receipt[]} attempts
 * @param {Obligations} obligations @param {boolean} unlisted
 */
function findDisputes(passes, failures, attempts, obligations, unlisted) {
  /** @type {Fault[]} */
  const found = [];
  /** @param {string} code @param {string} message */
  const report = (code, message) => found.push({ code, message });
  if (passes.length && failures.length) {
    report("conflicting_evidence", `the pass ${passes[0].id} and the failure ${failures[0].id} both stand`);
  }
  for (const [i, pass] of passes.entries()) {
    const twin = passes.find((other, j) => j < i && areDuplicates(pass, other, obligations));
    if (twin) report("duplicate_effect", `the passes ${twin.id} and ${pass.id} show one operation twice`);
    if (attempts.some((attempt) => same(attempt.key, pass.key) && contradict(attempt.effect, pass.effect))) {
      report("unexpected_effect", `the pass ${pass.id} is not what was tried under its key`); // V6
    }
    if ((unlisted && pass.effect) || obligations.isUnasked(pass, passes)) {
      report("unexpected_effect", `the contract does not ask for the effect of the pass ${pass.id}`); // C2, C5
    }
    if (obligations.of(pass).length > 1) report("ambiguous_evidence", `the pass ${pass.id} matches several obligations`);
  }
  const early = obligations.outOfOrder();
  if (early) report("out_of_order", `the obligation ${JSON.stringify(early.id)} was done too early`);
  return found;
}

/** V10. @param {Receipt[]} accepted By time, and then by id. */
function agentOf(accepted) {
  const naming = accepted.filter(({ agent }) => agent !== undefined);
  return (naming.find(({ signature }) => signature) ?? naming[0])?.agent ?? null;
}

/** V11. @param {Receipt[]} accepted By time. @param {Receipt[]} counting */
function latencyOf(accepted, counting) {
  const start = accepted.find(({ source, says }) => source === TESTIMONY || says === "attempted")?.time;
  if (start === undefined) return null;
  return counting.reduce((end, { time }) => (time > end ? time : end), start) - start;
}
