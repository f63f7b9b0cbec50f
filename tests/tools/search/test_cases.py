"""Finding a case, learning why it failed, and retrying it."""

from copy import deepcopy
from datetime import UTC, datetime, time, timedelta
from functools import partial
from unittest import mock
from zoneinfo import ZoneInfo

import pytest

from processcube_mcp.engine.client import Engine
from processcube_mcp_local.engine import Quirks
from tests.support.diagrams import (
    boundary,
    call_activity,
    diagram,
    external_task,
    field,
    for_each,
    parallel,
    receive_task,
    script,
    sub_process,
    user_task,
)
from tests.support.office import at_once, open_task
from tests.tools.search.conftest import PACKING, numbers

BOOKING = diagram(
    "Booking",
    user_task("Enter", lane="it", fields=[field("pin", "password"), field("to", "object")]),
    external_task("Post", topic="ledger", lane="it"),
    user_task("After", lane="it"),
)


def cases(user, **filters):
    return user.do("query-process-instances", **filters)["processInstances"]


@pytest.mark.parametrize(
    "quirks", [None, *(Quirks(search=each) for each in ("ignored", "refused", "finds_nothing"))]
)
def test_a_case_is_found_by_its_data_also_once_it_has_ended(own_office, quirks):
    stack = own_office(quirks=quirks)
    stack.engine.finish(stack.engine.tasks(flowNodeId="Check")[0]["flowNodeInstanceId"], {"ok": True})
    clerk = stack.user("clerk", "accounting")
    [paid] = cases(clerk, text="Rechnung RE-2026-0039")
    assert (paid["state"], paid["endEvent"]) == ("finished", "Paid")
    expected = {
        "574,95": [39],
        "4711": [41],
        "mueller": [42],
        "1234,50": [42],
        "office supplies": [39],
        "DHL": [],
    }
    assert {text: numbers(cases(clerk, text=text)) for text in expected} == expected


def test_a_case_is_found_by_what_only_its_open_task_holds(make_stack):
    stack = make_stack(diagram("P", script("S", "return {parcel: 'A-4711'};"), user_task("T")))
    wanted = stack.engine.start("P", {"other": 1})
    [row] = cases(stack.user("u"), text="a-4711")
    assert (row["processInstanceId"], row["subject"]) == (wanted, "A-4711") and row["waitingSince"]


def test_one_word_may_be_in_the_open_task_and_another_in_the_name_or_subject(make_stack):
    steps = script("S", "return {parcel: 'A-4711'};"), user_task("T")
    stack = make_stack(diagram("P", *steps, name="Versand", properties={"mcpSubject": "{to}"}))
    stack.engine.start("P", {"to": "Meier"})
    assert [len(cases(stack.user("u"), text=text)) for text in ("Versand 4711", "Meier 4711")] == [1, 1]


def test_a_withdrawn_case_is_found_by_those_whose_task_it_was(make_stack):
    stack = make_stack(
        diagram("P", user_task("T", lane="accounting"), user_task("U", lane="hr"), start_lane="employee")
    )
    starter = stack.user("anna", "employee")
    case = starter.do("P", payload={"number": "RE-39"})["processInstanceId"]
    starter.do("terminate-process-instance", processInstanceId=case)
    [row] = cases(stack.user("clerk", "accounting"), text="RE-39")
    assert (row["state"], row["subject"]) == ("terminated", "RE-39")
    assert cases(stack.user("other", "hr"), text="RE-39") == []


def test_a_search_tells_nothing_of_data_that_the_caller_may_not_see(office):
    operator = office.user("o", "operator")
    hidden, absent = (operator.do("query-process-instances", text=t, limit=1) for t in ("99000", "98000"))
    assert hidden == absent and hidden["total"] == 0
    # A declared subject is for all who follow the case.
    assert numbers(cases(operator, text="RE-2026-0039")) == [39]


def test_words_typed_into_a_form_find_nothing_through_data_that_is_hidden(make_stack):
    enter = user_task("Enter", lane="accounting", fields=[field("number"), field("remark")])
    review = script("S", "return {number: token.current.number, verdict: 'dismissal'};", lane="hr")
    stack = make_stack(diagram("P", enter, review, start_lane="inbox"))
    clerk, values = stack.user("clerk", "accounting"), {"number": "RE-39", "remark": "promotion dismissal"}
    clerk.do("finish-usertask", taskId=open_task(stack, payload={"by": "post"}), values=values)
    assert cases(clerk, text="dismissal") == cases(clerk, text="promotion") != []
    assert len(cases(clerk, text="RE-39")) == 1


