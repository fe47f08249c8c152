import pytest

from counterfoil.schema.encoding import base58_encode
from tests.standard.making import (
    PAYER,
    SELLER,
    address,
    b64,
    dumps,
    eip712,
    faults,
    jws,
    node,
    paid,
    private_key,
    private_pem,
    read,
    trusting,
)
from tests.support import key_of, say, states, trust_dict

TASK = "x402:eip155:8453/0x" + "cd" * 32
SELLING = trusting(seller=address(SELLER))
OFFER = {
    "version": 1,
    "resourceUrl": "https://shop.example/report",
    "scheme": "exact",
    "network": "eip155:8453",
    "asset": "0x" + "33" * 20,
    "payTo": "0x" + "11" * 20,
    "amount": "10000",
}
ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


def settlement(receipt=None, **changes):
    extensions = {"extensions": {"offer-receipt": {"info": {"receipt": receipt}}}} if receipt else {}
    return {
        "success": True,
        "transaction": "0x" + "CD" * 32,
        "network": "base",
        "payer": PAYER,
        **extensions,
        **changes,
    }


def mirrored(signed):
    """The other signature that the same key has on the same content."""
    data = bytes.fromhex(signed["signature"][2:])
    return {**signed, "signature": f"0x{data[:32].hex()}{ORDER - int.from_bytes(data[32:64]):064x}{55 - data[64]:02x}"}


@pytest.mark.parametrize(
    ("changes", "state"),
    [
        ({}, "claimed"),
        ({"success": False, "errorReason": "insufficient_funds"}, "failed"),
        ({"success": False, "errorReason": "settlement_pending"}, "attempted"),
    ],
)
def test_a_settlement_response_is_only_testimony(changes, state):
    assert states(read(settlement(**changes), accept_unsigned=True)) == {TASK: state}


@pytest.mark.parametrize("file", [jws(paid()), jws(paid())["signature"], eip712(paid()), {"saved": eip712(paid())}])
def test_a_sellers_receipt_confirms_the_payment(file):
    report = read(file, trust=SELLING)
    assert (states(report), report.inputs[0].format) == ({TASK: "confirmed"}, "x402")
    assert report.tasks[0].evidence[0].effect.params["resource"] == "https://shop.example/report"


def test_a_seller_may_be_trusted_by_its_key_in_place_of_its_address():
    assert read(eip712(paid()), trust=trusting(seller=SELLER.public_key.format().hex())).ok


def test_saved_headers_are_read_and_the_payment_itself_is_not():
    payment = b64(b'{"payload": {"signature": "a bearer credential"}}')
    response = b64(dumps(settlement(jws(paid()))))
    report = read(f"> GET /report HTTP/1.1\r\n> PAYMENT-SIGNATURE: {payment}\r\n< payment-response: {response}\r\n")
    assert (states(report), report.summary.claims, report.records[0].position) == ({TASK: "confirmed"}, 1, 3)
    assert payment not in report.to_json().decode()


def test_an_offer_shows_terms_and_never_a_payment():
    terms = {"x402Version": 2, "accepts": [], "extensions": {"offer-receipt": {"info": {"offers": [jws(OFFER)]}}}}
    for file in (jws(OFFER), terms, jws({**paid(), **OFFER})):
        report = read(file, require="authentic")
        assert (report.ok, report.tasks) == (True, [])


def test_a_receipt_that_the_payer_signed_is_testimony():
    solana = base58_encode(key_of("shop").public_key.raw)
    for file in (eip712(paid(payer=address(SELLER).upper().replace("X", "x"))), jws(paid(payer=solana))):
        assert states(read(file, trust=SELLING)) == {TASK: "claimed"}


def test_a_payload_beside_a_jws_is_signed_by_nobody():
    assert states(read({**jws(paid()), "payload": paid(transaction="0x01")})) == {TASK: "confirmed"}


def test_a_password_in_the_url_reaches_no_record():
    report = read(jws(paid(resourceUrl="https://me:hunter2@shop.example/report?api_key=sesame&page=2")))
    assert report.records[0].target.startswith("https://me:[removed]@shop.example/report?api_key=[removed]&page=2#")
    assert b"hunter2" not in report.to_json()


