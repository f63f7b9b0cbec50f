"""Users wait for remote calls that follow one another, so their number is held here."""

import asyncio
import time
from datetime import UTC, datetime

import pytest

from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.transport import Transport
from processcube_mcp.limits import BATCH_LENGTH
from processcube_mcp.tools import executor
from processcube_mcp_local.testing.stack import running_stack
from tests.support.diagrams import diagram, field, user_task
from tests.support.office import LEAVE, open_task
from tests.support.round_trips import round_trips

ORDER = diagram(
    "Order",
    user_task("Check", name="Check", lane="clerk", fields=[field("approved", "boolean")]),
    user_task("Ship", name="Ship", lane="clerk"),
)
# When the cases had been started that every test here finds.
FILLED = []
YES = {"approved": True}


@pytest.fixture(scope="module")
def stack(emulator, issuer):
    with running_stack(emulator, issuer, ORDER, catalog_cache_seconds=3600) as stack:
        for _ in range(100):
            stack.engine.start("Order", {"item": "nails"})
        FILLED[:] = [datetime.now(UTC).isoformat()]
        yield stack


@pytest.fixture(scope="module")
def anna(stack):
    anna = stack.user("anna", "clerk", handler=stack.new_handler())
    anna.do("query-userTasks", limit=1)
    return anna


def names_next(result):
    return [task["name"] for task in result["next"]]


def test_listing_searching_and_describing_wait_for_nothing(anna):
    with round_trips() as waves:
        assert anna.tools()
        assert anna.http("GET", "/openai/tools").json()
        assert anna.do("search-processes", text="order")["processes"]
        anna.do("describe-process", processModelId="Order")
        anna.do("whoami")
    assert waves == []


@pytest.mark.parametrize("limit", [20, 90])
def test_an_inbox_page_takes_two_however_long_it_is(anna, limit):
    with round_trips() as waves:
        assert "nextCursor" in anna.do("query-userTasks", limit=limit)
    assert list(map(set, waves)) == [
        {"GET /flow_node_instances", "GET /process_definitions"},
        {"GET /process_instances/query", "GET /flow_node_instances", "DynamoDB"},
    ]


def test_a_start_with_what_comes_next_takes_three(anna):
    with round_trips() as waves:
        assert names_next(anna.do("Order")) == ["Check"]
    assert len(waves) == 3


def test_a_start_with_its_own_correlation_id_takes_one_more_for_its_lock(anna):
    with round_trips() as waves:
        assert names_next(anna.do("Order", correlationId="order-4711")) == ["Check"]
    assert len(waves) == 4


def test_a_finish_with_what_comes_next_takes_five(stack, anna):
    task_id = open_task(stack, "Order")
    with round_trips() as waves:
        assert names_next(anna.do("finish-usertask-check", taskId=task_id, values=YES)) == ["Ship"]
    assert len(waves) == 5


def test_a_full_batch_takes_no_more_than_one_finish_and_shares_its_reads(stack, anna):
    tasks = [{"taskId": open_task(stack, "Order"), "values": YES} for _ in range(BATCH_LENGTH)]
    with round_trips() as waves:
        results = anna.do("finish-usertasks", tasks=tasks)["results"]
    assert list(map(names_next, results)) == [["Ship"]] * BATCH_LENGTH
    assert len(waves) == 5
    assert sum(call.startswith("GET ") for wave in waves for call in wave) == 6
    assert sum(wave.count("DynamoDB") for wave in waves) <= 7


def test_items_that_the_engine_answers_one_after_the_other_still_share_their_reads(stack, anna, monkeypatch):
    tasks = [{"taskId": open_task(stack, "Order"), "values": YES} for _ in range(5)]
    finish, pauses = Engine.finish, iter(range(5))

    async def answered_late(*arguments):
        await finish(*arguments)
        await asyncio.sleep(0.05 * next(pauses))

    monkeypatch.setattr(Engine, "finish", answered_late)
    monkeypatch.setattr(executor, "SIBLING_SECONDS", 10)
    stack.engine.requests.clear()
    anna.do("finish-usertasks", tasks=tasks)
    assert sum("parentProcessInstanceId" in str(each) for each in stack.engine.requests) == 1


def test_a_page_of_instances_takes_three_however_long_it_is(anna):
    with round_trips() as waves:
        assert len(anna.do("query-process-instances", startedBefore=FILLED[0])["processInstances"]) > 10
    assert len([wave for wave in waves if wave != ["Secrets Manager"]]) == 3


def test_finding_an_open_case_takes_two(make_stack):
    stack = make_stack(ORDER, catalog_cache_seconds=3600)
    anna, case = stack.user("anna", "clerk"), stack.engine.start("Order", {"number": "RE-4711"})
    anna.do("query-userTasks")
    with round_trips() as waves:
        (row,) = anna.do("query-process-instances", text="4711")["processInstances"]
    assert (row["processInstanceId"], names_next(row), len(waves)) == (case, ["Check"], 2)