def test_changed_since_finds_old_cases_that_have_moved(make_stack):
    stack, long_ago = (
        make_stack(diagram("P", user_task("A"), user_task("B"))),
        datetime.now(UTC) - timedelta(days=9),
    )
    _, moved = (open_task(stack, at=long_ago) for _ in range(2))
    stack.engine.finish(moved, {})
    [row] = cases(stack.user("u"), changedSince=(datetime.now(UTC) - timedelta(days=1)).isoformat())
    assert row["next"][0]["name"] == "B"


def at_the_worker(stack):
    stack.engine.hold_external_tasks()
    stack.engine.finish(open_task(stack, "Booking"), {"pin": "hunter22", "to": {"iban": "DE1", "bic": "X"}})
    return stack.engine.steps(flowNodeId="Post", state="suspended")[-1]


def failed(stack):
    step = at_the_worker(stack)
    stack.engine.fail(
        step["flowNodeInstanceId"], "E42", "Login with hunter22 refused\n  at post (ledger.js:1)"
    )
    return step["processInstanceId"]


def test_a_waiting_external_task_shows_its_topic_and_whether_a_worker_has_it(make_stack):
    stack = make_stack(BOOKING)
    step, user = at_the_worker(stack), stack.user("u", "it")
    assert cases(user)[0]["waitingFor"][0].items() >= {"topic": "ledger", "workerHasIt": False}.items()
    stack.engine.lock(step["flowNodeInstanceId"], "worker-1")
    assert cases(user)[0]["waitingFor"][0]["workerHasIt"]


@pytest.mark.parametrize("quirks", [None, Quirks(errors_as_text=True)])
def test_only_an_operator_learns_the_cause_and_never_a_password_or_a_stack(make_stack, quirks):
    stack = make_stack(BOOKING, quirks=quirks)
    failed(stack)
    cause = cases(stack.user("o", "operator"), state="error")[0]["failedStep"]["cause"]
    assert (cause["code"], cause["message"]) == ("E42", "Login with ******** refused") and "data" in cause[
        "note"
    ]
    assert "E42" not in str(cases(stack.user("u", "it"), state="error"))


def test_several_cases_are_retried_in_one_call_and_each_once(make_stack):
    stack = make_stack(BOOKING)
    operator, ids = stack.user("o", "operator"), [failed(stack), failed(stack)]
    for outcomes in (["done", "done", "refused"], ["duplicate", "duplicate", "refused"]):
        results = operator.do("retry-process-instances", processInstanceIds=[*ids, "none"])["results"]
        assert [each["outcome"] for each in results] == outcomes
    assert len(stack.engine.steps(flowNodeId="Post", state="suspended")) == 2


def test_several_cases_are_retried_again_on_purpose_with_a_request_id(make_stack):
    stack = make_stack(BOOKING)
    operator, ids = stack.user("o", "operator"), [failed(stack), failed(stack)]
    operator.do("retry-process-instances", processInstanceIds=ids)
    for step in stack.engine.steps(flowNodeId="Post", state="suspended"):
        stack.engine.fail(step["flowNodeInstanceId"], "E42", "Again")
    assert "a new requestId" in operator.call("retry-process-instances", processInstanceIds=ids).text
    for outcome in ("done", "duplicate"):
        results = operator.do("retry-process-instances", processInstanceIds=ids, requestId="again")["results"]
        assert [each["outcome"] for each in results] == [outcome] * 2


def failed_in_a_call(make_stack, **call):
    stack = make_stack(BOOKING, diagram("Outer", call_activity("Call", "Booking", **call)))
    stack.engine.hold_external_tasks()
    outer = stack.engine.start("Outer")
    stack.engine.finish(stack.engine.tasks()[0]["flowNodeInstanceId"], {})
    [step] = stack.engine.steps(flowNodeId="Post", state="suspended")
    stack.engine.fail(step["flowNodeInstanceId"], "E42", "Refused")
    return stack, outer, step["processInstanceId"]


