"""The verifier as callers meet it: files, worker processes and the clock, around the pure core."""
