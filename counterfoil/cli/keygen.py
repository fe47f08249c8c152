"""counterfoil keygen"""

from pathlib import Path

import click

from counterfoil.attest.key import Key
from counterfoil.cli.options import FILE


@click.command("keygen")
@click.argument("file", type=FILE)
def command(file: Path) -> None:
    """Make an Ed25519 key, and print its did:key.

    FILE gets the private key as PKCS#8 PEM, readable by its owner alone. The public key goes
    beside it as STEM.pub. Neither is ever overwritten.
    """
    key = Key.generate()
    key.save(file)
    click.echo(key.did)