def test_a_failure_in_a_called_process_is_one_row_with_its_cause(make_stack):
    stack, outer, inner = failed_in_a_call(make_stack)
    operator = stack.user("o", "operator")
    [row] = cases(operator, state="error")
    assert (row["processInstanceId"], row["failedStep"]["cause"]["code"]) == (outer, "E42")
    [row] = cases(operator, state="error", processModelId="Booking")
    assert (row["processInstanceId"], row.get("caught")) == (inner, None)


def test_a_failure_that_its_caller_has_caught_is_marked_and_not_retried(make_stack):
    stack, _, inner = failed_in_a_call(
        make_stack, boundaries=[boundary("Caught", user_task("Mend"), error="")]
    )
    [row] = cases(operator := stack.user("o", "operator"), state="error")
    assert (row["processInstanceId"], row["caught"]) == (inner, True)
    assert "has gone on" in operator.refused("retry-process-instance", processInstanceId=inner)


@pytest.mark.parametrize("later", ["terminated", "failed"])
def test_a_caught_failure_stays_caught_and_does_not_revive_its_case(make_stack, later):
    mend = boundary("Caught", user_task("Mend"), script("Late", "throw new Error('Late');"), error="")
    stack, outer, inner = failed_in_a_call(make_stack, boundaries=[mend])
    operator = stack.user("o", "operator")
    if later == "terminated":
        operator.do("terminate-process-instance", processInstanceId=outer)
    else:
        stack.engine.finish(stack.engine.tasks()[0]["flowNodeInstanceId"], {})
    steps = stack.engine.steps()

    listed = operator.call("query-process-instances", state="error", processModelId="Booking")
    assert listed.data["processInstances"][0]["caught"] and "on their own: 1." in listed.text
    assert "has gone on" in operator.refused("retry-process-instance", processInstanceId=inner)
    assert stack.engine.steps() == steps


def test_a_failure_right_after_a_caught_one_gets_the_data(make_stack):
    needs_ok = "if (!token.current.ok) throw new Error('No'); return {};"
    fallback = boundary("Caught", script("Fallback", needs_ok, name="Fallback"), error="")
    outer = diagram("P", call_activity("Call", "Inner", boundaries=[fallback]))
    stack = make_stack(diagram("Inner", script("Early", "throw new Error('Early');")), outer)
    operator, case = stack.user("o", "operator"), {"processInstanceId": stack.engine.start("P", {})}
    assert operator.do("get-process-instance", **case)["failedStep"]["name"] == "Fallback"
    assert operator.do("retry-process-instance", **case, data={"ok": True})["state"] == "finished"


def test_an_older_step_that_fails_after_a_caught_failure_is_the_one_that_failed(make_stack):
    call = call_activity("Call", "Inner", boundaries=[boundary("Caught", user_task("Mend"), error="")])
    both = diagram("P", parallel([external_task("Post", name="Post")], [call]))
    stack = make_stack(diagram("Inner", script("Early", "throw new Error('Early');")), both)
    stack.engine.hold_external_tasks()
    operator = stack.user("o", "operator")
    case = {"processInstanceId": stack.engine.start("P", {}, at=datetime.now(UTC) - timedelta(seconds=1))}
    stack.engine.fail(stack.engine.steps(flowNodeId="Post")[0]["flowNodeInstanceId"], "E42", "Refused")

    assert operator.do("get-process-instance", **case)["failedStep"]["name"] == "Post"
    assert cases(operator, processModelId="Inner")[0]["caught"]
    operator.do("retry-process-instance", **case, data={"ok": True})
    assert stack.engine.steps(flowNodeId="Post", state="suspended")[0]["startToken"] == {"ok": True}


@pytest.mark.parametrize(("limit", "is_retried"), [("PT1M", False), ("PT1H", True)])
def test_a_called_process_is_retried_only_if_it_was_terminated_with_its_case(make_stack, limit, is_retried):
    call = call_activity("Call", "Inner", boundaries=[boundary("Late", user_task("Chase"), timer=limit)])
    stack = make_stack(diagram("Inner", user_task("Work")), diagram("P", call))
    operator, case = (
        stack.user("o", "operator"),
        stack.engine.start("P", at=datetime.now(UTC) - timedelta(minutes=5)),
    )
    operator.do("terminate-process-instance", processInstanceId=case)
    [inner] = cases(operator, processModelId="Inner")
    reply = operator.call("retry-process-instance", processInstanceId=inner["processInstanceId"])
    assert (reply.is_error, "has gone on" in reply.text) == (not is_retried, not is_retried)


