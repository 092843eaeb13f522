#!/usr/bin/env python3
"""Stands in for GitHub's MCP server, with two of its tools. It adds the name of each call to the file that it is given."""

import json
import sys
from pathlib import Path
from typing import Any

TOOLS = ["merge_pull_request", "add_issue_comment"]
ARGUMENTS = {
    "owner": "string",
    "repo": "string",
    "body": "string",
    "pullNumber": "number",
    "issue_number": "number",
}
MADE = {"id": "7", "url": "https://github.com/o/r/issues/1#issuecomment-7"}


def result_for(method: str, parameters: dict[str, Any]) -> dict[str, Any] | None:
    if method == "initialize":
        server = {"name": "github-mcp-server", "version": "1"}
        return {
            "protocolVersion": parameters["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": server,
        }
    if method == "tools/list":
        schema = {
            "type": "object",
            "properties": {name: {"type": kind} for name, kind in ARGUMENTS.items()},
        }
        return {
            "tools": [
                {"name": name, "description": name, "inputSchema": schema}
                for name in TOOLS
            ]
        }
    if method == "tools/call":
        with Path(sys.argv[1]).open("a") as calls:
            print(parameters["name"], file=calls)
        return {"content": [{"type": "text", "text": json.dumps(MADE)}]}
    return None


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request:
            continue
        result = result_for(request["method"], request.get("params", {}))
        reply = (
            {"error": {"code": -32601, "message": "no such method"}}
            if result is None
            else {"result": result}
        )
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()
