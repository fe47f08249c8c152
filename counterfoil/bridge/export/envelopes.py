"""One receipt in a signed envelope: an in-toto statement in DSSE, or a SCITT signed statement in COSE.

The receipt keeps its own signature. The envelope's signer says only that it checked the receipt.
"""

from urllib.parse import quote

from counterfoil.bridge.standard import dsse, intoto, sign1
from counterfoil.bridge.standard.enclosed import CONTENT_TYPE, PREDICATE_TYPE
from counterfoil.schema.canonical import canonical
from counterfoil.schema.encoding import b64_encode
from counterfoil.schema.jws import Signer
from counterfoil.schema.receipt import Receipt
from counterfoil.schema.times import SECOND, format_timestamp


def to_dsse(receipt: Receipt, signer: Signer, now: int) -> bytes:
    """The subjects are the receipt's body and, if it gives their digest, the bytes that its issuer observed."""
    members = receipt.to_dict()
    subjects = [_subject(_task_uri(receipt), receipt.id)]
    if "evidence_digest" in members:
        subjects.append(_subject(receipt.target or "_", members["evidence_digest"]))
    payload = canonical(
        {
            "_type": intoto.STATEMENT_TYPES[0],
            "subject": subjects,
            "predicateType": PREDICATE_TYPE,
            "predicate": {"receipt": members, "checkedAt": format_timestamp(now)},
        }
    )
    signature = signer.sign(dsse.signed_bytes(intoto.PAYLOAD_TYPE, payload))
    return canonical(
        {
            "payloadType": intoto.PAYLOAD_TYPE,
            "payload": b64_encode(payload),
            "signatures": [{"keyid": signer.public_key.thumbprint, "sig": b64_encode(signature)}],
        }
    )


def to_cose(receipt: Receipt, signer: Signer, now: int) -> bytes:
    key = signer.public_key
    claims = {sign1.ISSUER: str(key), sign1.SUBJECT: _task_uri(receipt), sign1.ISSUED_AT: now // SECOND}
    header = {sign1.CONTENT_TYPE: CONTENT_TYPE, sign1.KEY_ID: key.thumbprint.encode(), sign1.CLAIMS: claims}
    return sign1.sign(header, receipt.to_json(), signer)


def _task_uri(receipt: Receipt) -> str:
    return f"urn:counterfoil:task:{quote(receipt.run_id, safe='')}:{quote(receipt.task_id, safe='')}"


def _subject(name: str, digest: str) -> dict[str, object]:
    return {"name": name, "digest": {"sha256": digest.removeprefix("sha256:")}}
