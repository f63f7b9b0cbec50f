import asyncio
import json
import os
import pty
import select
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from processcube_mcp_local.events import transport
from processcube_mcp_local.loopback import LoopbackServer
from tests.support.demo import COMMAND, running
from tests.support.diagrams import diagram, field, user_task
from tests.support.outage import outage

REQUIRED = {"validation": "required"}
COLOURS = REQUIRED | {"entries": [{"key": "r", "value": "Red"}, {"key": "g", "value": "Green"}]}
FIELDS = [
    field("amount", "number", custom=REQUIRED),
    field("ok", "boolean"),
    field("c", "checkbox", custom=COLOURS),
]
ORDER = diagram("Order", user_task("Check", name="Check", fields=FIELDS), user_task("Ship", name="Ship"))
PAYMENT = diagram("Payment", user_task("Pay", name="Pay"), properties={"mcpConfirm": "true"})


@pytest.fixture(scope="module")
def demo():
    with running("demo", "--json") as demo:
        yield demo.facts


@pytest.fixture
def stack(make_stack):
    return make_stack(ORDER, PAYMENT, auth_disabled=True)


def open_tasks(stack):
    return stack.assistant().do("query-userTasks")["userTasks"]


def assert_fails(result, code, cause):
    (line,) = result.stderr.splitlines()
    assert (result.exit_code, result.stdout) == (code, "")
    assert line.startswith("Error: ") and cause in line and "s3cret" not in line


def test_a_token_comes_from_the_option_or_the_environment(command, demo):
    whoami, tokens = ("call", demo["mcp_url"], "whoami"), demo["tokens"]

    as_json = command(*whoami, "--json", "--token", tokens["manager"])
    as_text = command(*whoami, env={"PROCESSCUBE_MCP_TOKEN": f"Bearer {tokens['employee']}\r\n"})

    assert (as_json.exit_code, json.loads(as_json.stdout)["name"]) == (0, "manager")
    assert (as_text.exit_code, '"name":"employee"' in as_text.stdout) == (0, True)


@pytest.mark.parametrize("token", ["s3cret", "s3crët-s3cret"])
def test_a_bad_token_is_not_repeated(command, demo, token):
    assert_fails(command("call", demo["mcp_url"], "whoami", "--token", token), 4, "token")


def test_a_blocked_user_is_told_so(command, make_stack):
    stack = make_stack(catalog_cache_seconds=0)
    stack.assistant(token := stack.token("employee")).do("whoami")
    stack.new_handler()({"action": "users", "command": "block", "user": "employee"}, None)

    assert_fails(command("call", stack.mcp_url, "whoami", "--token", token), 4, "This user is blocked.")


def test_a_user_in_too_many_groups_is_told_so(command):
    refusal = JSONResponse({"error": "too_many_groups", "error_description": "In too many groups."}, 403)
    with LoopbackServer().serve(refusal) as server:
        assert_fails(
            command("call", f"{server.url}/mcp", "whoami", "--token", "s3cret"), 4, "too many groups"
        )


def through_the_browser(demo, user, home):
    browser = shlex.join([sys.executable, str(Path(__file__).with_name("browser.py")), user, "%s"])
    return subprocess.run(
        [COMMAND, "call", demo["mcp_url"], "whoami", "--json"],
        env={"BROWSER": browser, "HOME": str(home)},
        cwd=home,
        capture_output=True,
        text=True,
        timeout=60,
    )


def test_without_a_token_the_browser_signs_in_and_nothing_is_stored(demo, tmp_path):
    ran = through_the_browser(demo, "manager", tmp_path)

    assert (ran.returncode, json.loads(ran.stdout)["name"]) == (0, "manager")
    assert demo["mcp_url"].replace("/mcp", "/authorize?") in ran.stderr
    assert not list(tmp_path.iterdir())


def test_a_denied_sign_in_is_said(demo, tmp_path):
    ran = through_the_browser(demo, "deny", tmp_path)

    assert (ran.returncode, ran.stdout) == (4, "")
    assert "Error: Sign-in failed" in ran.stderr and "Traceback" not in ran.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_arguments_from_stdin_reach_a_server_without_sign_in(command, stack, encoding):
    sent = '{"payload": {"name": "Müller 🙂"}}\r\n'.encode(encoding)

    result = command("call", stack.mcp_url, "Order", "-", "--json", input=sent)

    (task,) = open_tasks(stack)
    assert task["data"] == {"name": "Müller 🙂"}
    assert json.loads(result.stdout)["processInstanceId"] == task["processInstanceId"]


def test_a_refusal_exits_with_1(command, stack):
    finish = ("call", stack.mcp_url, "finish-usertask", '{"taskId": "none"}')

    as_text, as_json = command(*finish), command(*finish, "--json")

    assert (as_text.exit_code, as_text.stdout, as_json.exit_code) == (1, "", 1)
    assert json.loads(as_json.stdout)["error"] in as_text.stderr
    assert_fails(command("call", stack.mcp_url, "Ordr"), 1, "Ordr")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["{payload: 's3cret'}"], "line 1 column 2"),
        (['{"payload": {"a": 1e999}}'], "not valid JSON"),
        (['{"payload": {"a": "\\ud800"}}'], "not valid UTF-8"),
        (['{"payload": ' + "[" * 70 + "]" * 70 + "}"], "nested deeper"),
        (["[]"], "must be a JSON object"),
        (["-"], "not valid JSON"),
        (["--token", " "], "token is empty"),
    ],
)
def test_wrong_usage_exits_with_2_and_sends_nothing(command, stack, arguments, cause):
    assert_fails(command("call", stack.mcp_url, "Order", *arguments), 2, cause)
    assert not open_tasks(stack)


