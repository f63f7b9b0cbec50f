"""What is listed, from a few processes to a thousand."""

import pytest
from jsonschema import Draft202012Validator

from processcube_mcp.forms import host_rules
from processcube_mcp_local.testing.stack import running_stack
from tests.support.diagrams import SHARED, diagram, field, needs_shared, start_event, user_task
from tests.support.office import BUILT_IN_NAMES, names, one_task, size


def processes(count):
    return [one_task(f"P{n}", field("x"), name=f"Task {n}") for n in range(count)]


@pytest.fixture(scope="module")
def thousand(emulator, issuer):
    wanted = diagram(
        "Reisekosten", user_task("T"), name="Reisekosten prüfen", documentation="Belege einreichen."
    )
    near = diagram("Reiseplan", user_task("T"), documentation="Vor den Reisekosten.")
    with running_stack(emulator, issuer, *processes(1_000), near, wanted) as stack:
        yield stack


def test_the_default_list_stays_small(thousand):
    tools = thousand.user("o", "operator").tools()
    assert {tool["name"] for tool in tools} == BUILT_IN_NAMES
    assert size(tools) < 40_000


@pytest.mark.parametrize(
    "text", ["reisekosten pruefen", "REISEKOSTEN PRÜFEN", "prufen", "Beleg", "reisekosten"]
)
def test_search_is_ranked_and_blind_to_case_and_umlaut_spelling(thousand, text):
    assert (
        thousand.user("u").do("search-processes", text=text)["processes"][0]["processModelId"]
        == "Reisekosten"
    )


def test_a_search_without_words_does_not_find_a_nameless_process(make_stack):
    stack = make_stack(diagram("Nameless", user_task("T"), name=" "))
    assert not stack.user("u").do("search-processes", text="?")["processes"]


def test_any_process_is_found_described_and_started_without_asking_the_engine_first(thousand):
    user = thousand.user("u")
    thousand.engine.requests.clear()
    found = user.do("search-processes", text="P737")["processes"][0]
    described = user.do("describe-process", processModelId=found["processModelId"])
    assert described["userTasks"][0]["tool"] == "finish-usertask-task-737"
    assert not thousand.engine.requests
    assert user.do("P737")["next"][0]["name"] == "Task 737"


def test_auto_lists_all_while_the_callers_list_fits_forty(make_stack):
    built_in = len(make_stack().user("u").tools())
    starts = (diagram(f"P{number}") for number in range(40 - built_in))
    stack = make_stack(*starts, one_task("Boss", lane="manager"))
    assert len(stack.user("u").tools()) == built_in
    stack.rest.post("/process_models/Boss/disable")
    stack.refresh()
    assert len(stack.user("u").tools()) == 40
    assert set(names(stack.user("o", "operator"))) == BUILT_IN_NAMES


def test_all_lists_everything_and_compact_only_what_is_pinned(make_stack):
    assert len(set(names(make_stack(*processes(30), listing="all").user("u"))) - BUILT_IN_NAMES) == 60
    user = make_stack(*processes(3), listing="compact", pinned="P1, finish-usertask-task-2").user("u")
    assert [name for name in names(user) if name not in BUILT_IN_NAMES] == [
        "P1",
        "finish-usertask-task-1",
        "finish-usertask-task-2",
    ]


@needs_shared
def test_every_tool_keeps_the_host_rules(make_stack):
    choices = {"entries": [{"key": f"k{n}", "value": "v" * 50} for n in range(2_000)]}
    huge = one_task(
        "Huge", field("c", "select", custom=choices), *(field(f"f {n}", label="l" * 300) for n in range(500))
    )
    starts = [start_event(f"StartEvent_{n}", name="n" * 200) for n in range(40)]
    stack = make_stack(
        huge,
        diagram("Wordy", user_task("T"), documentation="d" * 9_000, starts=starts),
        listing="all",
        auth_disabled=True,
    )
    for path in (SHARED / "processcube").rglob("*.bpmn"):
        if path.name != "Elements.bpmn":
            stack.engine.deploy(path.read_bytes(), rename_definition=True)
    stack.refresh()
    tools = stack.assistant().tools()
    assert len(tools) > 70
    for tool in tools:
        Draft202012Validator.check_schema(tool["inputSchema"])
        assert host_rules.faults(tool["inputSchema"]) == [], tool["name"]
        assert len(tool["name"]) <= 46 and tool["title"] and 0 < len(tool["description"]) < 2_000
        assert tool["annotations"]["readOnlyHint"] or "destructiveHint" in tool["annotations"]
