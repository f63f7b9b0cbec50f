"""Counts, sums, the briefing and statistics."""

from datetime import UTC, datetime, timedelta

import pytest

from processcube_mcp.access import search
from processcube_mcp.tools.builtin import statistics
from processcube_mcp_local.engine import Quirks
from tests.support.diagrams import call_activity, diagram, field, for_each, parallel, script, user_task
from tests.support.office import one_task, open_task
from tests.tools.search.conftest import ORDER, PACKING, SALARY, day, numbers


def test_a_sum_is_exact_and_says_whose_tasks_count_and_which_are_missing(clerk):
    reply = clerk.call("summarize-tasks", sum="amount")
    facts = {key: reply.data[key] for key in ("total", "sum", "overdue", "withoutKey", "notANumber")}
    assert facts == {"total": 6, "sum": 1929.75, "overdue": 1, "withoutKey": 1, "notANumber": 1}
    assert "that you may work on" in reply.text
    # Floats would give 120.30000000000001 or less.
    assert clerk.do("summarize-tasks", sum="amount", where=["amount < 500"])["sum"] == 120.3


def test_groups_are_by_a_data_key_or_by_facts_of_the_task(office, clerk):
    groups = clerk.do("summarize-tasks", groupBy="supplier", sum="amount", text="meier")["groups"]
    assert [(each["key"], each["count"], each["sum"]) for each in groups] == [("Meier GmbH", 2, 575.15)]
    groups = office.user("o", "operator").do("summarize-tasks", whose="team", groupBy="process, lane")[
        "groups"
    ]
    assert {each["key"]: each["count"] for each in groups} == {
        "Invoice / accounting": 6,
        "Salary / hr": 1,
        "Packing / store": 1,
    }


def test_an_overseer_sums_the_team_and_an_operator_has_no_data_to_sum(office):
    assert office.user("l", "lead").do("summarize-tasks", whose="team", sum="amount")["sum"] == 1929.75
    operator = office.user("o", "operator")
    assert "They have: no data" in operator.refused("summarize-tasks", whose="team", sum="amount")
    assert not operator.do("query-userTasks", whose="team", text="99000")["userTasks"]


def test_an_operator_is_told_that_due_dates_in_the_data_are_not_counted(office, clerk):
    operator = office.user("o", "operator")
    reply = operator.call("summarize-tasks", whose="team")
    assert (reply.data["overdue"], reply.data["dueUnknown"]) == (0, 6) and "6 more are overdue" in reply.text
    assert "Left out: 6" in operator.call("query-userTasks", whose="team", where=["due < today"]).text
    assert "dueUnknown" not in clerk.do("summarize-tasks")


def test_amounts_in_different_currencies_are_not_added_up(make_stack):
    stack = make_stack(diagram("P", user_task("T")))
    for supplier, amount in (("A", "10,50 €"), ("A", "EUR 2"), ("A", 1), ("B", "$7.25")):
        stack.engine.start("P", {"supplier": supplier, "amount": amount})
    facts = stack.user("u").do("summarize-tasks", sum="amount", groupBy="supplier")
    assert facts["sumByCurrency"] == {"EUR": 12.5, "USD": 7.25, "-": 1} and "sum" not in facts
    assert [group["sum"] for group in facts["groups"]] == [13.5, 7.25]


@pytest.mark.parametrize("state", ["open", "finished"])
def test_an_amount_in_several_tasks_of_a_case_is_also_summed_once(make_stack, state):
    check = user_task("Check", name="Check", fields=[field("ok", "boolean")])
    both = diagram("Both", parallel([check], [call_activity("Call", "Pay")]))
    stack = make_stack(both, diagram("Pay", user_task("Pay", name="Pay")))
    for process_id, amount in (("Both", 100.1), ("Both", 100.1), ("Pay", 7)):
        stack.engine.start(process_id, {"amount": amount})
    user = stack.user("u")
    for task in user.do("query-userTasks")["userTasks"] if state == "finished" else ():
        user.do("finish-usertask", taskId=task["taskId"], values={"ok": True} if task["fields"] else {})

    reply = user.call("summarize-tasks", state=state, sum="amount", groupBy="task")

    facts = {key: reply.data[key] for key in ("total", "cases", "sum", "oncePerCase")}
    assert facts == {"total": 5, "cases": 3, "sum": 407.4, "oncePerCase": {"sum": 207.2}}
    assert "Cases that they belong to: 3." in reply.text and "it is only: 207.2." in reply.text
    assert not any({"cases", "oncePerCase"} & group.keys() for group in reply.data["groups"])