@pytest.mark.parametrize(
    ("file", "code"),
    [
        (jws(paid(), "stranger"), "bad_signature"),
        (jws(paid(), "stranger", kid=key_of("stranger").did), "unknown_key"),
        (jws(paid(), "stranger", kid=key_of("shop").did), "bad_signature"),
        (jws(paid(), "agent"), "source_not_allowed"),
        (jws(paid(), alg="none"), "malformed"),
        (jws(paid(), alg="HS256"), "unsupported_algorithm"),
        (jws(paid(), kid=None), "malformed"),
        (jws(paid(), crit=["b64"]), "unsupported_profile"),
        (jws(paid(version=2)), "malformed"),
        (jws(paid(issuedAt=10**30)), "malformed"),
        (eip712(paid(), chain_id=8453), "bad_signature"),
        ({**eip712(paid()), "payload": paid(payer="0x" + "23" * 20)}, "bad_signature"),
        (mirrored(eip712(paid())), "malformed"),
        (settlement(jws(OFFER)), "malformed"),
        (settlement(jws(paid()), success=False), "malformed"),
        (settlement(success="false"), "malformed"),
    ],
)
def test_what_is_refused(file, code):
    report = read(file, trust=SELLING)
    assert (faults(report), report.exit_code) == ({code}, 3)


def test_with_no_expected_signer_an_eip712_signature_is_unverifiable():
    assert read(eip712(paid())).inputs[0].authenticity == "unverifiable"


def test_a_seller_may_be_trusted_for_its_own_urls_alone():
    assert read(jws(paid()), trust=trust_dict(shop={"targets": ["https://shop.example/"]})).ok
    assert not read(jws(paid()), trust=trust_dict(shop={"targets": ["https://other.example/"]})).ok


def test_offers_and_receipts_that_the_x402_sdk_wrote():
    script = """
        import * as x402 from "@x402/extensions/offer-receipt";
        import { privateKeyToAccount } from "viem/accounts";
        import { sign } from "node:crypto";
        const [secret, pem, receipt, offer] = JSON.parse(process.argv[1]);
        const typed = (data) => privateKeyToAccount(secret).signTypedData(data);
        const signer = {
            format: "jws", algorithm: "EdDSA", kid: "did:web:shop.example#1",
            sign: async (bytes) => sign(null, bytes, pem).toString("base64url"),
        };
        console.log(JSON.stringify([
            await x402.createReceiptJWS(receipt, signer),
            await x402.createReceiptEIP712(receipt, typed),
            await x402.createReceiptEIP712({ ...receipt, transaction: undefined }, typed),
            await x402.createOfferJWS(offer.resourceUrl, { acceptIndex: 0, ...offer }, signer),
            await x402.createOfferEIP712(offer.resourceUrl, { acceptIndex: 0, ...offer }, typed),
        ]));
    """
    given = ["0x" + SELLER.to_hex(), private_pem(private_key("shop")).decode(), paid(), OFFER]
    reports = [read(file, trust=SELLING, at=None) for file in node(script, dumps(given).decode())]
    assert [report.inputs[0].authenticity for report in reports] == ["valid"] * 5
    assert [list(states(report).values()) for report in reports] == [["confirmed"]] * 3 + [[]] * 2


@pytest.mark.parametrize("change", [{"network": "base-sepolia"}, {"payer": "0x" + "bb" * 20}, {"transaction": "0xbb"}])
def test_a_receipt_for_another_payment_does_not_confirm_a_settlement(change):
    report = read(settlement(jws(paid()), **change))
    assert (report.exit_code, faults(report)) == (3, {"malformed"})
    assert f"another {next(iter(change))}" in report.findings[0].message


@pytest.mark.parametrize(
    ("receipt", "change"),
    [
        (paid(payer="eip155:8453:0x" + "aB" * 20), {"payer": "0x" + "Ab" * 20}),
        (paid(transaction=""), {}),
        (paid(), {"payer": None}),
        (paid(network="eip155:1329"), {"network": "sei"}),
    ],
)
def test_a_settlement_and_its_receipt_may_spell_things_differently_or_leave_them_out(receipt, change):
    assert list(states(read(settlement(jws(receipt), **change))).values()) == ["confirmed"]


def test_a_receipt_with_no_transaction_covers_one_settlement_by_its_payer():
    receipt = jws(paid(transaction=""))
    assert read([settlement(receipt), settlement(receipt)]).ok
    assert read([settlement(receipt), settlement(receipt, transaction="0xbb")]).exit_code == 1
    assert read(settlement(receipt, payer=None)).exit_code == 1


def test_our_own_receipts_in_a_saved_response_are_checked():
    token, header = say("shop", "fail").token, f"payment-response: {b64(dumps(settlement()))}\n"
    body = {"counterfoil/receipt": token}
    for file in (f"{header}Counterfoil-Receipt: {token}\n", f"{header}\n{dumps(body).decode()}", settlement(**body)):
        assert states(read(file)) == {TASK: "claimed", "refund": "failed"}
