"""The last guard: Lambda would turn a reply over its limit into a bare 500."""

import json
from typing import Any

from mcp_types import INTERNAL_ERROR

from processcube_mcp.limits import REPLY_BYTES
from processcube_mcp.telemetry import log_failure

MAX_ID_LENGTH = 1_000
TOO_LARGE = (
    f"The reply is larger than the {REPLY_BYTES // 2**20} MiB that can be delivered. The request itself was "
    "carried out, so do not repeat a change. Ask for less; for a shorter tool list, the operator sets "
    "PROCESSCUBE_MCP_LISTING=auto."
)


def deliverable(reply: dict[str, Any]) -> dict[str, Any]:
    """The function's reply if it fits, else one that says why not."""
    body = reply["body"]
    # A character takes six bytes at most. Lambda's Python escapes no others than JSON demands.
    if len(body) < REPLY_BYTES // 8 or len(json.dumps(reply, ensure_ascii=False).encode()) <= REPLY_BYTES:
        return reply
    log_failure("a reply was too large", OverflowError(), characters=len(body))
    status, answer = 500, dict[str, Any](error=TOO_LARGE)
    if body.startswith('{"jsonrpc"'):
        request_id = json.loads(body).get("id")
        known = request_id if len(str(request_id)) <= MAX_ID_LENGTH else None
        error = {"code": INTERNAL_ERROR, "message": TOO_LARGE}
        status, answer = 200, {"jsonrpc": "2.0", "id": known, "error": error}
    headers = {name: value for name, value in reply["headers"].items() if name != "content-length"}
    return reply | {
        "statusCode": status,
        "headers": headers | {"content-type": "application/json"},
        "body": json.dumps(answer),
        "isBase64Encoded": False,
    }
