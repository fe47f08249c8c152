"""SCITT signed statements (RFC 9943), with the receipts of the logs that registered them."""

from msgspec.structs import replace

from counterfoil.bridge.standard import cose

FORMAT = replace(
    cose.FORMAT,
    name="scitt",
    detect=lambda document: cose.recognise(document) == "scitt",
    title="SCITT signed statement, with any receipts",
    signer="the statement's issuer, and each log that registered it",
    proves="a trusted key signed the payload, and a trusted log registered it; not how any task ended",
    suffixes=(".cose", ".scitt"),
)
