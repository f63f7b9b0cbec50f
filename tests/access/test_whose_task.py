"""Rules 1, 4 and 5: whose a task or a message is."""

import json

import pytest

from tests.access.staff import (
    CLAIM,
    YES,
    approval,
    code_of,
    follows,
    inbox,
    request,
    sent_back,
    shown,
    start,
)
from tests.support.diagrams import (
    call_activity,
    diagram,
    field,
    manual_task,
    message_catch,
    start_event,
    sub_process,
    user_task,
)

OWNER = {"engine.assignUserIds": "${[identity.userId]}"}
DIAGRAMS = [
    CLAIM,
    request(
        "Sick",
        message_catch("Recovered", "recovered", lane="Employee"),
        manual_task("File", lane="Personnel"),
    ),
    request(
        "Assigned",
        user_task("Sign", lane="Employee", properties={"engine.assignUserIds": "['ben']"}),
        approval(),
    ),
    request("Owned", user_task("Read", lane="Manager", properties=OWNER)),
    request("Raise", call_activity("Call", "Salary", lane="Personnel")),
    request("OpenRaise", call_activity("Call", "OpenSalary", lane="Personnel")),
    request("DeepRaise", call_activity("Call", "Between", lane="Personnel")),
    request("Booked", call_activity("Call", "Booking", lane="Personnel")),
    request(
        "TwoLanesCall",
        call_activity("One", "Vote", lane="Manager"),
        call_activity("Two", "Vote", lane="Accounting"),
    ),
    request("NestedOwn", sub_process("Sub", user_task("Fill"), lane="Employee"), approval()),
    diagram("Salary", user_task("Set", fields=[field("salary", "long")])),
    diagram("OpenSalary", user_task("Set", lane="Lane"), start_lane="Lane"),
    diagram("Between", call_activity("Call", "Salary")),
    diagram("Booking", user_task("Book", lane="Accounting"), start_lane="Accounting"),
    diagram("Vote", approval("Vote", None)),
    diagram("Invoice", approval("Check", "Accounting", "correct"), approval(), start_lane="Accounting"),
    diagram(
        "TwoStarts",
        user_task("Fill", lane="Employee"),
        starts=[start_event("Own", lane="Employee"), start_event("For", lane="Manager")],
    ),
]
POLICY = """
open_lanes = ["Lane"]
shared_lanes = ["accounting"]
"""


def message(case):
    return {"processInstanceId": case, "messageName": "recovered"}


# Rule 1


def test_a_task_that_goes_back_to_the_applicant_is_theirs_alone(office):
    case = sent_back(office, start(office.anna, "Claim"))

    assert office.who_has(case) == {"anna"}
    assert office.refusal(office.ben, case, {"iban": "DE02"}) == "no_such_task"
    for tool in ("get-usertask", "reserve-usertask"):
        assert code_of(office.ben, tool, taskId=office.task(case)) == "no_such_task"
    assert office.finish(office.anna, case, {"iban": "DE01"})["state"] == "finished"


def test_a_colleague_neither_finds_a_sick_note_nor_ends_it(office):
    case = start(office.anna, "Sick")

    assert not follows(office.ben, case)
    assert follows(office.anna, case) and follows(office.petra, case)
    refusal = office.ben.refused("send-message", **message(case))
    assert refusal.replace(case, "none") == office.ben.refused("send-message", **message("none"))
    office.petra.refused("send-message", **message(case))
    assert office.anna.do("send-message", **message(case))["next"][0]["name"] == "File"


@pytest.mark.parametrize("sender", ["olga", "head", "robot"])
def test_operators_overseers_and_machines_may_send_a_personal_message(office, sender):
    case = start(office.anna, "Sick")
    getattr(office, sender).do("send-message", **message(case))
    assert office.task(case, "File")


def test_assignees_outrank_the_starter(office):
    case = start(office.anna, "Assigned")

    assert office.who_has(case) == {"ben"}
    assert inbox(office.ben, case)[0]["assignedTo"] == ["ben"]
    assert office.finish(office.ben, case)["next"][0]["name"] == "Approve"


def test_a_shared_start_lane_is_the_teams(office):
    case = start(office.carl, "Invoice")
    assert office.who_has(case) == {"carl", "lena"}


@pytest.mark.parametrize("origin", ["engine", "unknown owner", "machine"])
def test_a_case_without_a_starter_is_the_lanes(office, origin):
    owner = "e-stranger" if origin == "unknown owner" else None
    case = (
        start(office.robot, "Claim") if origin == "machine" else office.engine.start("Claim", owner_id=owner)
    )

    assert office.who_has(sent_back(office, case)) == {"anna", "ben", "lena"}
    assert "startedBy" not in shown(office.ben, case)


