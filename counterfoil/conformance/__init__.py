"""Running any verifier, in any language, against the published vectors."""