def test_data_is_refused_where_it_would_not_reach_the_step_that_failed(make_stack):
    hidden = diagram("Hidden", script("Fail", "throw new Error('No');"))
    stack = make_stack(
        hidden, diagram("P", call_activity("Call", "Hidden")), policy='hidden_processes=["H*"]'
    )
    operator, case = stack.user("o", "operator"), {"processInstanceId": stack.engine.start("P", {})}
    assert "data would not reach" in operator.refused("retry-process-instance", **case, data={"ok": True})
    assert not operator.do("retry-process-instance", **case)["duplicate"]


def test_a_called_process_that_has_ended_is_not_run_again_by_a_retry(make_stack):
    fails = diagram("Fails", script("Fail", "if (!token.current.ok) throw new Error('No'); return {};"))
    both = diagram("P", parallel([call_activity("A", "Fails")], [call_activity("B", "Books")]))
    stack = make_stack(fails, diagram("Books", script("Book")), both)
    case = {"processInstanceId": stack.engine.start("P", {})}
    retried = stack.user("o", "operator").do("retry-process-instance", **case, data={"ok": True})
    assert (retried["state"], len(stack.engine.steps(flowNodeId="Book"))) == ("finished", 1)


def test_of_a_caught_and_a_standing_failure_in_a_batch_the_standing_one_is_retried(make_stack):
    again = boundary("Caught", sub_process("Deeper", call_activity("Again", "Inner")), error="")
    outer = diagram("P", call_activity("Call", "Inner", boundaries=[again]))
    stack = make_stack(diagram("Inner", script("Fail", "throw new Error('No');")), outer)
    stack.engine.start("P", {})
    rows = cases(operator := stack.user("o", "operator"), state="error", processModelId="Inner")
    ids = [row["processInstanceId"] for row in rows]
    results = operator.do("retry-process-instances", processInstanceIds=ids)["results"]
    assert [each["outcome"] == "done" for each in results] == ["caught" not in row for row in rows]
    assert sum("caught" in row for row in rows) == 1


def test_a_case_is_retried_once_if_both_it_and_its_called_process_are_named(make_stack):
    stack, *ids = failed_in_a_call(make_stack)
    with mock.patch.object(Engine, "retry", autospec=True, side_effect=Engine.retry) as sent:
        results = stack.user("o", "operator").do("retry-process-instances", processInstanceIds=ids)["results"]
    [refusal] = [each["error"] for each in results if each["outcome"] != "done"]
    assert (sent.call_count, f"same case as '{ids[0]}'" in refusal) == (1, True)


def test_of_two_retries_of_a_case_and_of_its_called_process_at_once_one_is_sent(make_stack):
    stack, *ids = failed_in_a_call(make_stack)
    retry = partial(stack.user("o", "operator").call, "retry-process-instance")
    with mock.patch.object(Engine, "retry", autospec=True, side_effect=Engine.retry) as sent:
        at_once(*(partial(retry, processInstanceId=id) for id in ids))
    assert sent.call_count == 1


@pytest.mark.parametrize("request_id", [{}, {"requestId": "r"}])
def test_a_resent_batch_does_not_retry_a_case_through_another_of_its_instances(make_stack, request_id):
    both = parallel([call_activity("Call", "Inner")], [sub_process("Sub", call_activity("Again", "Inner"))])
    stack = make_stack(diagram("Inner", script("Fail", "throw new Error('No');")), diagram("Outer", both))
    stack.engine.start("Outer")
    operator, ids = stack.user("o", "operator"), [i["processInstanceId"] for i in stack.engine.instances()]
    with mock.patch.object(Engine, "retry", autospec=True, side_effect=Engine.retry) as sent:
        for named in (ids, ids, ids[::-1]):
            operator.do("retry-process-instances", processInstanceIds=named, **request_id)
    assert len(ids) > 2 and sent.call_count == 1