def test_a_briefing_with_cases_of_ones_own_takes_three(make_stack):
    emil = make_stack(LEAVE, catalog_cache_seconds=3600).user("emil", "employee")
    cases = {emil.do("Leave", payload={"days": days})["processInstanceId"] for days in (1, 2)}
    with round_trips() as waves:
        told = emil.do("get-briefing")
    assert ({row["processInstanceId"] for row in told["myCases"]}, len(waves)) == (cases, 3)


def test_a_long_history_of_ones_own_is_read_in_larger_pages(make_stack):
    emil = make_stack(LEAVE, catalog_cache_seconds=3600).user("emil", "employee")
    for days in range(101):
        emil.do("Leave", payload={"days": days})
    with round_trips() as waves:
        failed = emil.do("query-process-instances", startedByMe=True, state="error")
    assert (failed["processInstances"], len(waves)) == ([], 4)


def test_a_briefings_tasks_do_not_wait_for_its_cases(make_stack, monkeypatch):
    stack = make_stack(ORDER, catalog_cache_seconds=3600)
    anna = stack.user("anna", "clerk")
    case = anna.do("Order")["processInstanceId"]
    other = stack.engine.start("Order")
    read, asked_for_own, asked_for_other = Transport.read_sized, asyncio.Event(), asyncio.Event()

    async def own_case_is_slow(self, path, max_bytes):
        asks_for_cases = "query?processInstanceId=" in path
        if "state=suspended" in path:
            await asked_for_own.wait()
        elif asks_for_cases and other in path:
            asked_for_other.set()
        elif asks_for_cases and case in path:
            asked_for_own.set()
            await asyncio.wait_for(asked_for_other.wait(), 5)
        return await read(self, path, max_bytes)

    monkeypatch.setattr(Transport, "read_sized", own_case_is_slow)
    assert anna.do("get-briefing")["total"] == 2


@pytest.mark.usefixtures("anna")
def test_a_cold_instance_fetches_the_keys_beside_the_catalogue(stack):
    with round_trips() as waves:
        assert stack.user("anna", "clerk", handler=stack.new_handler()).tools()
    assert list(map(set, waves)) == [{"DynamoDB", "GET /.well-known/jwks.json"}, {"DynamoDB"}]


@pytest.mark.parametrize("era", ["modern", "legacy"])
def test_a_cold_call_fetches_the_engines_secret_beside_the_catalogue(stack, era):
    with round_trips() as waves:
        stack.user("anna", "clerk", handler=stack.new_handler(), era=era).do("query-userTasks")
    assert set(waves[1]) == {"DynamoDB", "Secrets Manager"} and "GET /flow_node_instances" in waves[2]


def test_a_cold_call_with_a_bad_token_fetches_no_secret(stack):
    expired = stack.assistant(stack.token("anna", "clerk", exp=1), handler=stack.new_handler())
    with round_trips() as waves:
        assert expired.http("POST", "/mcp", json={"method": "tools/call"}).status_code == 401
    assert not any("Secrets Manager" in wave for wave in waves)


def test_a_look_at_the_catalogue_that_is_due_costs_one(make_stack, monkeypatch):
    anna = make_stack(ORDER, catalog_cache_seconds=10).user("anna", "clerk")
    anna.tools()
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 11)
    with round_trips() as waves:
        anna.do("search-processes")
    assert waves[0] == ["DynamoDB", "DynamoDB"]
    # She is new, so the list of users has changed once.
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 11)
    with round_trips() as waves:
        anna.do("search-processes")
    assert waves == [["DynamoDB", "DynamoDB"]]


@pytest.fixture
def watched(make_stack):
    """A stack, and the ASGI scope of each request that its engine gets."""
    scopes = []

    def watching(app):
        async def watcher(scope, receive, send):
            scopes.append(scope)
            await app(scope, receive, send)

        return watcher

    stack = make_stack(ORDER, wrap_engine=watching)
    scopes.clear()
    return stack, scopes


def test_calls_in_a_row_share_their_connections_to_the_engine(watched):
    stack, scopes = watched
    anna = stack.user("anna", "clerk")
    for _ in range(5):
        anna.do("query-userTasks")
    assert len({scope["client"] for scope in scopes}) <= 2


def test_a_batch_leaves_few_connections_open(watched):
    stack, scopes = watched
    tasks = [{"taskId": open_task(stack, "Order"), "values": YES} for _ in range(BATCH_LENGTH)]
    with round_trips():
        stack.user("anna", "clerk").do("finish-usertasks", tasks=tasks)
    last_on_each = {scope["client"]: dict(scope["headers"])[b"connection"] for scope in scopes}
    assert sum(scope["method"] == "PUT" for scope in scopes) == BATCH_LENGTH
    assert 0 < list(last_on_each.values()).count(b"keep-alive") <= 10
