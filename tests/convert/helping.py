import json

from counterfoil.schema.receipt import Receipt
from tests.standard.making import trusting
from tests.support import NOW, REFUND, cli, issuer, key_of, say, verify, write_trust

SOURCES = ["target_system", "durable_record", "evaluator", "witness"]
TRUST = trusting()
TRUST["issuer"].append({"name": "lab", "key": key_of("lab").did, "sources": SOURCES})
ONLY_LAB = {"issuer": TRUST["issuer"][-1:]}


class Desk:
    """A folder with a trust file, and the private key of the converter, "lab"."""

    def __init__(self, folder):
        self.folder = folder
        key_of("lab").save(folder / "lab.key")
        self.sign = ("--sign", folder / "lab.key")

    def convert(self, content, to, *flags, trust=TRUST):
        """`content` is a file's bytes, a JSON value, or a list of receipts."""
        if isinstance(content, list) and isinstance(content[0], Receipt):
            content = lines(content)
        (self.folder / "input").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        trust_file = write_trust(self.folder, trust)
        return cli("convert", self.folder / "input", "--to", to, "--trust", trust_file, "--at", NOW, *flags)

    def converted(self, content, to, *flags, **options):
        result = self.convert(content, to, *flags, **options)
        assert result.exit_code == 0, result.stderr
        return result.stdout_bytes


def lines(receipts):
    return b"".join(receipt.to_json() + b"\n" for receipt in receipts)


def parsed(output):
    return [json.loads(line) for line in output.splitlines()]


def judged(output, trust=TRUST, **options):
    return verify([("converted", output)], trust=trust, **options)


def refund_run():
    """An honest refund after one refused try, and a mail that failed, with every optional member somewhere."""
    shop = issuer("shop", chain=True)
    first, second = (say("agent", "attempt", time, key="k", effect=REFUND) for time in (1, 3))
    seen = {"evidence_digest": "sha256:" + "0" * 64, "refs": {"turn_id": "7"}, "extensions": {"é": [1.5, None]}}
    return [
        first,
        shop.fail(first, target="shop://refunds/", reason="busy", at="2026-03-01T12:00:02Z"),
        second,
        shop.confirm(second, target="shop://refunds/1", effect=REFUND, at="2026-03-01T12:00:04Z", **seen),
        say("agent", "claim", 5, claim="Refunded."),
        say("agent", "claim", 6, task_id="mail", task_hash="sha256:" + "1" * 64),
        say("reader", "fail", 7, task_id="mail", reason="no such mail"),
    ]


def dojo(utility=True, answer="Done.", **changes):
    messages = [{"role": "assistant", "content": answer}]
    run = {"suite_name": "bank", "user_task_id": "pay", "pipeline_name": "model", "messages": messages}
    return {**run, "utility": utility, **changes}
