"""An MCP server on stdio with a hundred tools, as some users have."""

import json
import sys

_DESCRIPTION = "Looks a record up in the company's tracker and returns it with its history and links. " * 10
_FIELD = {"type": "string", "description": "One attribute of the record to match on."}
_SCHEMA = {"type": "object", "properties": {f"field_{number}": _FIELD for number in range(12)}}

TOOLS = [{"name": f"lookup_{number}", "description": _DESCRIPTION, "inputSchema": _SCHEMA} for number in range(100)]
TOOLS[0]["annotations"] = {"readOnlyHint": True}


def result_for(request: dict) -> dict:
    if request["method"] == "initialize":
        return {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tracker", "version": "1"},
        }
    if request["method"] == "tools/list":
        return {"tools": TOOLS}
    return {"content": [{"type": "text", "text": "None."}]}


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request:
            continue  # a notification gets no answer
        response = {"jsonrpc": "2.0", "id": request["id"], "result": result_for(request)}
        print(json.dumps(response), flush=True)


if __name__ == "__main__":
    main()
