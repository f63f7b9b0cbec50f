"""A search finds a case by all that its row or its tasks show, however its candidates are chosen."""

import asyncio
import re
from urllib.parse import unquote

import pytest

from processcube_mcp.access import search, text_search
from processcube_mcp.deadline import Deadline
from processcube_mcp.refresh import job
from processcube_mcp.tools.builtin import instances
from processcube_mcp_local.engine import Quirks
from tests.support.diagrams import call_activity, diagram, field, script, user_task

HIDE = script("Hide", "return {};", lane="hr")
CHECK = user_task("Check", lane="clerk")


def found(user, text, **filters):
    facts = user.do("query-process-instances", text=text, **filters)
    assert not text or facts["total"] == len(facts["processInstances"])
    return [row["processInstanceId"] for row in facts["processInstances"]]


def finish(stack, case):
    stack.engine.finish(stack.engine.tasks(processInstanceId=case)[0]["flowNodeInstanceId"], {})


def redeploy(stack, xml):
    stack.engine.deploy(xml)
    stack.refresh()


def test_an_own_case_is_found_by_its_id(make_stack):
    anna = make_stack(diagram("P", user_task("T"))).user("anna")
    ids = [anna.do("P", payload={"n": n})["processInstanceId"] for n in range(2)]
    assert found(anna, ids[0], startedByMe=True) == ids[:1]


def test_a_case_is_found_by_a_starter_who_has_used_only_the_portal(make_stack):
    stack = make_stack(diagram("P", CHECK, start_lane="staff"), policy='[users]\nbernd = "e-17"')
    case = stack.engine.start("P", {"n": 1}, owner_id="e-17")
    assert found(stack.user("c", "clerk"), "Bernd") == [case]


@pytest.mark.parametrize(
    ("subject", "text"),
    [("Ticket-{n}", "Ticket-42"), ("RE{n}", "RE42"), ("{n}{kind}", "42ab"), ("{kind}X", "abx")],
)
def test_a_word_may_span_a_subjects_own_text_and_its_values(make_stack, subject, text):
    stack = make_stack(diagram("P", HIDE, CHECK, start_lane="post", properties={"mcpSubject": subject}))
    case = stack.engine.start("P", {"n": 42, "kind": "ab"})
    assert found(stack.user("c", "clerk"), text) == [case]


def test_a_label_in_a_subject_is_found_among_very_many_processes(make_stack, monkeypatch):
    monkeypatch.setattr(text_search, "MAX_LABELLED", 0)
    review = user_task("Review", lane="hr", fields=[field("kind", "enum", values={"K2": "Travel"})])
    stack = make_stack(diagram("P", review, start_lane="post", properties={"mcpSubject": "{kind}"}))
    case = stack.engine.start("P", {"kind": "K2"})
    assert found(stack.user("o", "operator"), "travel") == [case]


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_case_is_found_by_a_label_of_the_version_that_it_runs(make_stack, has_ended):
    def version(label):
        return diagram("P", user_task("T", fields=[field("kind", "enum", values={"K2": label})]))

    stack = make_stack(version("Travel"))
    case = stack.engine.start("P", {"kind": "K2"})
    if has_ended:
        finish(stack, case)
    redeploy(stack, version("Trips"))
    stack.engine.start("P", {"kind": "K2"})
    assert found(stack.user("u"), "travel") == [case]


@pytest.mark.parametrize("has_ended", [False, True])
@pytest.mark.parametrize(("new", "subject"), [({}, None), ({"mcpSubject": "{by}"}, "Kaya")])
def test_the_newest_diagram_s_subject_names_and_finds_older_cases_too(make_stack, new, subject, has_ended):
    stack = make_stack(diagram("P", HIDE, CHECK, start_lane="post", properties={"mcpSubject": "{to}"}))
    case = stack.engine.start("P", {"to": "Meier", "by": "Kaya"})
    if has_ended:
        finish(stack, case)
    redeploy(stack, diagram("P", HIDE, CHECK, start_lane="post", properties=new))
    operator = stack.user("o", "operator")
    assert operator.do("get-process-instance", processInstanceId=case).get("subject") == subject
    assert (found(operator, "Meier"), found(operator, "Kaya")) == ([], [case] if subject else [])


def test_a_case_is_found_by_a_task_without_a_lane_that_the_diagram_no_longer_has(make_stack):
    stack = make_stack(diagram("P", user_task("Old")))
    finish(stack, case := stack.engine.start("P", {"to": "Meier"}))
    redeploy(stack, diagram("P", user_task("New")))
    assert found(stack.user("u"), "Meier") == [case]


