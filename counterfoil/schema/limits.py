"""Every bound on input. Input past one of them is refused with the code `too_large`."""

_MIB = 1024 * 1024

# Fixed by the profile (rule R8): every implementation has these.
RECEIPT_BYTES = 65_535
RECEIPT_DEPTH = 32
OBLIGATIONS = 1_000
INTEGER = 2**53 - 1

# This implementation's own. Files of receipts, one a line, are streamed and may be of any size.
ITEM_BYTES = _MIB  # one receipt as written, in any layout
DOCUMENT_BYTES = 256 * _MIB  # anything that is parsed whole: a JSON array, a foreign file, an archive member
DOCUMENT_DEPTH = 200
DOCUMENT_COMMAS = 10_000_000  # in one JSON value: each is another object in memory, however few its bytes
SCRAPS = 10_000  # items of one file that are damaged, or are too short to be a record of any format
UNPACKED_BYTES = 8192 * _MIB  # the members read from one archive, one after another
SETTINGS_BYTES = 16 * _MIB  # a trust file, contract, map or key file
PROOF_HASHES = 64

# Logs, notes and stores.

# Harness logs and protocol records.

# Signed foreign formats and standards.
