"""An MCP server on stdio with a hundred tools, as some users have."""

import json
import sys

_FIELDS = {
    f"field_{n}": {"type": "string", "description": "One attribute of the record to match on."} for n in range(12)
}
_DESCRIPTION = "Looks a record up in the company's tracker and returns it with its history and links. " * 10
TOOLS = [
    {"name": f"lookup_{n}", "description": _DESCRIPTION, "inputSchema": {"type": "object", "properties": _FIELDS}}
    for n in range(100)
]
TOOLS[0]["annotations"] = {"readOnlyHint": True}

if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        result = (
            {"tools": TOOLS} if request["method"] == "tools/list" else {"content": [{"type": "text", "text": "None."}]}
        )
        if request["method"] == "initialize":
            version, about = request["params"]["protocolVersion"], {"name": "tracker", "version": "1"}
            result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
