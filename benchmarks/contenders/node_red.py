"""What the Node-RED package's manual describes, on the SDK: a tool for each process and task, and one that
gives all open tasks. Each call is a single request to the engine, with no rights checked and no records.
"""

import json
import os

from mcp.server import MCPServer
from mcp_types import CallToolResult, TextContent, Tool

from benchmarks.contenders import asgi, job

API = f"{job.SETTINGS['ENGINE_URL']}/atlas_engine/api/v1"
# With a user's own token, an engine is said to leave out other lanes. This filter stands for that.
LANE_FILTER = f"&flowNodeLane={lane}" if (lane := os.environ.get("ONLY_LANE")) else ""
INBOX = {
    "name": "query-userTasks",
    "description": "List the open tasks.",
    "inputSchema": {"type": "object", "properties": {}},
}
LISTED = [Tool.model_validate(tool) for tool in (INBOX, *job.TOOLS.values())]


async def engine(method, path, body=None):
    reply = await asgi.http().request(method, API + path, json=body, headers=job.engine_headers(), timeout=60)
    reply.raise_for_status()
    return reply.json() if reply.content else None


async def open_tasks():
    found = await engine(
        "GET", f"/flow_node_instances?state=suspended&flowNodeType=bpmn:UserTask{LANE_FILTER}"
    )
    # With the id and the lane, which the manual does not name, the model can do the same jobs as ours.
    return [
        {
            "taskId": step["flowNodeInstanceId"],
            "name": step["flowNodeName"],
            "flowNodeId": step["flowNodeId"],
            "lane": step["flowNodeLane"],
            "data": step["startToken"],
            "fields": step["userTaskConfig"]["formFields"],
        }
        for step in found["flowNodeInstances"]
    ]


async def answer(name, arguments):
    if name == INBOX["name"]:
        return await open_tasks()
    job.validate(name, arguments)
    if name.startswith("finish-usertask-"):
        await engine("PUT", f"/user_tasks/{arguments['taskId']}/finish", arguments["values"])
        return "Die Aufgabe wurde abgeschlossen."
    start = {"processModelId": name, "initialToken": arguments["payload"], "returnOn": 1}
    started = await engine("POST", f"/process_models/{name}/start", start)
    return {"processInstanceId": started["processInstanceId"]}


class Server(MCPServer):
    async def list_tools(self):
        return LISTED

    async def call_tool(self, name, arguments, context=None):
        text = json.dumps(await answer(name, arguments), ensure_ascii=False, separators=(",", ":"))
        return CallToolResult(content=[TextContent(text=text)])


handler = asgi.sdk_handler(Server("peer", log_level="CRITICAL"))
