"""One small interface over a STORE: an SQLite file, or a postgresql:// URL.

    NOTES = Layout("notes", 1, ("CREATE TABLE notes (n INTEGER PRIMARY KEY, text BLOB NOT NULL)",))
    with Database(store, NOTES, create=True) as database:
        with database.write() as tx:    # alone among all writers of this layout, on any machine
            tx.execute("INSERT INTO notes VALUES (?, ?)", (tx.value("SELECT count(*) FROM notes"), b"hello"))
        with database.read() as tx:     # one snapshot; it neither waits for writers nor holds them up
            rows = tx.rows("SELECT n, text FROM notes ORDER BY n")

Parameters are `?`, and the column types are INTEGER (64 bits), TEXT and BLOB. PostgreSQL
refuses NUL in TEXT and long values in an index, so keep outside strings as BLOB, and index
their hashes. Every failure of the store is a `CannotCheck` that shows no password.
"""

from counterfoil.attest.database.address import Store, is_postgres, shown
from counterfoil.attest.database.session import Database, Layout, Transaction, blob

__all__ = ["Database", "Layout", "Store", "Transaction", "blob", "is_postgres", "shown"]
