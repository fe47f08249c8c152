"""Someone who can write to the store, and lacks the log's key: what is caught, and what is not."""

import os

import pytest

from counterfoil import CannotCheck, Log, Rejected
from counterfoil.attest.database import is_postgres
from counterfoil.attest.log.signing import Checkpoints
from tests.log.support import (
    backup,
    checkpoint,
    create,
    edit,
    exported,
    passes,
    rejected,
    reopen,
    restore,
    rewrite,
    root,
    run_bundle,
    seal,
    trusting,
    whole_bundle,
)
from tests.support import codes, key_of, say, verify

SIX = passes(6)
PASS, FAILURE = say("shop", "confirm", 1), say("shop", "fail", 2)


@pytest.fixture
def signed(log, store):
    """A store with six entries under a checkpoint."""
    log.append(SIX)
    log.checkpoint()
    return store


@pytest.fixture
def forgetful(store, tmp_path):
    """Opens the store as a signer does that has nothing else to go by."""
    return lambda: reopen(store, memory=tmp_path / os.urandom(8).hex())


def assert_hands_out_nothing(log, store, folder, code):
    before = backup(store)
    for work in (log.checkpoint, log.export, lambda: log.export("run-1"), lambda: log.tiles(folder / "tiles")):
        with rejected(code):
            work()
    assert backup(store) == before
    assert list(folder.glob("tiles/*")) == []


@pytest.mark.parametrize(
    ("entries", "code"),
    [
        ((*SIX[:2], *SIX[3:], PASS), "log_fork"),
        ((*SIX[:5], PASS, FAILURE), "log_fork"),
        ((*SIX[::-1], PASS), "log_fork"),
        (SIX[:4], "log_rollback"),
        ((), "log_rollback"),
    ],
    ids=["dropped", "replaced", "reordered", "cut", "emptied"],
)
def test_history_rewritten_with_all_its_hashes(signed, forgetful, tmp_path, entries, code):
    rewrite(signed, entries)
    with forgetful() as log:
        assert_hands_out_nothing(log, signed, tmp_path, code)


@pytest.mark.parametrize("position", [0, 3, 5])
def test_an_entry_edited_under_its_hashes_is_named(signed, log, tmp_path, position):
    edit(signed, "UPDATE log_entries SET entry = ? WHERE position = ?", PASS.to_json(), position)
    for work in (lambda: exported(log), lambda: log.export("run-1"), lambda: log.tiles(tmp_path / "tiles")):
        with rejected("bundle_mismatch", f"entry {position} does not match"):
            work()
    assert not (tmp_path / "tiles/checkpoint").exists()
    log.append(FAILURE)  # the damaged entry is not removed, and the true history goes on
    assert log.checkpoint() == checkpoint([*SIX, FAILURE])
    edit(signed, "UPDATE log_entries SET entry = ? WHERE position = ?", SIX[position].to_json(), position)
    assert exported(log) == whole_bundle([*SIX, FAILURE])


@pytest.mark.parametrize("position", [0, 2, 5])
def test_a_deleted_entry_is_named(signed, log, position):
    edit(signed, "DELETE FROM log_entries WHERE position = ?", position)
    with rejected("bundle_mismatch", f"entry {position} is missing"):
        exported(log)


@pytest.mark.parametrize("hashes", [bytes(96), b""], ids=["wrong", "short"])
def test_nothing_is_built_or_proved_on_a_damaged_hash(signed, log, hashes):
    edit(signed, "UPDATE log_entries SET hashes = ? WHERE position = 3", hashes)
    for work in (lambda: log.append(PASS), lambda: log.prove(SIX[5])):
        with rejected("bundle_mismatch"):
            work()
    assert log.size == 6


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE log_entries SET entry = hashes WHERE position = 6",
        "DELETE FROM log_entries WHERE position = 6",
        "DELETE FROM log_entries WHERE position = 8",
        "UPDATE log_head SET size = 8",
        "UPDATE log_head SET size = -1",
        "UPDATE log_head SET root = key",
        "INSERT INTO log_head SELECT * FROM log_head",
    ],
)
def test_damage_after_the_last_checkpoint_is_not_signed(signed, log, sql):
    log.append(passes(3, "run-2"))
    edit(signed, sql)
    with pytest.raises(Rejected, match=r"bundle_mismatch|log_fork"):
        log.checkpoint()
    assert backup(signed)["log_head"][0][3].decode() == checkpoint(SIX)


