"""The receipt profile: types, canonical bytes, the three forms, public keys, limits and errors."""
