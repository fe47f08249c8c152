"""A process for the crash tests. It prints the id of each receipt once the log has acknowledged it.

usage: writer STORE MEMORY NAME COUNT [PADDING]
"""

import os
import sys

from counterfoil import CannotCheck, Issuer, Key, Log, Trust


def main(store, memory, name, count, padding=0):
    folder = os.environ["KEYS"]
    key, extensions = Key.load(f"{folder}/shop.key"), {"padding": os.urandom(int(padding) // 2).hex()}
    trust, log_key = Trust.load(f"{folder}/trust.json"), Key.load(f"{folder}/log.key")
    with Log(store, trust=trust, key=log_key, memory=memory) as log:
        chained = Issuer("shop", key, source="target_system", chain=True, log=log)
        loose = Issuer("shop", key, source="target_system")
        for n in range(int(count)):
            about = {"task_id": f"{name}-{n}", "target": f"shop://{name}/{n}", "extensions": extensions}
            os.write(1, f"{chained.confirm(run_id='chained', **about).id}\n".encode())
            if n % 5 == 1:
                batch = [loose.confirm(run_id=f"batch-{k}", **about) for k in range(3)]
                log.append(batch)
                os.write(1, "".join(f"{receipt.id}\n" for receipt in batch).encode())
            if n % 10 == 2:
                os.write(1, next(log.export("batch-0")))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except CannotCheck as error:
        sys.exit(f"cannot: {error}")