@pytest.mark.parametrize(
    ("replacement", "code"),
    [
        ("", "bad_checkpoint"),
        (checkpoint(SIX).replace("\n6\n", "\n0\n"), "bad_checkpoint"),
        (checkpoint([], key=key_of("stranger")), "unknown_log"),
        (checkpoint([], origin="example.com/other"), "unknown_log"),
    ],
    ids=["deleted", "edited", "another key", "another origin"],
)
def test_the_stored_checkpoint_cannot_be_removed_or_forged(signed, forgetful, tmp_path, replacement, code):
    edit(signed, "UPDATE log_head SET checkpoint = ?", replacement.encode())
    with forgetful() as log:
        assert_hands_out_nothing(log, signed, tmp_path, code)


def test_without_its_head_a_log_is_neither_opened_nor_started_again(signed):
    edit(signed, "DELETE FROM log_head")
    with pytest.raises(CannotCheck, match="holds no log"):
        reopen(signed)
    with pytest.raises(CannotCheck, match="already holds a log"):
        create(signed)


def test_a_false_seal_is_never_signed(log, store, tmp_path):
    log.append([PASS, FAILURE])
    log.checkpoint()
    rewrite(store, [PASS, FAILURE, seal([PASS])])
    with rejected("bundle_mismatch", "entry 2 is not a true seal of the 2 receipts"):
        log.checkpoint()
    assert_hands_out_nothing(log, store, tmp_path, "bundle_mismatch")
    rewrite(store, [PASS, FAILURE, b'{"count":1}'])
    with rejected("bundle_mismatch", "a seal of no run"):
        log.checkpoint()


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE log_blocks SET runs = (SELECT runs FROM log_blocks WHERE position = 11) WHERE position = 7",
        "UPDATE log_blocks SET (runs, signature) = (SELECT runs, signature FROM log_blocks WHERE position = 11)",
        "DELETE FROM log_blocks",
        "UPDATE log_entries SET tag = NULL",
    ],
)
def test_no_index_can_hide_a_failure_from_the_seal(log, store, sql):
    others = passes(11, "run-2")
    entries = [PASS, *others[:4], FAILURE, *others[4:], seal(others, "run-2"), seal([PASS, FAILURE])]
    log.append(entries[:-2])
    exported(log, "run-2")
    listed = backup(store)["log_blocks"]
    assert len(listed) == 3
    edit(store, sql)
    assert exported(log, "run-1") == run_bundle(entries, [0, 5, 14])
    assert backup(store)["log_blocks"] == listed


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("false_seal", [[], [seal([PASS])]], ids=["to the sealer", "to the signer"])
def test_the_block_with_the_failure_cannot_pose_as_another(log, store, false_seal):
    others = passes(11, "run-2")
    entries = [PASS, *others[:4], FAILURE, *others[4:]]
    log.append(entries)
    exported(log, "run-2")
    rewrite(store, [*entries, seal(others, "run-2"), *false_seal])
    tables = backup(store)
    own, borrowed = (tables["log_entries"][position][2] for position in (7, 11))
    edit(store, "UPDATE log_entries SET hashes = ? WHERE position = 7", own[:64] + borrowed[64:96] + own[96:])
    edit(store, "UPDATE log_blocks SET signature = ?, runs = ? WHERE position = 7", *tables["log_blocks"][2][1:])
    with rejected("bundle_mismatch", "no longer give the root"):
        log.checkpoint() if false_seal else log.export("run-1")
    assert backup(store)["log_head"] == tables["log_head"]


@pytest.mark.usefixtures("small_blocks")
def test_a_block_without_the_run_is_not_read(log, store):
    log.append([PASS, *passes(11, "run-2")])
    bundle = exported(log, "run-1")
    edit(store, "UPDATE log_entries SET entry = hashes WHERE position = 6")
    assert exported(log, "run-1") == bundle


def test_the_stored_root_is_neither_signed_nor_exported_over_other_entries(log, store):
    log.append([PASS, FAILURE])
    edit(store, "UPDATE log_head SET root = ?", root([PASS.to_json(), seal([PASS])]))
    with rejected("bundle_mismatch", "no longer give the root"):
        log.checkpoint()
    rewrite(store, SIX)
    log.checkpoint()
    head = backup(store)["log_head"]
    rewrite(store, SIX[::-1])
    restore(store, {"log_head": head})
    with rejected("bundle_mismatch", "no longer give the root"):
        exported(log)


def test_a_rival_checkpoint_signed_during_the_audit_is_heeded(log, store, monkeypatch):
    log.append(SIX)
    audit = Checkpoints._audit

    def then_a_rival_signs(self, *arguments):
        audit(self, *arguments)
        edit(store, "UPDATE log_head SET checkpoint = ?", checkpoint([PASS]).encode())

    monkeypatch.setattr(Checkpoints, "_audit", then_a_rival_signs)
    with rejected("log_fork"):
        log.checkpoint()


