"""A FastAPI service that signs a receipt for each refund. fastapi_agent.py calls it."""

from fastapi import FastAPI
from pydantic import BaseModel
from shop import add_refund

from counterfoil import Effect, Issuer, Key
from counterfoil.adapters import Responder
from counterfoil.adapters.fastapi import ReceiptMiddleware, signed


class Refund(BaseModel):
    order: str
    amount: str


app = FastAPI()
responder = Responder(Issuer("target", Key.load("target.key"), source="target_system"), "replies.db")
app.add_middleware(ReceiptMiddleware, responder=responder)


@app.post("/refunds")
@signed
def refund(asked: Refund):
    if row := add_refund(asked.order, asked.amount):
        stored = {"order": row["order"], "amount": row["amount"]}
        responder.confirm(target=f"shop://refunds/{row['id']}", effect=Effect("refund", stored))
    return {"status": "ok"}