@pytest.mark.parametrize("earlier", ["retried", "caught"])
def test_a_call_that_fails_is_not_taken_for_an_earlier_failure(make_stack, earlier):
    later = (user_task("Mend"), call_activity("Missing", "NotDeployed", name="Missing"))
    first = script("Early", "if (!token.current.ok) throw new Error('Early'); return {};")
    steps = (first, *later)
    if earlier == "caught":
        steps = (call_activity("Call", "Inner", boundaries=[boundary("Caught", *later, error="")]),)
    stack = make_stack(diagram("Inner", first), diagram("P", *steps))
    operator, case = stack.user("o", "operator"), {"processInstanceId": stack.engine.start("P", {})}
    if earlier == "retried":
        operator.do("retry-process-instance", **case, data={"ok": True})
    stack.engine.finish(stack.engine.tasks()[0]["flowNodeInstanceId"], {})
    assert operator.do("get-process-instance", **case)["failedStep"]["name"] == "Missing"

    runs = len(stack.engine.steps(flowNodeId="Early"))
    retried = operator.do("retry-process-instance", **case, data={"ok": True, "again": True})
    assert (retried["failedStep"]["name"], len(stack.engine.steps(flowNodeId="Early"))) == ("Missing", runs)


def test_data_is_merged_into_the_failed_step_and_nothing_else_is_lost(make_stack):
    stack = make_stack(BOOKING)
    operator, instance = stack.user("o", "operator"), failed(stack)
    for duplicate in (False, True):
        result = operator.do(
            "retry-process-instance", processInstanceId=instance, data={"to": {"iban": "DE2"}}
        )
        assert result["duplicate"] is duplicate
    [step] = stack.engine.steps(flowNodeId="Post", state="suspended")
    assert step["startToken"] == {"pin": "hunter22", "to": {"iban": "DE2", "bic": "X"}}


def test_a_retry_moves_to_the_latest_version_only_when_asked(make_stack):
    def version(code):
        return diagram("P", script("S", code), user_task("T"))

    stack = make_stack(version("throw new Error('x');"))
    operator, instance = stack.user("o", "operator"), stack.engine.start("P")
    stack.engine.deploy(version("return {};"))
    assert operator.do("retry-process-instance", processInstanceId=instance)["state"] == "error"
    retried = operator.do("retry-process-instance", processInstanceId=instance, useLatestVersion=True)
    assert retried["next"][0]["name"] == "T"


def test_an_operators_briefing_counts_the_failures(make_stack):
    stack = make_stack(BOOKING)
    failed(stack)
    assert stack.user("o", "operator").do("get-briefing")["failedCases"] == 1
    assert "failedCases" not in stack.user("u", "it").do("get-briefing")


def test_a_case_keeps_its_subject_while_it_waits_for_a_message(make_stack):
    stack = make_stack(diagram("P", user_task("T"), receive_task("R", "part")))
    stack.engine.finish(open_task(stack, payload={"plate": "K-FP 103"}), {})
    assert cases(stack.user("u"))[0]["subject"] == "K-FP 103"


def test_a_start_that_names_what_comes_next_says_why_it_is_not_the_starters(make_stack):
    approve = user_task("T", lane="boss", fields=[field("ok", "boolean")])
    started = make_stack(diagram("P", approve, start_lane="staff")).user("u", "staff", "boss").do("P")
    assert "nextUnknown" not in started and "you started this case yourself" in started["message"]


def test_a_case_is_found_by_its_starter_its_id_and_its_subjects_own_words(make_stack):
    stack = make_stack(diagram("P", user_task("T", lane="boss"), properties={"mcpSubject": "Antrag {n}"}))
    ids = [stack.user(name).do("P", payload={"n": 77})["processInstanceId"] for name in ("anna", "bernd")]
    for text, expected in {
        "Anna": ids[:1],
        "bernd 77": ids[1:],
        ids[0]: ids[:1],
        "antrag": ids[::-1],
    }.items():
        assert [row["processInstanceId"] for row in cases(stack.user("b", "boss"), text=text)] == expected


@pytest.mark.parametrize("search_case", ["as_asked", "sensitive", "ascii"])
def test_words_are_found_in_any_case_whatever_the_engine_makes_of_it(make_stack, search_case):
    stack = make_stack(diagram("P", script("S")), quirks=Quirks(search_case=search_case))
    anna = stack.user("anna")
    anna.do("P", payload={"to": "McDonald Café", "ID": 4711})
    assert [len(cases(anna, text=text)) for text in ("mcdonald", "MCDONALD", "Café", "4711")] == [1] * 4


