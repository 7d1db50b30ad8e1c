"""Calls tools through the `mcp` package's client, and prints what it was told, as JSON.

usage: mcp_client.py MODE CALLS_AS_JSON COMMAND...
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(mode, calls, program, *arguments):
    server = StdioServerParameters(command=program, args=list(arguments), env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        tools = (await client.list_tools()).tools
        results = [await client.call_tool(*call) for call in json.loads(calls)]
        return {
            "revision": client.protocol_version,
            "instructions": client.instructions,
            "read_only": {tool.name: tool.annotations.read_only_hint for tool in tools},
            "answers": [[result.is_error, result.content[0].text] for result in results],
        }


print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