def test_groups_are_told_apart_by_their_whole_value_as_it_reads(make_stack):
    stack = make_stack(diagram("P", user_task("T")))
    for kind, amount in ((True, 1), (1, 2), ("1", 4), ("x" * 100 + "A", 8), ("x" * 100 + "B", 16)):
        stack.engine.start("P", {"kind": kind, "amount": f"{amount} USD"})
    reply = stack.user("u").call("summarize-tasks", sum="amount", groupBy="kind")
    assert [group["sum"] for group in reply.data["groups"]] == [16, 8, 6, 1] and ": 31 USD." in reply.text


def test_different_amounts_of_one_case_all_count(make_stack):
    stack = make_stack(diagram("P", for_each(user_task("Line"))))
    stack.engine.start("P", [{"amount": 1}, {"amount": 2}])
    facts = stack.user("u").do("summarize-tasks", sum="amount")
    assert (facts["total"], facts["cases"], facts["sum"], facts.get("oncePerCase")) == (2, 1, 3, None)


def test_finished_tasks_are_told_apart_by_name_since_a_later_one_holds_the_decision_too(make_stack):
    check = user_task("Check", name="Check", fields=[field("ok", "boolean"), field("amount", "number")])
    stack = make_stack(diagram("P", check, user_task("Pay", name="Pay")))
    user, colleague = stack.user("u"), stack.user("c")
    for approver, amount in ((user, 100), (colleague, 5)):
        [task] = approver.do("P", payload={"amount": amount})["next"]
        [task] = approver.do("finish-usertask", taskId=task["taskId"], values={"ok": True})["next"]
        user.do("finish-usertask", taskId=task["taskId"])
    groups = user.do("summarize-tasks", state="finished", where=["ok = true"], sum="amount")["groups"]
    assert {each["key"]: each["sum"] for each in groups} == {"Check": 100, "Pay": 105}


def test_an_overseer_is_told_of_reservations_in_lanes_that_they_only_hold(office):
    for groups, is_told in ((("lead", "hr"), True), (("lead", "accounting"), False)):
        text = office.user("l", *groups).call("summarize-tasks", whose="team").text
        assert ("what others have reserved" in text) is is_told


def test_every_key_to_group_by_counts(clerk):
    assert len(clerk.do("summarize-tasks", groupBy="process, lane, task, supplier")["groups"]) == 5


def test_a_partial_count_is_never_given_as_a_whole_one(own_office, monkeypatch):
    clerk = own_office(quirks=Quirks(max_page_size=3)).user("clerk", "accounting")
    monkeypatch.setattr(search, "COUNT_SECONDS", 0)
    for tool, arguments in (
        ("summarize-tasks", {}),
        ("get-briefing", {}),
        ("query-userTasks", {"sortBy": "due"}),
    ):
        reply = clerk.call(tool, **arguments)
        assert reply.data["incomplete"] and "total" not in reply.data and "INCOMPLETE" in reply.text


@pytest.mark.parametrize("tasks_before_the_end", [1, 2])
def test_cases_that_were_merely_started_do_not_hide_the_briefing_s_news(make_stack, tasks_before_the_end):
    steps = [user_task(f"T{number}", lane="manager") for number in range(tasks_before_the_end)]
    stack = make_stack(diagram("P", *steps, start_lane="staff"))
    clerk = stack.user("clerk", "staff")
    oldest, *_, newest = (clerk.do("P", payload={"n": n})["processInstanceId"] for n in range(7))
    [task] = stack.engine.tasks(processInstanceId=oldest)
    stack.user("max", "manager").do("finish-usertask", taskId=task["flowNodeInstanceId"], values={})
    told = clerk.do("get-briefing")
    ids = [row["processInstanceId"] for row in told["myCases"]]
    assert (ids[:2], len(ids), told["moreCases"]) == ([oldest, newest], 5, True)