@pytest.mark.parametrize("url", ["s3cret", "http://127.0.0.1:port/mcp", "http://a:s3cret@127.0.0.1:port/mcp"])
def test_a_malformed_url_exits_with_2(command, url):
    assert_fails(command("call", url, "whoami"), 2, "URL must look like")


def test_where_no_server_answers_it_exits_with_3(command, stack):
    with socket.socket() as closed, LoopbackServer().serve(HTMLResponse("<p>Hello")) as website:
        closed.bind(("127.0.0.1", 0))
        unheard = f"http://127.0.0.1:{closed.getsockname()[1]}/mcp?key=s3cret"
        for url in (unheard, website.url, stack.mcp_url.removesuffix("/mcp")):
            assert_fails(command("call", url, "whoami", "--token", "s3cret"), 3, "No MCP server answers")


def test_a_result_that_is_lost_on_the_way_back_is_no_refusal(command, stack):
    def proxy(event, context):
        reply = stack.handler(event, context)
        lost = {"statusCode": 200, "headers": {"content-type": "text/html"}, "body": "Sorry"}
        return lost if event["headers"].get("mcp-method") == "tools/call" else reply

    async def app(scope, receive, send):
        request = Request(scope, receive)
        sent = httpx.Request(
            request.method, stack.mcp_url, headers=request.headers.raw, content=await request.body()
        )
        reply = await asyncio.to_thread(transport(proxy).handle_request, sent)
        await Response(reply.content, reply.status_code, reply.headers)(scope, receive, send)

    with LoopbackServer().serve(app) as server:
        assert_fails(command("call", f"{server.url}/mcp", "Order"), 3, "It may have been carried out")
    assert len(open_tasks(stack)) == 1


def test_a_start_whose_outcome_is_unknown_is_no_refusal(command, make_stack):
    def failing_starts(engine):
        async def app(scope, receive, send):
            is_start = scope.get("path", "").endswith("/start")
            await (HTMLResponse("", 504) if is_start else engine)(scope, receive, send)

        return app

    stack = make_stack(ORDER, auth_disabled=True, wrap_engine=failing_starts)

    result = command("call", stack.mcp_url, "Order", "--json")

    assert (result.exit_code, json.loads(result.stdout)["outcome"]) == (3, "unknown")


def test_a_batch_with_an_unknown_outcome_is_no_success(command, make_stack):
    mode = set()
    stack = make_stack(PAYMENT, auth_disabled=True, wrap_engine=outage(mode))
    stack.engine.start("Payment")
    batch = json.dumps({"tasks": [{"taskId": task["taskId"]} for task in open_tasks(stack)]})
    mode.add("before")

    result = command("call", stack.mcp_url, "finish-usertasks", batch, "--json")

    (row,) = json.loads(result.stdout)["results"]
    assert (result.exit_code, row["outcome"]) == (3, "unknown")


def test_a_batch_with_a_refused_item_is_no_success(command, make_stack):
    stack = make_stack(PAYMENT, auth_disabled=True)
    stack.engine.start("Payment")
    batch = json.dumps({"tasks": [{"taskId": open_tasks(stack)[0]["taskId"]}, {"taskId": "gone"}]})

    result = command("call", stack.mcp_url, "finish-usertasks", batch, "--json")

    outcomes = [row["outcome"] for row in json.loads(result.stdout)["results"]]
    assert (result.exit_code, outcomes) == (1, ["done", "refused"])


def on_a_terminal(stack, arguments, *dialogue):
    """Waits for each prompt, then types its answer or sends its signal. Returns the exit code."""
    screen, terminal = pty.openpty()
    line = [COMMAND, "call", stack.mcp_url, *arguments]
    with subprocess.Popen(line, stdin=terminal, stderr=terminal, stdout=subprocess.DEVNULL) as process:
        try:
            for prompt, answer in dialogue:
                shown = b""
                while prompt.encode() not in shown:
                    assert select.select([screen], [], [], 30)[0], shown
                    shown += os.read(screen, 4096)
                os.write(screen, answer.encode()) if isinstance(answer, str) else process.send_signal(answer)
            return process.wait(30)
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)


@pytest.mark.parametrize(("answer", "started"), [("y\n", 1), ("n\n", 0), (signal.SIGINT, 0)])
def test_only_a_yes_on_the_terminal_confirms(stack, answer, started):
    code = on_a_terminal(stack, ["Payment"], ("(y/n): ", "\n"), ("(y/n): ", answer))

    assert (code, len(open_tasks(stack))) == (1 - started, started)


def test_a_piped_yes_confirms_nothing(command, stack):
    result = command("call", stack.mcp_url, "Payment", input="y\n")

    assert (result.exit_code, "needs a person's confirmation" in result.stderr) == (1, True)
    assert not open_tasks(stack)


def test_missing_values_are_asked_for_until_they_fit(stack):
    (task,) = stack.assistant().do("Order")["next"]
    dialogue = [
        ("amount: ", "1.234\n"),
        ("ambiguous", "12,5\n"),
        ("ok: ", "maybe\n"),
        ("Type one of", "no\n"),
        ("with commas): ", "red, g\n"),
    ]

    assert on_a_terminal(stack, ["finish-usertask", json.dumps({"taskId": task["taskId"]})], *dialogue) == 0
    assert open_tasks(stack)[0]["data"] == {"amount": 12.5, "ok": False, "c": ["r", "g"]}
