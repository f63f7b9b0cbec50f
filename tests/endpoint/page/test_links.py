"""Confirmations and drafts behind links, over HTTP, with two people who are signed in to the page."""

import html
import json
import re
import time
from functools import partial

import httpx
import pytest

from processcube_mcp import Context, ToolError
from processcube_mcp.access.identity import Identity
from processcube_mcp.endpoint.page.session import Session
from processcube_mcp_local.events import transport
from tests.auth.conftest import wait  # noqa: F401
from tests.support.diagrams import diagram, field, message_catch
from tests.support.files import stored
from tests.support.office import answer_to, at_once, logged, one_task, open_task, writes
from tests.support.outage import outage
from tests.support.own_tools import serve, tools  # noqa: F401

# ruff: noqa: F811
FORM = one_task("P", field("note"), field("pin", "password"), field("scan", "file"))
MARKED = 'confirm = ["finish-usertask-work", "order"]'
ASKS = {"elicitation": {"form": {}}}


class Person:
    def __init__(self, stack, name="anna"):
        self.origin, self.user = stack.settings.base_url, stack.user(name, "operator")
        cookie = {"Cookie": f"user={self.user.do('whoami')['id']}"}
        self.http = httpx.Client(
            transport=transport(stack.handler), headers={"Accept-Language": "en"} | cookie
        )

    def link(self, tool, **arguments):
        return self.user.call(tool, **arguments).data["confirmUrl"]

    def open(self, url):
        return words(self.http.get(url))

    def answer(self, url, answer="yes", csrf="token", origin=None):
        headers = {"Origin": origin or self.origin}
        return words(self.http.post(url, data={"csrf": csrf, "answer": answer}, headers=headers))


def words(response):
    return html.unescape(re.sub("<[^>]*>", " ", response.text.partition("<main")[2]))


@pytest.fixture
def person(monkeypatch):
    """Skips the sign-in, which test_session.py and test_browser.py go through."""

    async def read_session(services, request):
        name = request.cookies["user"]
        return Session(services.caller_for(Identity(id=name, name=name, groups=("operator",))), "token")

    monkeypatch.setattr("processcube_mcp.endpoint.page.confirm.read_session", read_session)
    return Person


def table(stack):
    return json.dumps(stack.emulator.client("dynamodb").scan(TableName=stack.settings.records_table)["Items"])


def test_each_kind_of_write_waits_for_a_yes_and_then_acts_once(make_stack, person, wait):
    waits = diagram("M", message_catch("Wait", "go"))
    stack = make_stack(FORM, waits, policy='confirm = ["*"]')
    anna = person(stack)
    for tool, arguments in [
        ("P", {"payload": {"a": 1}}),
        ("finish-usertask", {"taskId": open_task(stack), "values": {"note": "fine"}}),
        ("send-message", {"processInstanceId": stack.engine.start("M"), "messageName": "go"}),
        ("terminate-process-instance", {"processInstanceId": stack.engine.start("M")}),
    ]:
        before, url = len(writes(stack)), anna.link(tool, **arguments)
        assert url == anna.link(tool, **arguments) and url in anna.user.refused(tool, **arguments)
        assert "Please confirm" in anna.open(url) and len(writes(stack)) == before
        assert "Done" in anna.answer(url)
        assert "already used" in anna.answer(url) and "already used" in anna.open(url)
        assert anna.user.do(tool, **arguments)["duplicate"] and len(writes(stack)) == before + 1
    wait(30 * 60)
    assert anna.user.do("P", payload={"a": 1})["duplicate"]


def test_the_question_is_text_and_what_is_stored_is_sealed(make_stack, person):
    stack = make_stack(FORM, policy=MARKED)
    anna, task, values = person(stack), open_task(stack), {"note": "<b>bold</b>", "pin": "s3cret"}
    url = anna.link("finish-usertask", taskId=task, values=values)
    assert '"<b>bold</b>"' in anna.open(url) and "s3cret" not in anna.open(url)
    assert not any(word in table(stack) for word in ("bold", "s3cret", url.rpartition("/")[2]))
    anna.answer(url)
    assert answer_to(stack, task) == values


def test_the_question_says_which_case_it_is_about(make_stack, person):
    stack = make_stack(FORM, policy=MARKED)
    anna, task = person(stack), open_task(stack, payload={"pin": "s3cret", "supplier": "Nord"})
    shown = anna.open(anna.link("finish-usertask", taskId=task))
    assert re.search('Case: ".*Nord', shown) and "s3cret" not in shown


def test_a_no_is_audited_and_final(make_stack, person, caplog):
    stack = make_stack(FORM, policy=MARKED)
    anna, task = person(stack), open_task(stack)
    url = anna.link("finish-usertask", taskId=task)
    caplog.clear()
    assert "You said no" in anna.answer(url, "no") and "already used" in anna.answer(url)
    assert [(line.taskId, line.outcome) for line in logged(caplog, "audit")] == [(task, "refused")]
    assert "said no to this before" in anna.user.refused("finish-usertask", taskId=task)
    assert writes(stack) == []


