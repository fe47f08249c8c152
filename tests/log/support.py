"""A second, naive log that signs whatever it is told to, and ways to edit a real one's store."""

import base64
import json
import socket
import threading
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import rfc8785

from counterfoil import Log, Rejected
from counterfoil.attest.database import Database
from counterfoil.attest.log.tree import LAYOUT
from tests.support import TRUST, key_of, say, trust_dict

ORIGIN = "example.com/receipts"
LOG_KEY = key_of("log")


def b64(data):
    return base64.b64encode(data).decode()


@cache
def passes(count, run_id="run-1", start=0):
    """Passes of as many different tasks."""
    return tuple(
        say("shop", "confirm", n % 3600, run_id=run_id, task_id=f"task-{n}", target=f"shop://refunds/{n}")
        for n in range(start, start + count)
    )


def trusting(**log):
    return {**trust_dict(), "log": [{"origin": ORIGIN, "key": LOG_KEY.did, **log}]}


def create(store, **settings):
    return Log.create(store, **{"origin": ORIGIN, "key": LOG_KEY, "trust": TRUST, **settings})


def reopen(store, **settings):
    return Log(store, **{"key": LOG_KEY, "trust": TRUST, **settings})


def exported(log, run_id=None):
    return b"".join(log.export(run_id))


def size_of(checkpoint):
    return int(checkpoint.split("\n")[1])


@contextmanager
def rejected(code, match=None):
    with pytest.raises(Rejected, match=match) as caught:
        yield caught
    assert caught.value.code == code, caught.value


# RFC 6962, section 2.1, as it is written there.


def split(count):
    return max(2**power for power in range(64) if 2**power < count)


def root(entries):
    return _root(tuple(entries))


@cache
def _root(entries):
    if len(entries) <= 1:
        return sha256(b"\0" + entries[0] if entries else b"").digest()
    k = split(len(entries))
    return sha256(b"\1" + _root(entries[:k]) + _root(entries[k:])).digest()


def path(index, entries):
    if len(entries) == 1:
        return []
    k = split(len(entries))
    if index < k:
        return [*path(index, entries[:k]), root(entries[k:])]
    return [*path(index - k, entries[k:]), root(entries[:k])]


def subproof(old, entries, whole=True):
    if old == len(entries):
        return [] if whole else [root(entries)]
    k = split(len(entries))
    if old <= k:
        return [*subproof(old, entries[:k], whole), root(entries[k:])]
    return [*subproof(old - k, entries[k:], False), root(entries[:k])]


def _identity(name, key, kind):
    material = bytes([kind]) + key.public_key.raw
    return sha256(name.encode() + b"\n" + material).digest()[:4], material


def verifier_key(name, key=None, kind=4):
    key_id, material = _identity(name, key or key_of(name), kind)
    return f"{name}+{key_id.hex()}+{b64(material)}"


def signature_line(text, name=ORIGIN, key=LOG_KEY):
    return f"\N{EM DASH} {name} {b64(_identity(name, key, 1)[0] + key.sign(text.encode()))}\n"


def cosignature_line(text, name, time=1_770_000_000):
    key = key_of(name)
    signature = key.sign(f"cosignature/v1\ntime {time}\n{text}".encode())
    return f"\N{EM DASH} {name} {b64(_identity(name, key, 4)[0] + time.to_bytes(8) + signature)}\n"


def entries_of(*things):
    return [thing if isinstance(thing, bytes) else thing.to_json() for thing in things]


def checkpoint(entries, *, origin=ORIGIN, key=LOG_KEY, cosigners=()):
    text = f"{origin}\n{len(entries)}\n{b64(root(entries_of(*entries)))}\n"
    return text + "\n" + signature_line(text, origin, key) + "".join(cosignature_line(text, c) for c in cosigners)


def seal(receipts, run_id="run-1", **changes):
    digest = "sha256:" + sha256("".join(receipt.id + "\n" for receipt in receipts).encode()).hexdigest()
    members = {"profile": "counterfoil-seal/1", "run_id": run_id, "count": len(receipts), "digest": digest}
    return rfc8785.dumps({**members, **changes})


def header(signed, **more):
    return rfc8785.dumps({"profile": "counterfoil-bundle/1", "checkpoint": signed, **more})


def lines(*parts):
    return b"".join(part + b"\n" for part in entries_of(*parts))


def whole_bundle(entries, **signing):
    return lines(header(checkpoint(entries, **signing)), *entries)


def run_bundle(entries, indexes, run_id="run-1", **signing):
    raw = entries_of(*entries)
    proven = [{"index": i, "proof": list(map(b64, path(i, raw))), "entry": json.loads(raw[i])} for i in indexes]
    return lines(header(checkpoint(raw, **signing), run_id=run_id), *map(rfc8785.dumps, proven))


def proof_file(entries, index, **signing):
    raw = entries_of(*entries)
    hashes = "".join(b64(node) + "\n" for node in path(index, raw))
    head = f"c2sp.org/tlog-proof@v1\nextra {b64(raw[index])}\nindex {index}\n{hashes}"
    return f"{head}\n{checkpoint(raw, **signing)}".encode()


# What someone with the database, and without the log's key, can do.

TABLES = ("log_head", "log_entries", "log_chains", "log_blocks", "log_cosigned")


def edit(store, sql, *parameters):
    with Database(store, LAYOUT) as database, database.write() as tx:
        tx.execute(sql, parameters)


def backup(store):
    with Database(store, LAYOUT) as database, database.read() as tx:
        return {table: tx.rows(f"SELECT * FROM {table} ORDER BY 1") for table in TABLES}


def restore(store, tables):
    with Database(store, LAYOUT) as database, database.write() as tx:
        for table, rows in tables.items():
            tx.execute(f"DELETE FROM {table}")
            tx.insert(table, rows)


def rewrite(store, entries):
    """Replace the entries, and make every stored hash agree with them."""
    raw, rows = entries_of(*entries), []
    for end in range(1, len(raw) + 1):
        hashes = b"".join(root(raw[end - 2**level : end]) for level in range(20) if end % 2**level == 0)
        rows.append((end - 1, None, hashes, raw[end - 1]))
    restore(store, {"log_entries": rows})
    edit(store, "UPDATE log_head SET size = ?, root = ?", len(raw), root(raw))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(answer):
    """A server on loopback. `answer(path, body)` gives the status, the body and any headers; None hangs up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = answer(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
            if reply is not None:
                status, body, *headers = reply
                self.send_response(status)
                for name, value in headers:
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
