"""A caller of fastapi_shop.py. Any HTTP client will do; this one needs no running server."""

from fastapi.testclient import TestClient
from fastapi_shop import app
from shop import ARGUMENTS

from counterfoil import Effect, Gate, Issuer, Key, Trust


def send(attempt):
    response = TestClient(app).post("/refunds", json=ARGUMENTS, headers={"Counterfoil-Attempt": attempt.token})
    return response.headers.get("Counterfoil-Receipt")


gate = Gate("gate.db", run_id="run-7", trust=Trust.load("trust.toml"), issuer=Issuer("agent", Key.load("agent.key")))
print(gate.run(task_id="refund-A-1", effect=Effect("refund", ARGUMENTS), do=send, idempotent=True))