@pytest.mark.parametrize("quirks", [Quirks(), Quirks(total_count="page")])
@pytest.mark.parametrize("old", ["Old", "Review"])
def test_a_case_is_found_that_ended_before_its_process_had_lanes(make_stack, old, quirks):
    stack = make_stack(diagram("P", user_task(old)), diagram("Q", CHECK, start_lane="post"), quirks=quirks)
    finish(stack, case := stack.engine.start("P", {"to": "Meier"}))
    stack.engine.deploy(diagram("P", CHECK, user_task("Review", lane="hr"), start_lane="post"))
    for process in "PPQQ":
        finish(stack, stack.engine.start(process, {}))
    stack.refresh()
    assert found(stack.user("c", "clerk"), "Meier") == [case]


def test_other_lanes_ended_tasks_are_not_read_where_all_are_in_todays_lanes(make_stack):
    steps = user_task("Review", lane="hr"), CHECK
    stack = make_stack(diagram("P", *steps, start_lane="post"))
    for _ in range(2):
        finish(stack, stack.engine.start("P", {}))
    redeploy(stack, diagram("P", *steps, user_task("New", lane="hr"), start_lane="post"))
    stack.engine.requests.clear()
    assert found(stack.user("c", "clerk"), "Meier") == []
    ended = [each for each in map(str, stack.engine.requests) if "canceled" in each]
    assert ended and all("flowNodeId" in each or "flowNodeLane" in each for each in ended)


@pytest.mark.parametrize("was_known", [False, True])
def test_a_case_is_found_by_a_label_that_another_task_of_its_version_had(make_stack, was_known):
    def version(label):
        review = user_task("Review", lane="hr", fields=[field("kind", "enum", values={"K2": label})])
        return diagram("P", CHECK, review, start_lane="post")

    stack = make_stack(version("Travel" if was_known else "Other"))
    stack.engine.deploy(version("Travel"))
    case = stack.engine.start("P", {"kind": "K2"})
    for _ in range(1 + was_known):
        finish(stack, case)
    for label in ("Trips", "Journeys"):
        redeploy(stack, version(label))
    assert found(stack.user("c", "clerk"), "travel") == [case]


def orders(make_stack):
    """The store has a lane only in the called process."""
    steps = user_task("Sell", lane="sales"), HIDE, call_activity("Pack", "Packing", lane="sales")
    order = diagram("Order", *steps, start_lane="post", properties={"mcpSubject": "Auftrag {to}"})
    stack = make_stack(order, diagram("Packing", user_task("Box", lane="store"), start_lane="store"))
    for to in ("Schulz", "Meier"):
        finish(stack, stack.engine.start("Order", {"to": to, "parcel": f"{to}7", "why": "burnout"}))
    return stack, stack.engine.tasks(flowNodeId="Box")[-1]["processInstanceId"]


@pytest.mark.parametrize("filters", [{}, {"processModelId": "Packing"}])
def test_a_called_process_is_found_by_its_cases_subject(make_stack, filters):
    stack, packing = orders(make_stack)
    store = stack.user("s", "store")
    assert store.do("query-process-instances")["processInstances"][0]["subject"] == "Auftrag Meier"
    assert found(store, "Meier", **filters) == found(store, "Auftrag Meier", **filters) == [packing]
    assert found(store, "burnout", **filters) == found(store, "Meier7", **filters) == []


def test_a_called_process_is_found_by_the_subject_of_a_case_beyond_those_that_are_read(
    make_stack, monkeypatch
):
    monkeypatch.setattr(text_search, "SUBJECTS_PER_PAGE", 2)
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0)
    stack, packing = orders(make_stack)
    for _ in range(4):
        stack.engine.start("Order", {"to": "Kaya"})
    facts = stack.user("s", "store").do("query-process-instances", text="Meier")
    assert [row["processInstanceId"] for row in facts["processInstances"]] == [packing]
    assert facts["olderCasesLeftOut"]


def test_a_called_process_is_found_by_its_name_and_its_callers_task(make_stack):
    stack, packing = orders(make_stack)
    for text in ("Meier7", "Packing Meier"):
        assert found(stack.user("s", "sales"), text, processModelId="Packing") == [packing]


@pytest.mark.parametrize("filters", [{}, {"processModelId": "P"}])
def test_a_case_is_found_by_a_label_that_only_a_called_process_has(make_stack, filters):
    review = user_task("Review", lane="hr", fields=[field("kind", "enum", values={"K2": "Travel"})])
    calling = diagram("P", call_activity("Call", "Sub", lane="post"), CHECK, start_lane="post")
    stack = make_stack(calling, diagram("Sub", review, start_lane="hr"))
    case = stack.engine.start("P", {})
    stack.engine.finish(stack.engine.tasks()[0]["flowNodeInstanceId"], {"kind": "K2"})
    clerk = stack.user("c", "clerk")
    assert "Travel" in clerk.do("get-process-instance", processInstanceId=case)["subject"]
    assert found(clerk, "travel", **filters) == [case]


def test_a_case_is_found_whose_earlier_version_ends_during_the_refresh(make_stack, monkeypatch):
    stack = make_stack(diagram("P", user_task("Old")))
    case, still_running = stack.engine.start("P", {"to": "Meier"}), job.still_running

    async def after_its_end(*arguments):
        await asyncio.sleep(0.3)
        await asyncio.to_thread(finish, stack, case)
        return await still_running(*arguments)

    monkeypatch.setattr(job, "still_running", after_its_end)
    redeploy(stack, diagram("P", CHECK, start_lane="post"))
    assert found(stack.user("c", "clerk"), "Meier") == [case]


