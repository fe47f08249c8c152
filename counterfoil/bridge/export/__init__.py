"""Writing the envelopes that other tools read. Each encloses the receipts whole, so reading it back loses nothing."""
