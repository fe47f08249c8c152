"""The SDK's client calls the SDK's server over stdio, in both revisions. A tap writes down what crosses."""

import asyncio
import os
import sys

import offline  # noqa: F401
from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent

server = MCPServer("shop")


@server.tool()
def refund(order: str, amount: str) -> CallToolResult:
    if order == "A-3":
        raise RuntimeError("the gateway is down")
    meta = {"counterfoil/receipt": os.environ["RECEIPT"]} if order == "A-1" else None
    return CallToolResult(content=[TextContent(type="text", text="Refund submitted.")], _meta=meta)


async def call(mode):
    # Each line is written down before it is passed on, so that no answer comes before its request.
    tap = f'while IFS= read -r line; do printf "%s\\n" "$line" >> {mode}.jsonl; printf "%s\\n" "$line"; done'
    arguments = ["-c", f'{tap} | "$0" "$1" serve | {tap}', sys.executable, __file__]
    async with Client(StdioServerParameters(command="sh", args=arguments, env=dict(os.environ)), mode=mode) as client:
        for order in ("A-1", "A-2", "A-3"):
            meta = {"counterfoil/attempt": os.environ["ATTEMPT"]} if order == "A-1" else None
            await client.call_tool("refund", {"order": order, "amount": "12.50"}, meta=meta)


if "serve" in sys.argv:
    server.run()
else:
    asyncio.run(call("auto"))
    asyncio.run(call("legacy"))
