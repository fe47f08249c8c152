"""Programs for developing Counterfoil. Run one from the repository's root, as `python -m tools.NAME`."""
