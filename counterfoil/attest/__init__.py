"""Making evidence: private keys, issuing receipts, the log, and observers that read effects back."""
