"""A case that loops, or that many people work on, keeps all that the rules need, in records that fit."""

import json

import pytest

from tests.access.staff import NO, YES, approval, hand_over, inbox, request, shown, start
from tests.support.clock import clock_moved
from tests.support.diagrams import manual_task, message_catch, parallel, repeat_while

MOVED = 4
DIAGRAMS = [
    request("Mail", repeat_while("true", message_catch("Wait", "go"), lane="Employee")),
    request(
        "Mails",
        parallel([message_catch("One", "go")], [message_catch("Two", "go")], lane="Employee"),
        approval(),
    ),
    request(
        "Rounds",
        parallel(
            [manual_task("Stamp", lane="Manager")],
            [approval("First"), approval("Release", "Accounting")],
            [repeat_while("true", manual_task("Tick"), lane="Manager")],
        ),
    ),
    request("Loop", repeat_while("!token.current.approved", approval(), lane="Manager")),
]


def stored(office, case):
    """The size of each item that is about the case as a whole."""
    client, table = office.stack.emulator.client("dynamodb"), office.stack.settings.records_table
    items = client.scan(TableName=table)["Items"]
    return [len(json.dumps(item)) for item in items if item["pk"]["S"].endswith(f"#{case}")]


def send(user, case, number=0):
    user.do("send-message", processInstanceId=case, messageName="go", payload={"number": number})


@pytest.mark.parametrize(("process", "messages"), [("Mail", 4), ("Mails", 1)])
def test_no_number_of_own_messages_hinders_a_withdrawal(office, wait, process, messages):
    case = start(office.anna, process)
    for number in range(messages):
        send(office.anna, case, number)
        wait()

    assert office.anna.do("terminate-process-instance", processInstanceId=case)["state"] == "terminated"


def test_a_machines_endless_messages_take_no_more_room(office, wait):
    case, sizes = start(office.anna, "Mail"), []
    for number in range(5):
        send(office.robot, case, number)
        wait()
        sizes.append(sum(stored(office, case)))

    assert sizes[-1] < sizes[1] + 20
    assert "Someone else" in office.anna.refused("terminate-process-instance", processInstanceId=case)


def test_a_long_case_fills_no_record_and_forgets_nothing(office, wait, monkeypatch):
    monkeypatch.setattr("processcube_mcp.records.cases.MEMBERS_PER_PAGE", MOVED, raising=False)
    stamp = office.task(case := start(office.anna, "Rounds"), "Stamp")
    office.max.do("add-note", taskId=stamp, text="Ink is out.")
    hand_over(office.max, stamp, "lena")
    hand_over(office.lena, stamp, "max")
    office.finish(office.lena, case, YES, "First")
    sizes = []
    for _ in range(7):
        wait()
        office.max.do("add-note", taskId=(tick := office.task(case, "Tick")), text="Again.")
        hand_over(office.max, tick, "lena")
        office.finish(office.lena, case, node="Tick")
        sizes.append(max(stored(office, case)))

    assert max(sizes[3:]) < max(sizes[:3]) + 100
    [row] = [row for row in inbox(office.max, case) if row["taskId"] == stamp]
    assert (row["reservedBy"], row["notes"][0]["text"]) == ("max", "Ink is out.")
    assert office.refusal(office.lena, case, YES, "Release") == "decided_before"
    office.max.do("hand-over-usertasks", taskIds=[stamp], to="lena", requestId="again")
    assert office.refusal(office.max, case, node="Stamp") == "no_such_task"


def test_an_answer_that_never_arrived_is_not_taken_for_a_later_one(office, wait):
    task = office.task(case := start(office.anna, "Loop"))
    with office.never_arrives("finish"):
        office.max.refused("finish-usertask", taskId=task, values=NO)
    for _ in range(4):
        wait()
        office.finish(office.lena, case, NO)

    assert [step.get("finishedBy") for step in shown(office.anna, case)["steps"]][:4] == ["lena"] * 4


def test_nor_for_that_of_a_stranger_in_the_portal(office):
    task = office.task(case := start(office.anna, "Loop"))
    with clock_moved(-62), office.never_arrives("finish"):
        assert office.max.call("finish-usertask", taskId=task, values=NO).data["outcome"] == "unknown"
    office.engine.finish(task, YES, user_id="e-stranger")

    assert "finishedBy" not in shown(office.anna, case)["steps"][0]
