"""The formats that have a hash and no signature: ERC-8004 and merkletools."""

import json
import sys
from hashlib import sha256

import pytest

from tests.standard.making import faults, keccak, node, read, tree_proof, validation
from tests.support import codes, say, setting, states

REQUEST = "0x" + "ef" * 32
FEEDBACK = {
    "agentRegistry": "eip155:1:0x" + "00" * 20,
    "agentId": 2**70,
    "clientAddress": "eip155:1:0x" + "11" * 20,
    "createdAt": "2026-03-01T12:00:00Z",
    "value": 100,
    "valueDecimals": 0,
}


@pytest.mark.parametrize(("response", "state"), [(100, "confirmed"), (0, "failed")])
def test_a_validation_response_is_unsigned_evidence(response, state):
    assert states(read(validation(response))) == {REQUEST: "attempted"}
    assert states(read(validation(response), accept_unsigned=True, pass_at=0)) == {REQUEST: state}


def test_a_response_in_between_needs_a_threshold():
    assert "needs_option" in faults(read(validation(70), accept_unsigned=True))
    assert "needs_option" in faults(read(validation(5), accept_unsigned=True, pass_at=0.7))
    assert read(validation(70), accept_unsigned=True, pass_at=70).ok
    assert states(read(validation(70), accept_unsigned=True, pass_at=71)) == {REQUEST: "failed"}


def test_the_record_says_which_hash_matched():
    by_sha256 = validation(evidence="x", responseHash="0x" + sha256(b"x").hexdigest())
    as_object = {**validation(evidence='{"a":1,"b":2}'), "evidence": {"b": 2, "a": 1}}
    found = [read(file).records[0].refs["evidence_hash"].split(":")[0] for file in (by_sha256, as_object)]
    assert found == ["sha256", "keccak256"]


def test_evidence_that_was_not_compared_is_noted():
    for file in (validation(responseHash="0x" + "00" * 32), {**validation(), "evidence": None}):
        assert codes(read(file, accept_unsigned=True)) == {"incomplete_evidence"}


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ({**validation(), "evidence": "changed"}, "bundle_mismatch"),
        (validation(101), "malformed"),
        (validation(True), "malformed"),
        (validation(requestHash=None), "malformed"),
        ({**FEEDBACK, "valueDecimals": 19}, "malformed"),
        ({**tree_proof("a"), "record": "b"}, "bundle_mismatch"),
        ({**tree_proof("a"), "target_hash": "00" * 32}, "bundle_mismatch"),
        ({**tree_proof("a"), "proof": tree_proof("a")["proof"][::-1]}, "bundle_mismatch"),
        ({**tree_proof("a"), "proof": [{"left": "00" * 32, "right": "00" * 32}]}, "malformed"),
    ],
)
def test_what_is_refused(file, code):
    report = read(file, accept_unsigned=True)
    assert (faults(report), report.inputs[0].authenticity) == ({code}, "invalid")


def test_feedback_is_no_verdict():
    report = read(FEEDBACK, accept_unsigned=True)
    assert (report.inputs[0].format, report.inputs[0].authenticity, report.tasks) == ("erc-8004", "unsigned", [])


def test_an_event_that_an_ethereum_library_decoded():
    script = """
        import * as viem from "viem";
        const abi = viem.parseAbi(["event ValidationResponse(address indexed validatorAddress, uint256 indexed agentId,"
            + " bytes32 indexed requestHash, uint8 response, string responseURI, bytes32 responseHash, string tag)"]);
        const args = { validatorAddress: "0x" + "11".repeat(20), agentId: 7n, requestHash: process.argv[1] };
        const topics = viem.encodeEventTopics({ abi, args });
        const data = viem.encodeAbiParameters(abi[0].inputs.slice(3), [100, "", viem.keccak256(viem.toBytes("é")), ""]);
        console.log(viem.stringify({ ...viem.decodeEventLog({ abi, topics, data }), evidence: "é" }));
    """
    report = read(node(script, REQUEST), accept_unsigned=True)
    assert (report.ok, report.tasks[0].agent_id, report.records[0].issuer) == (True, "7", "0x" + "11" * 20)
    assert report.records[0].refs == {"evidence_hash": "keccak256:" + keccak("é".encode()).hex()}


def test_an_inclusion_proof_is_unsigned_and_confirms_nothing():
    report = read(tree_proof("the task is done"), accept_unsigned=True)
    assert (report.inputs[0].format, report.inputs[0].authenticity, report.tasks) == ("merkletools", "unsigned", [])


def test_a_receipt_in_a_tree_is_judged_by_its_own_signature():
    receipt = say("shop", "confirm")
    assert read(tree_proof(receipt.token)).ok
    assert read({**tree_proof(receipt.to_json().decode()), "record": receipt.to_dict()}).ok
    assert faults(read(tree_proof(say("stranger", "confirm").token))) == {"unknown_key"}
    assert not read({**tree_proof(receipt.token), "merkle_root": "00" * 32}).ok


def test_an_inner_node_cannot_pose_as_a_leaf():
    file = tree_proof("a")
    inner = sha256(b"l" * 32 + sha256(b"a").digest()).hexdigest()
    posing = {"target_hash": inner, "proof": file["proof"][1:], "merkle_root": file["merkle_root"]}
    for report in (read(posing), read(file["proof"])):
        assert (report.exit_code, "incomplete_evidence" in faults(report)) == (2, True)


@pytest.mark.filterwarnings("ignore:sha3 is not working")
def test_every_proof_that_merkletools_writes_for_small_trees(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, setting("COUNTERFOIL_STANDARD_TOOLS") + "/python"])
    from merkletools import MerkleTools

    for size in range(1, 12):
        tree, records = MerkleTools(), [f"record é {index}" for index in range(size)]
        tree.add_leaf(records, do_hash=True)
        tree.make_tree()
        for index, record in enumerate(records):
            file = {"record": record, "proof": tree.get_proof(index), "merkle_root": tree.get_merkle_root()}
            assert read(json.dumps(file)).inputs[0].authenticity == "unsigned"
            assert read(json.dumps({**file, "record": "other"})).inputs[0].authenticity == "invalid"