def test_a_link_is_its_owners_from_our_page_and_for_an_hour(make_stack, person, wait):
    stack = make_stack(FORM, policy=MARKED)
    anna, bert = person(stack), person(stack, "bert")
    url = anna.link("finish-usertask", taskId=open_task(stack))
    assert "someone else" in bert.open(url) and "someone else" in bert.answer(url)
    assert "not accepted" in anna.answer(url, csrf="guess")
    assert "not accepted" in anna.answer(url, origin="https://claude.ai")
    assert "Please confirm" in anna.open(url)
    wait(3_601)
    assert "expired" in anna.answer(url) and writes(stack) == []


def test_a_bearer_token_neither_reads_nor_answers(make_stack):
    stack = make_stack(FORM, policy=MARKED)
    user, headers = stack.user("anna"), {"Origin": stack.settings.base_url, "Accept-Language": "en"}
    url = user.call("finish-usertask", taskId=open_task(stack)).data["confirmUrl"]
    for method in ("GET", "POST"):
        assert "Please sign in" in user.http(method, url, data={"answer": "yes"}, headers=headers).text
    assert writes(stack) == []


def test_a_yes_is_refused_once_the_values_or_the_task_have_changed(serve, tools, person):
    notes = ["shown"]

    @tools.around("finish-usertask-work")
    async def stamp(call, proceed):
        call.arguments["values"]["note"] = notes[-1]
        return await proceed(call)

    stack = serve(FORM, policy=MARKED)
    anna, tasks = person(stack), [open_task(stack), open_task(stack)]
    changed, taken = (anna.link("finish-usertask", taskId=task) for task in tasks)
    stack.engine.finish(tasks[1], {"note": "from the portal"})
    notes.append("other")
    assert "have changed" in anna.answer(changed) and "already finished" in anna.answer(taken)
    assert writes(stack) == []


def test_a_yes_is_refused_once_the_tasks_data_has_changed(make_stack, person):
    suppliers = [b"Nord"]

    def rewriting(engine):
        async def app(scope, receive, send):
            async def rewrite(message):
                await send(message | {"body": message.get("body", b"").replace(b"Nord", suppliers[-1])})

            await engine(scope, receive, rewrite)

        return app

    stack = make_stack(FORM, policy=MARKED, wrap_engine=rewriting)
    anna = person(stack)
    url = anna.link("finish-usertask", taskId=open_task(stack, payload={"supplier": "Nord"}))
    suppliers.append(b"West")
    assert "have changed" in anna.answer(url) and writes(stack) == []


def test_a_link_outlasts_an_engine_that_is_down(make_stack, person):
    stack = make_stack(FORM, policy=MARKED)
    anna = person(stack)
    url = anna.link("finish-usertask", taskId=open_task(stack))
    stack.stop_engine()
    assert "Not done" in anna.answer(url) and "Please confirm" in anna.open(url)


def test_a_link_outlasts_the_rate_limit(make_stack, person, wait):
    stack = make_stack(FORM, policy=MARKED, writes_per_minute=1)
    anna, task = person(stack), open_task(stack)
    url = anna.link("finish-usertask", taskId=task, values={"note": "fine"})
    wait(61 - time.time() % 60)
    anna.user.do("P")
    assert "Go on in" in anna.answer(url) and len(writes(stack)) == 1
    wait(60)
    assert "Done" in anna.answer(url) and answer_to(stack, task) == {"note": "fine"}


def test_an_own_tool_runs_once_and_its_repeat_gets_the_output(serve, tools, person, wait):
    orders = []

    @tools.tool
    def order(item: str) -> dict:
        """Orders."""
        orders.append(item)
        return {"number": len(orders)}

    stack = serve(FORM, policy=MARKED)
    anna = person(stack)

    def over_openai(id):
        calls = [{"id": id, "function": {"name": "order", "arguments": '{"item": "desk"}'}}]
        return anna.user.http("POST", "/openai/tool-calls", json=calls).text

    url = anna.link("order", item="desk")
    assert url in over_openai("a")
    at_once(*(partial(each.answer, url) for each in (anna, person(stack))))
    wait(20 * 60)
    assert anna.user.do("order", item="desk").items() >= {"number": 1, "duplicate": True}.items()
    assert "Nothing new was done" in over_openai("b") and orders == ["desk"]
    wait(11 * 60)
    anna.answer(anna.link("order", item="desk"))
    assert orders == ["desk", "desk"]