# An older copy of the store is a good log. Only something outside it can tell.


@pytest.fixture
def restored(store, tmp_path):
    """A store put back to four entries, after a checkpoint of six. Gives the log that was open, and its memory."""
    memory = tmp_path / "memory" if is_postgres(store) else None
    with create(store, memory=memory) as log:
        log.append(SIX[:4])
        log.checkpoint()
        old = backup(store)
        log.append(SIX[4:])
        log.tiles(tmp_path / "public")
        restore(store, old)
        yield log, memory


def test_a_restored_backup_is_caught_by_the_memory_file(restored, store, tmp_path):
    with reopen(store, memory=restored[1]) as log:
        assert_hands_out_nothing(log, store, tmp_path, "log_rollback")
        with rejected("log_rollback", r"only 4 entries, .* has 6 entries"):
            log.prove(SIX[0])
        log.append([PASS, FAILURE, *SIX])
        assert_hands_out_nothing(log, store, tmp_path, "log_fork")


def test_a_restored_backup_signs_again_once_it_has_the_lost_entries(restored, store):
    with reopen(store, memory=restored[1]) as log:
        log.append([*SIX, PASS])
        assert log.checkpoint() == checkpoint([*SIX, PASS])


def test_a_restored_backup_is_caught_by_a_log_that_stayed_open(restored, store, tmp_path):
    (restored[1] or tmp_path / f"{store}.checkpoint").unlink()
    assert_hands_out_nothing(restored[0], store, tmp_path, "log_rollback")


def test_a_restored_backup_is_caught_by_the_published_tiles(restored, forgetful, tmp_path):
    with forgetful() as log, rejected("log_rollback", "public"):
        log.tiles(tmp_path / "public")


def test_with_nothing_outside_the_store_only_a_reader_catches_a_restored_backup(restored, forgetful):
    with forgetful() as log:
        log.append([PASS, *SIX])
        bundle = exported(log)
    assert verify(bundle, trust=trusting()).ok
    assert codes(verify(bundle, trust=trusting(), checkpoint=checkpoint(SIX))) == {"log_rollback"}


def test_an_entry_that_no_checkpoint_covers_yet_can_be_dropped_unseen(log, store):
    log.append(PASS)
    log.checkpoint()
    log.append(FAILURE)
    rewrite(store, [PASS])
    assert exported(log) == whole_bundle([PASS])


def test_a_checkpoint_is_not_given_out_unless_it_is_remembered(log, store, tmp_path):
    log.append(SIX)
    memory = tmp_path / "absent/memory"
    with reopen(store, memory=memory) as signer:
        with pytest.raises(CannotCheck, match="not given out until"):
            signer.checkpoint()
        memory.parent.mkdir()
        assert signer.checkpoint() == memory.read_text()
        memory.write_text("")
        with rejected("bad_checkpoint", "memory"):
            signer.checkpoint()


def test_a_deleted_store_is_not_started_again_as_a_fork(tmp_path):
    path = tmp_path / "log.db"
    with create(path) as log:
        log.append(PASS)
        log.checkpoint()
    path.unlink()
    with pytest.raises(CannotCheck, match="would be a fork"):
        create(path)
    with create(path, origin="example.com/second") as log:
        assert log.checkpoint() == checkpoint([], origin="example.com/second")


def test_another_file_is_never_taken_for_the_memory(store, tmp_path):
    (notes := tmp_path / "notes").write_text("mine")
    with pytest.raises(CannotCheck, match="not this log's memory file"):
        create(store, memory=notes)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    "column", ["head.key", "head.size", "head.root", "head.checkpoint", "entries.hashes", "entries.entry"]
)
@pytest.mark.parametrize("value", ["text", 1.5])
def test_a_value_of_the_wrong_type_is_no_crash(tmp_path, column, value):
    with create(path := tmp_path / "log.db") as log:
        log.append(SIX)
        log.checkpoint()
    edit(path, "UPDATE log_{} SET {} = ?".format(*column.split(".")), value)
    with pytest.raises(Rejected), Log(path) as log:
        exported(log)


def test_an_entry_outside_the_tree_is_not_acknowledged(log, store):
    log.append(PASS)
    only_the_pass = root([PASS.to_json()])
    log.append(FAILURE)
    edit(store, "UPDATE log_head SET size = 1, root = ?", only_the_pass)
    with rejected("bundle_mismatch"):
        log.append(FAILURE)