def test_a_value_is_summed_over_ended_cases_by_how_they_ended(own_office):
    stack = own_office()
    for task, ok in zip(stack.engine.tasks(flowNodeId="Check"), (True, False, True), strict=False):
        stack.engine.finish(task["flowNodeInstanceId"], {"ok": ok})
    clerk, asked = (
        stack.user("clerk", "accounting"),
        {"state": "finished", "since": "gestern", "sum": "amount"},
    )
    facts = clerk.do("query-process-instances", **asked, limit=1)
    assert (facts["total"], facts["sum"]) == (3, 695.25)
    assert facts["byEnd"] == [
        {"key": "Paid", "count": 2, "sum": 575.15},
        {"key": "Rejected", "count": 1, "sum": 120.1},
    ]
    assert "None of these cases" in stack.user("o", "operator").refused("query-process-instances", **asked)


def test_a_sum_over_cases_takes_the_corrected_value_and_all_of_a_long_list(make_stack):
    stack = make_stack(diagram("P", user_task("A"), user_task("B")))
    items = {"items": [{"price": 1, "text": "x" * 2_000}] * 300}
    stack.engine.finish(open_task(stack, payload={"items": [{"price": 5}]}), items)
    stack.engine.finish(stack.engine.tasks()[0]["flowNodeInstanceId"], {})
    assert stack.user("u").do("query-process-instances", sum="items.price")["sum"] == 300


def test_times_in_filters_are_read_in_the_time_zone_and_may_be_words(make_stack):
    stack, zone = make_stack(diagram("P", user_task("T")), time_zone="Asia/Tokyo"), ZoneInfo("Asia/Tokyo")
    midnight = datetime.combine(datetime.now(zone).date() - timedelta(days=1), time(), zone)
    for hours in (-1, 1):
        stack.engine.start("P", at=midnight + timedelta(hours=hours))
    user, day = stack.user("u"), midnight.date()
    counts = {"gestern": 1, "Yesterday": 1, str(day): 1, f"{day}T00:00Z": 0, "gestern 02:00": 0, "heute": 0}
    for name in ("since", "changedSince"):
        assert {text: len(cases(user, **{name: text})) for text in counts} == counts
    assert len(cases(user, startedBefore="gestern")) == 1
    assert len(cases(user, since="letztes Jahr")) == 2
    task_id = stack.engine.tasks()[0]["flowNodeInstanceId"]
    noted = user.do("add-note", taskId=task_id, followUpAt="morgen")
    assert datetime.fromisoformat(noted["followUpAt"]) == midnight + timedelta(days=3, seconds=-1)


def test_the_cases_that_ended_within_a_period_are_found(make_stack):
    stack, now = make_stack(diagram("P", user_task("T"))), datetime.now(UTC)
    for days in (0, 1, 2):
        task_id = open_task(stack, payload={"days": days}, at=now - timedelta(days=9))
        stack.engine.finish(task_id, {"days": days}, at=now - timedelta(days=days))
    stack.engine.start("P", {"days": 7}, at=now - timedelta(days=1))
    period = {"since": now - timedelta(hours=36), "endedBefore": now - timedelta(hours=12)}
    for ignored in ((), ("finishedBefore",)):
        stack.engine.quirks.ignored_filters = ignored
        asked = {name: time.isoformat() for name, time in period.items()}
        facts = stack.user("u").do("query-process-instances", **asked, sum="days")
        assert (facts["total"], facts["sum"]) == (1, 1)


def test_a_case_s_row_says_why_its_task_is_not_the_caller_s(make_stack):
    approve = user_task("Approve", lane="manager", fields=[field("ok", "boolean")])
    lead = make_stack(diagram("P", approve, start_lane="staff")).user("lead", "staff", "manager")
    lead.do("P")
    assert "you started this case yourself" in cases(lead)[0]["notForYou"]


TWO_PARCELS = diagram(
    "Delivery",
    call_activity("First", "Packing", lane="store"),
    call_activity("Second", "Packing", lane="store"),
    start_lane="sales",
)


def test_a_process_that_is_called_twice_adds_each_call_s_own_value(make_stack):
    stack = make_stack(TWO_PARCELS, PACKING)
    stack.engine.start("Delivery")
    for kilos in (2, 30):
        stack.engine.finish(stack.engine.tasks()[0]["flowNodeInstanceId"], {"kilos": kilos})
    facts = stack.user("s", "store").do("query-process-instances", processModelId="Packing", sum="kilos")
    assert (facts["total"], facts["sum"]) == (2, 32)


