"""Other people's files, each with its published result. Where ours differs, a table here names our stricter rule."""

import json
from hashlib import sha256

import cbor2
import pytest

from counterfoil import Trust
from counterfoil.api.settings import with_keys
from counterfoil.bridge import registry
from counterfoil.bridge.document import Document
from counterfoil.bridge.standard import registration, sign1
from counterfoil.schema.keytext import parse_keys
from tests.standard.making import b64u, faults, read, trusting
from tests.support import cases, states

OURS = ("dsse", "scitt", "x402", "l402", "erc-8004")
OUTCOMES = {"confirmed": "success", "failed": "failure", "attempted": "pending"}
CERTIFICATE = "unverifiable", "a key that a record carries, here in a certificate, grants nothing"
STRICTER = {
    "link-without-_type.json": ("invalid", "a well-signed payload of another type is rejected"),
    "bundles/rekor2-dsse-happy-path.sigstore.json": CERTIFICATE,
    "bundles/happy-path-intoto-in-dsse-v3.sigstore.json": CERTIFICATE,
    "eddsa-examples/eddsa-sig-02.json": ("unverifiable", "only Ed25519 and ECDSA keys can be trusted, and not Ed448"),
    "sign1-tests/sign-pass-02.json": ("invalid", "a signature must hold on the file alone, with no external data"),
}
# These say "success", and confirm nothing: a settlement response is unsigned, and the others' signer is the payer.
TESTIMONY = {"settle-v1-ok.header", "settle-v2-ok.header", "receipt-eip712-live.json", "ep5-non-ascii-string.json"}


def keys_of(folder, case):
    return with_keys(Trust(), [f"key{n}={folder / name}" for n, name in enumerate(case["keys"])], [])


def check(case, report):
    said = [OUTCOMES[r.state] for r in report.records if r.task_id and r.status != "rejected"]
    native = STRICTER.get(case["file"], [case["native"]])[0]
    assert (report.inputs[0].authenticity, said or ["none"]) == (native, [case["outcome"]]), case
    is_confirmed = case["outcome"] == "success" and case["file"] not in TESTIMONY
    assert ("confirmed" in states(report).values()) == is_confirmed, case


@pytest.mark.parametrize("name", ["dsse", "x402"])
def test_envelopes_and_payments(corpus, name):
    for case in cases(corpus, name):
        file = (corpus / name / case["file"]).read_bytes()
        report = read(file, trust=keys_of(corpus / name, case), at=None, accept_unsigned=True)
        assert report.inputs[0].format == name
        check(case, report)


def test_sigstore_bundles_give_their_published_result_once_the_signer_is_trusted(corpus):
    for case in (case for case in cases(corpus, "dsse") if case["kind"] == "bundle"):
        file, roots = (corpus / "dsse" / case["file"]).read_bytes(), keys_of(corpus / "dsse", case)
        named = [word for f in read(file, trust=roots).findings for word in f.message.split() if "did:key:" in word]
        assert read(file, trust=with_keys(roots, named, [])).inputs[0].authenticity == case["native"], case
        if case["native"] == "valid":
            assert faults(read(file, trust=with_keys(Trust(), named, []))) == {"unknown_log"}


def test_scitt(corpus):
    folder = corpus / "scitt"
    for case in cases(corpus, "scitt"):
        parts = [(folder / case[part]).read_bytes() for part in ("file", "receipt") if part in case]
        report = read(b"".join(parts), trust=keys_of(folder, case))
        assert report.inputs[0].format == "scitt"
        check(case, report)
        assert (report.records[0].status == "accepted") == case.get("statement_ok", False)
        if "receipt" in case:
            assert report.records[0].refs["entry"] == case["entry_hex"]
            assert ("bundle_mismatch" not in faults(report)) == case["receipt_ok"]
        if case.get("root_hex"):
            receipt = sign1.Sign1.of(sign1.decode_one(parts[1]))
            assert registration.root_of(receipt, bytes.fromhex(case["entry_hex"])).hex() == case["root_hex"]


def test_the_entry_of_a_real_transparent_statement_is_the_one_in_its_receipt(corpus):
    message = sign1.Sign1.of(sign1.decode_one((corpus / "scitt/embedded-receipt/uvm_0.2.10.cose").read_bytes()))
    proof = cbor2.loads(cbor2.loads(message.unprotected[394][0]).value[1][396][-1][0])
    assert message.entry == proof[1][2]


def test_cose(corpus):
    for case in cases(corpus, "cose"):
        example = json.loads((corpus / "cose" / case["file"]).read_text())
        given, data = example["input"]["sign0"], bytes.fromhex(example["output"]["cbor"])
        key = given["key"]
        jwk = {"kty": key["kty"], "crv": key["crv"], "y": key.get("y")}
        jwk["x"] = key.get("x") or b64u(bytes.fromhex(key["x_hex"]))
        trust = trusting() if key["crv"] == "Ed448" else trusting(signer=json.dumps(jwk))
        check(case, read(data, trust=trust, format="cose"))
        if "external" in given:
            message = sign1.Sign1.of(sign1.decode_one(data))
            signed = sign1.signed_bytes(message.protected, message.payload, bytes.fromhex(given["external"]))
            assert parse_keys(json.dumps(jwk))[0].key.verifies(signed, message.signature)


def test_l402(corpus):
    for case in cases(corpus, "l402"):
        file = (corpus / "l402" / case["file"]).read_bytes()
        report = read(file, trust=trusting(payee=case["payee"]) if "payee" in case else trusting(), at=None)
        check(case, report)
        if "payee" in case:
            record = report.records[0]
            assert record.target == f"lightning://{case['payee']}/{case['payment_hash']}"
            assert record.effect.params["amount_msat"] == case["amount_msat"]
            # An invoice's key is its payee's, and must be trusted like any other.
            assert read(file).inputs[0].authenticity == ("unverifiable" if case["native"] == "valid" else "invalid")


def test_erc_8004(corpus):
    for case in cases(corpus, "erc-8004"):
        text = (corpus / "erc-8004" / case["file"]).read_text()
        if case["kind"] == "feedback":
            call = {"agentId": 1234, "value": 100, "valueDecimals": 0, "feedbackHash": case["hash"]}
        else:
            request = "0x" + sha256(case["file"].encode()).hexdigest()
            call = {"requestHash": request, "response": case["response"], "responseHash": case["hash"]}
        evidence = json.loads(text) if case["hashed"] == "jcs" else text
        report = read({"args": call, "evidence": evidence}, accept_unsigned=True)
        check(case, report)
        matched = {"evidence_hash": f"{case['algorithm']}:{case['hash'][2:]}"} if case["hash_matches"] else {}
        assert report.records[0].refs == matched


def test_no_file_is_taken_for_another_format(corpus):
    bridges = [registry.formats()[name] for name in (*OURS, "cose", "merkletools")]
    for path in (path for path in corpus.rglob("*") if path.is_file()):
        folder = path.relative_to(corpus).parts[0]
        with path.open("rb") as file:
            document = Document(path.name, file)
            if folder in OURS:
                assert [bridge.name for bridge in registry.detect(document)] in ([], [folder]), path
            else:
                assert not [bridge.name for bridge in bridges if registry.recognises(bridge, document)], path