@pytest.fixture
def long_history(make_stack, monkeypatch):
    """Starts cases with these payloads, oldest first. Only the engine can search them."""
    monkeypatch.setattr(text_search, "SUBJECTS_PER_PAGE", 2)
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0)
    steps = HIDE, call_activity("Pack", "Packing", lane="hr")
    order = diagram("Order", *steps, start_lane="post", properties={"mcpSubject": "{number}"})
    packing = diagram(
        "Packing", script("Weigh", "return {kg: 2};", lane="store"), user_task("Box", lane="store")
    )
    stack = make_stack(order, packing)

    def start(*payloads):
        for payload in (*payloads, *[{"number": "x"}] * 3):
            stack.engine.start("Order", payload)
        stack.engine.requests.clear()
        return stack

    return start


def sought(stack):
    """What the engine was asked to find in payloads."""
    return re.findall(r'"searchString":"(\w+)"', unquote(str(list(map(str, stack.engine.requests)))))


@pytest.mark.parametrize("lane", ["hr", "store"])
def test_digits_are_sought_whole_since_any_three_are_in_every_other_file(long_history, lane):
    stack = long_history({"number": "RE-4298"}, {"number": "4.298,00"}, {"number": "4.298,00", "n": 4298})
    user = stack.user("u", lane)

    def subjects(text):
        facts = user.do("query-process-instances", text=text)
        assert facts["olderCasesLeftOut"]
        return [row["subject"] for row in facts["processInstances"]]

    assert subjects("4298") == ["4.298,00", "4.298,00", "RE-4298"]
    assert subjects("4.298,00") == ["4.298,00"] * 2
    assert {*sought(stack)} == {"4298"}


@pytest.mark.parametrize("lane", ["hr", "store"])
def test_the_engine_searches_once_for_what_no_case_has(long_history, lane):
    stack = long_history()
    assert stack.user("u", lane).do("query-process-instances", text="RE-9876")["processInstances"] == []
    assert sought(stack) == ["9876"]


def test_a_sum_covers_its_rows_although_they_took_all_the_engines_time(long_history, monkeypatch):
    stack, sum_cases = long_history({"number": "RE-4298"}), instances.sum_cases

    def late(engine, wanted, text, key):
        text.tokens_until = Deadline.after(0)
        return sum_cases(engine, wanted, text, key)

    monkeypatch.setattr(instances, "sum_cases", late)
    facts = stack.user("u", "hr").do("query-process-instances", text="RE-4298", sum="kg")
    assert len(facts["processInstances"]) == facts["partial"]["total"] == 1


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_called_process_belongs_to_its_case_although_the_diagram_calls_it_no_more(make_stack, has_ended):
    def order(*steps):
        return diagram("Order", *steps, start_lane="post", properties={"mcpSubject": "{to}"})

    old = order(script("Hide", "return {parcel: 'K77'};"), call_activity("Pack", "Packing", lane="sales"))
    stack = make_stack(old, diagram("Packing", user_task("Box", lane="store"), start_lane="store"))
    case = stack.engine.start("Order", {"to": "Meier"})
    packing = stack.engine.tasks()[0]["processInstanceId"]
    if has_ended:
        finish(stack, packing)
    for task in ("Sell", "Call"):
        redeploy(stack, order(user_task(task, lane="sales")))

    both = stack.user("b", "store", "sales")
    assert found(stack.user("s", "store"), "Meier") == [packing]
    assert found(both, "K77", processModelId="Order") == [case]
    assert both.do("query-userTasks", processModelId="Order")["total"] == (not has_ended)


def test_a_process_filter_has_the_tasks_of_a_process_that_an_expression_calls(make_stack):
    order = diagram("Order", call_activity("Pack", "${token.current.how}", lane="store"), start_lane="store")
    stack = make_stack(order, diagram("Packing", user_task("Box", lane="store"), start_lane="store"))
    case = stack.engine.start("Order", {"how": "Packing", "parcel": "K77"})
    stack.engine.start("Packing", {"parcel": "K77"})

    store = stack.user("s", "store")
    assert store.do("query-userTasks", processModelId="Order")["total"] == 1
    assert found(store, "K77", processModelId="Order") == [case]


def test_ended_cases_stay_listed_for_a_lane_that_the_diagram_has_no_more(make_stack):
    stack = make_stack(diagram("P", CHECK, start_lane="post"))
    finish(stack, case := stack.engine.start("P", {}))
    for task in ("Review", "Sign"):
        redeploy(stack, diagram("P", user_task(task, lane="hr"), start_lane="post"))
    stack.engine.start("P", {})
    assert found(stack.user("c", "clerk"), "") == [case]