@pytest.mark.parametrize("is_open", [True, False])
@pytest.mark.parametrize(
    "each",
    [user_task("Line"), sub_process("Sub", user_task("Line")), call_activity("Call", "Item")],
    ids=["task", "sub-process", "call"],
)
def test_an_item_s_amount_is_not_taken_for_its_case_s(make_stack, each, is_open):
    split = script("Split", "return [{amount: 60}, {amount: 40}];")
    whole = diagram("P", user_task("Check"), split, for_each(deepcopy(each)))
    stack = make_stack(whole, diagram("Item", user_task("Line")))
    stack.engine.start("P", {"amount": 100})
    for _ in range(1 if is_open else 3):
        task = stack.engine.tasks()[0]
        stack.engine.finish(task["flowNodeInstanceId"], task["startToken"])
    user = stack.user("u")
    assert user.do("query-process-instances", sum="amount")["sum"] == 100
    if each.id == "Call":
        assert user.do("query-process-instances", sum="amount", processModelId="Item")["sum"] == 100


def test_the_results_of_a_multi_instance_step_do_not_multiply_a_case_s_amount(make_stack):
    copies = script("Copy", "return [token.current, token.current, token.current];")
    stack = make_stack(
        diagram("P", user_task("Check"), copies, for_each(user_task("Vote")), user_task("Pay"))
    )
    user = stack.user("u")
    user.do("P", payload={"amount": 100})
    while tasks := stack.engine.tasks():
        if tasks[0]["flowNodeId"] == "Pay":
            assert user.do("summarize-tasks", sum="amount")["oncePerCase"] == {"sum": 100}
        stack.engine.finish(tasks[0]["flowNodeInstanceId"], tasks[0]["startToken"])
        for asker in (user, stack.user("colleague")):
            assert asker.do("query-process-instances", sum="amount")["sum"] == 100


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((30, 40), {"sum": 0, "severalValues": 1}),
        ((35, 35), {"sum": 0, "severalValues": 1}),
        ((70, 70), {"sum": 70}),
    ],
)
def test_one_call_s_share_is_not_taken_for_its_case_s_amount(make_stack, together, given, expected):
    calls = [
        call_activity(f"C{n}", "Part", properties={"payload": f"{{amount: {x}}}"})
        for n, x in enumerate(given)
    ]
    steps = [parallel(*([each] for each in calls))] if together else calls
    stack = make_stack(diagram("P", user_task("Head"), *steps), diagram("Part", user_task("Review")))
    stack.engine.start("P", {"amount": 70})
    for count in range(3):
        task = stack.engine.tasks()[0]
        stack.engine.finish(task["flowNodeInstanceId"], task["startToken"])
        if count or together:
            facts = stack.user("u").do("query-process-instances", sum="amount")
            assert {key: facts[key] for key in ("sum", "severalValues") if key in facts} == expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (
            [script("Less", "return {amount: 98};"), call_activity("A", "Part"), call_activity("B", "Part")],
            98,
        ),
        ([call_activity("A", "Part", properties={"payload": "{amount: token.current.amount}"})], 100),
        ([call_activity("A", "Part", properties={"payload": "{amount: 30}"}), user_task("File")], None),
        (
            [
                script("Split", "return [{amount: 50}, {amount: 40}];"),
                for_each(user_task("L")),
                user_task("F"),
            ],
            90,
        ),
        (
            [
                script("Split", "return [{amount: 50}, {amount: 50}];"),
                for_each(user_task("L")),
                user_task("F"),
            ],
            None,
        ),
    ],
    ids=["changed on the way", "handed on", "a share handed back", "items", "equal items"],
)
def test_an_ended_case_counts_with_its_latest_amount_or_is_said_to_be_left_out(make_stack, steps, expected):
    stack = make_stack(diagram("P", user_task("Head"), *steps), diagram("Part", user_task("Review")))
    stack.user("starter").do("P", payload={"amount": 100})
    while tasks := stack.engine.tasks():
        stack.engine.finish(tasks[0]["flowNodeInstanceId"], tasks[0]["startToken"])
    for user in ("starter", "colleague"):
        facts = stack.user(user).do("query-process-instances", sum="amount")
        assert (facts["sum"], facts.get("severalValues")) == ((expected, None) if expected else (0, 1))


