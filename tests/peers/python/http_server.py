"""A server on the official Python SDK, which speaks both protocols and prints its address."""

import socket

import uvicorn
from mcp.server.mcpserver import MCPServer

server = MCPServer("zoo", version="1.2.3", log_level="WARNING")


@server.tool(structured_output=False)
def habitat(animal: str) -> str:
    return f"The {animal} lives in rivers."


listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