@pytest.mark.parametrize(("count", "expected"), [(50, (50, None)), (55, (50, True)), (80, (50, True))])
def test_the_briefing_counts_failed_cases_however_many_there_are(make_stack, count, expected):
    stack = make_stack(diagram("P", script("Fail", "throw new Error('No');")))
    for _ in range(count):
        stack.engine.start("P")
    told = stack.user("o", "operator").do("get-briefing")
    assert (told["failedCases"], told.get("moreFailedCases")) == expected


def test_the_briefing_has_the_urgent_tasks_follow_ups_and_own_cases_that_moved(own_office):
    stack = own_office()
    clerk = stack.user("clerk", "accounting", "sales")
    [task] = clerk.do("query-userTasks", text="815")["userTasks"]
    clerk.do("add-note", taskId=task["taskId"], text="Call them", followUpAt=day(-1))
    started = clerk.do("Order", payload={"order": "B-1"})["processInstanceId"]
    stack.engine.start("Order", owner_id="clerk", at=datetime.now(UTC) - timedelta(days=3))

    briefing = clerk.do("get-briefing")
    assert (briefing["total"], briefing["overdue"], briefing["newTasks"]) == (6, 1, 4)
    assert numbers(briefing["urgent"]) == [40, 41, 39, 42, 43] and numbers(briefing["followUps"]) == [44]
    assert [(row["processInstanceId"], row["subject"]) for row in briefing["myCases"]] == [(started, "B-1")]
    assert len(clerk.do("get-briefing", sinceHours=100)["myCases"]) == 2


def test_statistics_show_where_cases_wait_and_how_they_end(own_office):
    stack = own_office()
    for task, hours, ok in zip(
        stack.engine.tasks(flowNodeId="Check"), (1, 2, 9), (True, True, False), strict=False
    ):
        at = datetime.fromisoformat(task["startedAt"]) + timedelta(hours=hours)
        stack.engine.finish(task["flowNodeInstanceId"], {"ok": ok}, at=at)
    facts = stack.user("l", "lead").do("process-statistics", processModelId="Invoice")
    [step] = facts["steps"]
    assert [step[key] for key in ("count", "waiting", "medianSeconds", "p90Seconds")] == [6, 3, 7_200, 32_400]
    assert facts["endEvents"] == [{"name": "Paid", "count": 2}, {"name": "Rejected", "count": 1}]
    assert "other people's cases" in stack.user("e", "inbox").refused(
        "process-statistics", processModelId="Invoice"
    )


def test_a_group_of_a_choice_has_its_label(clerk):
    for key in ("kind", "Kind"):
        groups = clerk.do("summarize-tasks", groupBy=key)["groups"]
        assert {each["key"]: each["count"] for each in groups} == {"Office supplies": 1, None: 5}


def test_what_someone_approved_this_month_is_summed(own_office):
    clerk = own_office().user("clerk", "accounting")
    for task, ok in zip(clerk.do("query-userTasks")["userTasks"], (True, False, True), strict=False):
        clerk.do("finish-usertask", taskId=task["taskId"], values={"ok": ok})
    for when, amount in {
        "this month": 575.15,
        "diese Woche": 575.15,
        "letzten Monat": 0,
        "next year": 0,
    }.items():
        where = ["ok = true", f"finishedAt = {when}"]
        assert clerk.do("summarize-tasks", state="finished", where=where, sum="amount")["sum"] == amount