def test_a_correction_counts_although_another_branch_hands_the_old_amount_on(make_stack):
    stack = make_stack(diagram("P", parallel([user_task("Mend")], [user_task("Slow")])))
    stack.engine.start("P", {"amount": 100}, at=datetime.now(UTC) - timedelta(minutes=1))
    for node, amount in (("Mend", 90), ("Slow", 100)):
        stack.engine.finish(stack.engine.tasks(flowNodeId=node)[0]["flowNodeInstanceId"], {"amount": amount})
        assert stack.user("u").do("query-process-instances", sum="amount")["sum"] == 90


def test_an_amount_that_one_call_after_another_corrects_counts_as_it_is_last(make_stack):
    stack = make_stack(TWO_PARCELS, PACKING)
    stack.engine.start("Delivery", {"kilos": 1})
    for kilos in (2, 30):
        stack.engine.finish(stack.engine.tasks()[0]["flowNodeInstanceId"], {"kilos": kilos})
        assert stack.user("s", "store").do("query-process-instances", sum="kilos")["sum"] == kilos


def test_the_rows_beside_a_sum_are_the_cases_that_it_counts(make_stack):
    stack = make_stack(TWO_PARCELS, PACKING)
    delivery = stack.engine.start("Delivery", {"kilos": 2})
    facts = stack.user("s", "store").do("query-process-instances", sum="kilos")
    assert ([row["processInstanceId"] for row in facts["processInstances"]], facts["total"]) == (
        [delivery],
        1,
    )


@pytest.mark.parametrize("search", ["applied", "refused"])
def test_a_case_is_found_by_the_instance_id_that_its_task_shows(make_stack, search):
    nested = diagram("Nested", sub_process("Part", user_task("Inner", lane="store"), lane="store"))
    stack = make_stack(TWO_PARCELS, PACKING, nested, quirks=Quirks(search=search))
    started = [
        stack.engine.start(process, {"kilos": 2}, at=datetime.now(UTC) + timedelta(days=days))
        for days, process in enumerate(("Delivery", "Delivery", "Nested"), -3)
    ]
    store, stranger = stack.user("s", "store"), stack.user("x")
    ids = [task["processInstanceId"] for task in store.do("query-userTasks")["userTasks"]]
    assert [row["processInstanceId"] for id in ids for row in cases(store, text=id)] == started
    assert not cases(stranger, text=ids[0])


def test_the_cases_of_an_earlier_version_are_listed_for_its_lanes(make_stack):
    def claim(lane):
        return diagram("Claim", user_task("Check", lane=lane), start_lane="staff")

    stack = make_stack(claim("old"), policy='[groups.lead]\noversees = ["old"]')
    running = stack.engine.start("Claim")
    stack.engine.deploy(claim("new"))
    stack.refresh()
    stack.engine.start("Claim")
    for user in (stack.user("a", "old"), stack.user("l", "lead")):
        for asked in ({}, {"processModelId": "Claim"}):
            assert [row["processInstanceId"] for row in cases(user, **asked)] == [running]


def test_a_cause_masks_a_password_that_only_an_earlier_task_holds(make_stack):
    login = user_task("Enter", lane="it", fields=[field("pin", "password")])
    stack = make_stack(diagram("Booking", login, script("Forget", "return {};"), external_task("Post")))
    failed(stack)
    operator = stack.user("o", "operator")
    [row] = cases(operator, state="error")
    for facts in (row, operator.do("get-process-instance", processInstanceId=row["processInstanceId"])):
        assert facts["failedStep"]["cause"]["message"] == "Login with ******** refused"


@pytest.mark.parametrize("has_ended", [False, True])
def test_no_case_is_found_by_a_password_in_a_token_that_is_a_bare_text(make_stack, has_ended):
    login = user_task("Login", lane="it", fields=[field("pw", "password")])
    letter = script("Letter", "return 'Use ' + token.current.pw;", lane="it")
    stack = make_stack(diagram("P", login, letter, user_task("Post", lane="clerk"), start_lane="it"))
    stack.engine.start("P", {})
    for result in [{"pw": "hunter2secret"}, {}][: 1 + has_ended]:
        stack.engine.finish(stack.engine.tasks()[0]["flowNodeInstanceId"], result)
    assert stack.user("c", "clerk").do("query-process-instances", text="hunter2secret")["total"] == 0