def test_a_batch_has_one_link_whose_yes_does_only_what_it_showed(serve, tools, person):
    closed = [True]

    @tools.around("finish-usertask-free")
    async def guard(call, proceed):
        if closed and call.arguments["values"]:
            raise ToolError("Not now.")
        return await proceed(call)

    stack = serve(FORM, one_task("Q", field("note"), name="Free"), policy=MARKED)
    anna, ids = person(stack), [open_task(stack, process) for process in "PPQQ"]
    items = [{"taskId": id} for id in ids[:3]] + [{"taskId": ids[3], "values": {"note": "x"}}]
    facts = anna.user.do("finish-usertasks", tasks=items)
    assert [row.get("confirmUrl") for row in facts["results"]] == [
        url := facts["confirmUrl"],
        url,
        None,
        None,
    ]
    assert [id in anna.open(url) for id in ids] == [True, True, False, False] and len(writes(stack)) == 1
    closed.clear()
    assert "2 of 4 tasks are finished" in anna.answer(url)
    assert [task["flowNodeInstanceId"] for task in stack.engine.tasks()] == ids[3:]


@pytest.mark.parametrize("in_batch", [False, True])
def test_a_yes_that_a_hook_answers_is_not_shown_as_done(serve, tools, person, in_batch):
    frozen = []

    @tools.around("finish-usertask-work")
    async def freeze(call, proceed):
        return "The budget is frozen." if frozen else await proceed(call)

    stack = serve(FORM, policy=MARKED)
    anna, item = person(stack), {"taskId": open_task(stack)}
    url = anna.link("finish-usertasks", tasks=[item]) if in_batch else anna.link("finish-usertask", **item)
    frozen.append(True)
    shown = anna.answer(url)
    assert shown.partition(">")[2].split()[0] == "Not" and "The budget is frozen." in shown
    assert re.findall(r'class="notice (\w+)"', anna.http.get(url).text) == ["bad" if in_batch else "plain"]
    assert writes(stack) == []


def test_a_batch_whose_outcome_is_unknown_is_not_shown_as_undone(make_stack, person):
    mode = set()
    stack = make_stack(FORM, policy=MARKED, wrap_engine=outage(mode))
    anna = person(stack)
    url = anna.link("finish-usertasks", tasks=[{"taskId": open_task(stack)}])
    mode.add("before")
    assert "Outcome unclear" in anna.answer(url)


def test_a_view_whose_host_does_not_ask_gets_a_link_and_never_skips_the_question(make_stack, person):
    stack = make_stack(FORM)
    asked = {"processInstanceId": stack.engine.start("P"), "confirmInBrowser": True}
    reply = stack.user("anna", "operator", capabilities=ASKS).call("terminate-process-instance", **asked)
    assert writes(stack) == [] and "was terminated" in person(stack).answer(reply.data["confirmUrl"])


def test_there_is_no_link_for_a_machine_own_code_or_too_much(serve, tools):
    @tools.tool
    async def finish(task: str, ctx: Context) -> dict:
        """Finishes."""
        return await ctx.engine.finish_task(task)

    stack = serve(FORM, policy=MARKED + "\n[clients.robot]\nlanes = []")
    anna, task = stack.user("anna"), open_task(stack)
    large, fitting = ({"scan": stored("a.bin", bytes(size))} for size in (230_000, 220_000))
    for reply in [
        stack.machine("robot").call("finish-usertask", taskId=task),
        anna.call("finish", task=task),
        anna.call("finish-usertask", taskId=task, values=large),
    ]:
        assert "confirmUrl" not in reply.data and "in the ProcessCube portal" in reply.text
    assert "confirmUrl" in anna.call("finish-usertask", taskId=task, values=fitting).data


def test_a_draft_fills_its_owners_form_for_an_hour_and_never_with_a_password(make_stack, wait):
    stack = make_stack(FORM)
    task, other = open_task(stack), open_task(stack)
    link = stack.user("anna").do("get-usertask", taskId=task, proposed={"note": "fine", "pin": "s3cret"})[
        "link"
    ]
    address, _, draft = link.partition("?p=")
    assert address == f"{stack.settings.base_url}/t/{task}" and "fine" not in link + table(stack)

    users = {name: stack.user(name) for name in ("anna", "bert")}

    def opened(name, task):
        reply = users[name].call("get-usertask", taskId=task, draftId=draft)
        fields = reply.meta["processcube/form"]["fields"]
        return [each["proposed"] for each in fields if "proposed" in each], "draftExpired" in reply.data

    assert opened("anna", task) == (["fine"], False)
    assert opened("bert", task) == opened("anna", other) == ([], True)
    assert "?p=" not in str(stack.user("anna").do("get-usertask", taskId=task, proposed={"pin": "s3cret"}))
    assert (
        "more than 300 KB"
        in stack.user("anna").call("get-usertask", taskId=task, proposed={"note": "x" * 300_000}).text
    )
    wait(3_601)
    assert opened("anna", task) == ([], True)