def test_statistics_count_every_case_that_waits_however_old(make_stack, monkeypatch):
    monkeypatch.setattr(statistics, "MAX_CASES", 2)
    stack = make_stack(ORDER, PACKING)
    for days in (400, 3, 2, 1):
        stack.engine.start("Order", at=datetime.now(UTC) - timedelta(days=days))
    stack.engine.finish(stack.engine.tasks()[-1]["flowNodeInstanceId"])
    store = stack.user("s", "store")
    for asked in ({}, {"processModelId": "Order"}, {"processModelId": "Packing", "days": 1}):
        facts = store.do("process-statistics", **asked)
        [step] = facts["steps"]
        assert (step["waiting"], step["longestWaitSeconds"] // 86_400, facts["runningCases"]) == (3, 400, 3)
        assert "incomplete" not in facts
    assert step["count"] == 3


def test_statistics_that_run_out_of_time_say_so_and_have_the_oldest_case(make_stack, monkeypatch):
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0)
    stack = make_stack(SALARY, quirks=Quirks(max_page_size=3))
    for days in range(400, 390, -1):
        stack.engine.start("Salary", at=datetime.now(UTC) - timedelta(days=days))
    reply = stack.user("h", "hr").call("process-statistics")
    [step] = reply.data["steps"]
    assert step["longestWaitSeconds"] // 86_400 == 400
    assert reply.data["incomplete"]
    assert "runningCases" not in reply.data
    assert f"only the oldest {step['waiting']} running" in reply.text


def test_statistics_leave_out_the_waits_of_cases_that_the_caller_may_not_follow(own_office):
    facts = own_office().user("clerk", "accounting").do("process-statistics")
    assert ([step["name"] for step in facts["steps"]], facts["runningCases"]) == (["Check invoice"], 6)


def test_a_task_without_a_time_is_not_left_out_in_silence(own_office):
    clerk = own_office(quirks=Quirks(steps_without_time="some")).user("clerk", "accounting")
    undated = sum("since" not in task for task in clerk.do("query-userTasks")["userTasks"])
    assert 0 < undated < 6
    assert f"Left out: {undated}" in clerk.call("summarize-tasks", where=["since > 2020-01-01"]).text


def test_an_operator_is_told_that_other_lanes_data_was_not_searched(office):
    for tool in ("query-userTasks", "summarize-tasks"):
        told = office.user("o", "operator").call(tool, whose="team", text="574,95").text
        assert "Only data that you may see" in told
        assert "Only data" not in office.user("l", "lead").call(tool, whose="team", text="none").text


def test_a_value_that_was_cleared_is_not_in_the_sum_of_finished_tasks(make_stack):
    stack = make_stack(one_task("P", field("amount", "number")))
    user = stack.user("u")
    user.do("finish-usertask", taskId=open_task(stack, payload={"amount": 500}), clear=["amount"])
    summary = user.do("summarize-tasks", state="finished", sum="amount")
    assert (summary["sum"], summary["withoutKey"]) == (0, 1)


def test_a_key_taken_out_of_an_object_is_not_in_the_sum_of_finished_tasks(make_stack):
    stack = make_stack(one_task("P", field("cost", "object")))
    user, task = stack.user("u"), open_task(stack, payload={"cost": {"net": 7, "tax": 3}})
    user.do("finish-usertask", taskId=task, values={"cost": {"net": 7}})
    assert user.do("summarize-tasks", state="finished", sum="cost.tax")["sum"] == 0
    assert user.do("query-userTasks", state="finished", where=["cost.tax = 3"])["total"] == 0


@pytest.mark.parametrize(
    ("key", "answer"), [("amount", {"clear": ["amount"]}), ("cost.tax", {"values": {"cost": {"net": 7}}})]
)
def test_a_value_that_a_task_emptied_is_not_in_the_sum_of_cases(make_stack, key, answer):
    stack = make_stack(one_task("P", field("amount", "number"), field("cost", "object")))
    user, payload = stack.user("u"), {"amount": 3, "cost": {"net": 7, "tax": 3}}
    emptied, _ = (user.do("P", payload=payload, requestId=id)["next"][0]["taskId"] for id in "ab")
    user.do("finish-usertask", taskId=emptied, **answer)
    found = user.do("query-process-instances", sum=key)
    assert (found["sum"], found["withoutKey"]) == (3, 1)
