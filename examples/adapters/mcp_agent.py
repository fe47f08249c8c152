"""An MCP client that sends an attempt with its call, and checks the receipt in the reply."""

import asyncio
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters
from shop import ARGUMENTS

from counterfoil import Gate, Issuer, Key, Trust
from counterfoil.adapters import Action, Guard
from counterfoil.adapters.mcp import GatedClient

gate = Gate("gate.db", run_id="run-7", trust=Trust.load("trust.toml"), issuer=Issuer("agent", Key.load("agent.key")))
guard = Guard(gate, "refund-A-1", Action("refund", ["order", "amount"], idempotent=True))


async def main():
    script = Path(__file__).with_name("mcp_shop.py")
    async with Client(StdioServerParameters(command=sys.executable, args=[str(script)], env={**os.environ})) as client:
        result = await GatedClient(client, guard).call_tool("refund", ARGUMENTS)
    print(result.content[0].text)


asyncio.run(main())
