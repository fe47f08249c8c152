"""Every finding code, with what to do about it. docs/codes.md lists the same codes."""

ADVICE = {
    # Could not check
    "unreadable": "Check the path and its permissions.",
    "unknown_format": "See `counterfoil formats` for what is read, or name the format with --format.",
    "no_keys": "Give a trust file with --trust, or a public key with --key NAME=FILE.",
    "no_records": "Point at the files that the run wrote.",
    "needs_option": "Run again with the option that the message names.",
    "missing_dependency": "Install the extra that the message names, and run again.",
    "broken_plugin": "Upgrade or uninstall the package that the message names.",
    # Rejected records
    "too_large": "Keep large content outside, and sign its digest as evidence_digest.",
    "unsupported_profile": "Use a verifier that knows this profile.",
    "unsupported_algorithm": "Ask the issuer for a signature in a supported algorithm.",
    "malformed": "Get the file again from whoever issued it.",
    "unknown_key": "If you know whose key this is, add it to your trust file.",
    "bad_signature": "It was changed after it was signed. Get the original from its issuer.",
    "revoked_key": "Ask the issuer to confirm again with its current key.",
    "wrong_issuer": "Check the name in your trust file, or give it as --key NAME=FILE.",
    "outside_validity": "Check not_before and not_after in your trust file.",
    "future_timestamp": "Check the issuer's clock, your own, and --at.",
    "source_not_allowed": "If this issuer may confirm in that capacity, add it to `sources` in your trust file.",
    "target_not_allowed": "If this issuer may speak for that target, add it to `targets` in your trust file.",
    "not_anchored": "Verify the log's bundle, from `counterfoil log export`, in place of loose receipts.",
    "chain_fork": "The issuer signed two histories, or restarted its chain. Ask it which is true.",
    "chain_broken": "A receipt was replaced. Get the whole chain from its issuer.",
    "chain_gap": "Get the whole chain, or pass --partial if an excerpt is meant.",
    # Logs
    "unknown_log": "If you trust this log, add its key as a [[log]] entry in your trust file.",
    "bad_checkpoint": "Get the file again from the log.",
    "missing_cosignature": "Ask the log's operator to have its checkpoint cosigned, and to export again.",
    "bundle_mismatch": "Entries were cut off, added or changed. Get the bundle again from the log.",
    "bundle_excerpt": "Pass --run with the bundle's run, or --partial if an excerpt is meant.",
    "log_rollback": "Get a whole bundle that is at least as new as your checkpoint.",
    "log_fork": "Keep both files: together they prove that the log misbehaved. Stop trusting it.",
    # Tasks
    "self_confirmation": "Have the target system, or an observer with its own key, sign the receipt.",
    "conflicting_evidence": "Look at the target. The issuer that was wrong can sign a later receipt.",
    "duplicate_effect": "Undo one of them. If a repeat was meant, give it a param of its own.",
    "unexpected_effect": "Undo it, or correct the contract if it was asked for.",
    "ambiguous_evidence": "Make the obligations differ in something that a receipt states.",
    "out_of_order": "Check the order of the effects, or have the observer read back in the contract's order.",
    # Notes
    "unsigned_evidence": "Pass --accept-unsigned if you trust where these files came from.",
    "incomplete_evidence": "Run or score those trials again, or get the missing part from whoever issued it.",
    "unused_map_row": "Check the row's path and id.",
    "format_note": "Nothing is required.",
}
