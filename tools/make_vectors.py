"""Write vectors/ from tools/cases. The same bytes come out on every machine and in every year.

python -m tools.make_vectors [--check]
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.cases import LEVELS, plain
from tools.kit.case import Case, json_file, to_bytes
from tools.kit.receipts import passed

VECTORS = Path(__file__).parent.parent / "vectors"
_WRITTEN_BY_HAND = {"README.md"}


def generate() -> dict[str, bytes]:
    """Every generated file, by its path inside vectors/."""
    files, entries = {"bytes.json": json_file(plain.vectors())}, dict[str, str]()
    for level, (trust, modules) in LEVELS.items():
        files |= {f"{level}/trust.json": json_file(trust), f"{level}/honest.jsonl": to_bytes([passed()])}
        for case in (case for module in modules for case in module.cases()):
            name = f"{level}/{case.name}"
            if name in entries:
                raise ValueError(f"two cases are named {name}")
            entries[name] = _entry(name, level, case)
            files |= {f"{name}/{file}": data for file, data in case.files.items()}
    for name, data in files.items():
        _require_line_end_proof(name, data)
    cases = ",\n".join(entries.values())
    files["manifest.json"] = f'{{"profile": "counterfoil-vectors/1", "cases": [\n{cases}\n]}}\n'.encode()
    return files


def _entry(name: str, level: str, case: Case) -> str:
    """One member a line and one task a line, so that a change makes a short diff."""
    members = {"name": name, "level": level, "rules": case.rules, "pins": case.pins, "args": case.args}
    members |= {"expect": case.expect, **({"details": case.details} if case.details else {})}
    texts = {member: json.dumps(value) for member, value in members.items()}
    if len(case.expect.get("tasks", ())) > 1:
        texts["expect"] = texts["expect"].replace('{"run_id"', '\n   {"run_id"').replace(", \n", ",\n")
    return " {" + ",\n  ".join(f'"{member}": {text}' for member, text in texts.items()) + "}"


def _require_line_end_proof(name: str, data: bytes) -> None:
    """Git takes CBOR with no zero byte for text, and would rewrite any byte in it that looks like a line end."""
    if name.endswith((".cbor", ".cose")) and (b"\n" in data or b"\r" in data):
        raise ValueError(f"{name} holds the byte 0x0a or 0x0d; choose other values")


def stale(files: dict[str, bytes], folder: Path) -> Iterator[str]:
    """The paths at which `folder` differs from `files`."""
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    for name in sorted((present | files.keys()) - _WRITTEN_BY_HAND):
        if name not in present or files.get(name) != (folder / name).read_bytes():
            yield name


def write(files: dict[str, bytes], folder: Path) -> None:
    for name in list(stale(files, folder)):
        path = folder / name
        if name in files:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files[name])
        else:
            path.unlink()
    for path in sorted(folder.rglob("*"), reverse=True):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()


def main() -> int:
    parser = argparse.ArgumentParser(description="Write vectors/ from tools/cases.")
    parser.add_argument("--check", action="store_true", help="write nothing, and exit 1 if a byte would change")
    check = parser.parse_args().check
    files = generate()
    changes = list(stale(files, VECTORS))
    if check:
        sys.stderr.writelines(f"vectors/{name} is not what tools/cases gives\n" for name in changes)
        return 1 if changes else 0
    write(files, VECTORS)
    print(f"{len(files)} files, {len(changes)} changed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
