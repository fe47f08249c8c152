/** A bad option, trust file or contract. Nothing is checked, and there is no report (X3). */
export class UsageError extends Error {
  name = "UsageError";
}
