"""The rows of every run's ledger, in SQLite or PostgreSQL. Each query about a run goes by an index."""

import os

from counterfoil.attest.database import Database, Layout, blob
from counterfoil.gate.entries import Row

LAYOUT = Layout(
    "ledger",
    1,
    (
        "CREATE TABLE gate_entries (run_id TEXT NOT NULL, seq INTEGER NOT NULL, key_digest TEXT UNIQUE,"
        " record BLOB NOT NULL, attached BLOB NOT NULL, PRIMARY KEY (run_id, seq))",
    ),
)


class Store:
    def __init__(self, store: str | os.PathLike[str], *, create: bool) -> None:
        self._database = Database(store, LAYOUT, create=create)
        self.name = self._database.name

    def rows(self, run_id: str, start: int = 0) -> list[Row]:
        query = "SELECT seq, key_digest, record, attached FROM gate_entries WHERE run_id = ? AND seq >= ? ORDER BY seq"
        with self._database.read() as tx:
            found = tx.rows(query, (run_id, start))
        return [Row(seq, key, blob(record), blob(attached)) for seq, key, record, attached in found]

    def add(self, run_id: str, row: Row) -> bool:
        """Store a row durably. False if its place in the run, or its key, is taken."""
        insert = "INSERT INTO gate_entries VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1"
        with self._database.write() as tx:
            return tx.value(insert, (run_id, *row)) is not None

    def run_with_key(self, key_digest: str) -> str | None:
        with self._database.read() as tx:
            run_id: str | None = tx.value("SELECT run_id FROM gate_entries WHERE key_digest = ?", (key_digest,))
        return run_id

    def run_ids(self) -> list[str]:
        with self._database.read() as tx:
            return sorted(str(run_id) for (run_id,) in tx.rows("SELECT DISTINCT run_id FROM gate_entries"))

    def close(self) -> None:
        self._database.close()