def test_a_lane_that_is_named_as_personal_stays_so_if_its_starter_is_unknown(make_stack):
    fill = user_task("Fill", lane="Employee")
    mailed = diagram("Mailed", fill, approval(), starts=[start_event(message="mail", lane="Employee")])
    both = (request(id, fill, approval()) for id in ("Own", "Other"))
    stack = make_stack(*both, mailed, policy='personal_lanes = ["Employee"]')
    ben, olga = stack.user("ben", "employee"), stack.user("olga", "operator")
    case, _ = stack.engine.start("Own", owner_id="e-stranger"), stack.engine.start("Other")
    olga.do("whoami")
    for deployer in ("e-deployer", "olga"):
        stack.engine.start("Mailed", start_event_id="Start", owner_id=deployer)

    processes = sorted(task["processModelId"] for task in ben.do("query-userTasks")["userTasks"])
    assert processes == ["Mailed", "Mailed", "Other"]
    assert not follows(ben, case)
    [task] = inbox(olga, case, whose="team")
    assert "unknown user (e-stranger)" in task["nobodyCanFinish"]
    olga.do("hand-over-usertasks", taskIds=[task["taskId"]], to="ben")
    assert len(inbox(ben, case)) == 1


@pytest.mark.parametrize(("owner", "name"), [("e-anna", "anna"), ("ben", "ben")])
def test_a_known_owner_from_the_portal_is_the_starter(office, owner, name):
    case = sent_back(office, office.engine.start("Claim", owner_id=owner))

    assert office.who_has(case) == {name}
    assert shown(office.max, case)["startedBy"] == name


@pytest.mark.parametrize(("event", "holders"), [("Own", {"lena"}), ("For", {"anna", "ben", "lena"})])
def test_the_start_lane_is_that_of_the_event_which_was_used(office, event, holders):
    case = office.lena.do("start-process", processModelId="TwoStarts", startEventId=event)[
        "processInstanceId"
    ]
    assert office.who_has(case) == holders


def test_a_sub_process_in_the_start_lane_is_personal(office):
    assert office.who_has(start(office.anna, "NestedOwn")) == {"anna"}


def test_a_case_that_format_1_recorded_keeps_its_starter_and_its_deciders(office):
    case = office.engine.start("Claim")
    office.engine.finish(task := office.task(case), YES)
    finish = {"caller": "lena", "fingerprints": [], "stage": "done", "ids": {}, "at": 1.0, "evidence": {}}
    for key, data in {
        f"instance#{case}": {"caller": "anna", "attempt": "a"},
        f"finish#{task}": finish,
    }.items():
        texts = {"pk": key, "sk": "-", "writer": "w", "data": json.dumps(data)}
        item = {name: {"S": text} for name, text in texts.items()} | {"format": {"N": "1"}}
        office.stack.emulator.client("dynamodb").put_item(
            TableName=office.stack.settings.records_table, Item=item
        )

    assert shown(office.anna, case)["startedBy"] == "anna"
    assert not follows(office.ben, case)
    assert office.refusal(office.lena, case, {"release": True}) == "decided_before"


# Rule 4


@pytest.mark.parametrize("process", ["Raise", "OpenRaise", "DeepRaise"])
def test_a_called_process_takes_the_lane_of_its_call(office, process):
    case = start(office.anna, process, salary=58_000)
    [called] = office.engine.steps(flowNodeInstanceId=office.task(case))

    assert office.who_has(case) == {"petra"}
    assert inbox(office.petra, case)[0]["lane"] == "Personnel"
    assert office.refusal(office.guest, case) == "no_such_task"
    assert not follows(office.guest, called["processInstanceId"])
    assert "58000" not in office.guest.call("query-userTasks").text


def test_a_called_process_keeps_a_lane_of_its_own_and_is_open_when_started_alone(office):
    assert office.who_has(start(office.anna, "Booked")) == {"carl", "lena"}
    assert office.who_has(start(office.anna, "Salary"), ["guest"]) == {"guest"}


def test_the_starter_does_not_approve_in_a_called_process(office):
    assert office.refusal(office.lena, start(office.lena, "TwoLanesCall"), YES) == "own_case"


# Rule 5


def test_a_task_of_the_service_identity_is_the_starters(office):
    case = start(office.lena, "Owned")

    assert office.who_has(case) == {"lena"}
    assert inbox(office.lena, case)[0]["assignedTo"] == ["lena"]


def test_without_a_starter_a_task_of_the_service_identity_is_the_lanes(office):
    assert office.who_has(start(office.robot, "Owned")) == {"lena", "max"}
    assert office.who_has(office.engine.start("Owned")) == {"lena", "max"}
