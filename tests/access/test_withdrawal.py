"""Rule 8: the starter withdraws a case."""

import pytest

from tests.access.staff import (
    CLAIM,
    NO,
    approval,
    request,
    shown,
    start,
    withdraw,
)
from tests.support.clock import clock_moved
from tests.support.diagrams import (
    boundary,
    diagram,
    external_task,
    message_catch,
    parallel,
    receive_task,
    repeat_while,
    script,
    start_event,
    timer,
    user_task,
)


def nudge():
    return boundary("Nudged", script("Note"), message="go", interrupting=False)


def with_event_sub_process(process_id, interrupting):
    inner = f"""<bpmn:subProcess id="OnGo" triggeredByEvent="true">
      <bpmn:startEvent id="Went" isInterrupting="{interrupting}">
        <bpmn:messageEventDefinition messageRef="Go"/>
      </bpmn:startEvent>
      <bpmn:userTask id="React"/><bpmn:sequenceFlow id="ToReact" sourceRef="Went" targetRef="React"/>
    </bpmn:subProcess></bpmn:process><bpmn:message id="Go" name="go"/>"""
    return request(process_id, approval()).replace("</bpmn:process>", inner)


POLICY = 'startable_processes = ["Ordered"]\n'
DIAGRAMS = [
    with_event_sub_process("Aside", "false"),
    with_event_sub_process("Instead", "true"),
    diagram("Ordered", approval(), starts=[start_event(message="order", lane="Employee")]),
    request("Loop", repeat_while("true", receive_task("Wait", "go", lane="Employee"))),
    request("Nudged", user_task("Fill", lane="Employee", boundaries=[nudge()]), approval()),
    request("Nudge", approval(boundaries=[nudge()])),
    CLAIM,
    request("Filled", user_task("Fill", lane="Employee"), approval()),
    request("Mail", message_catch("Wait", "go", lane="Employee"), approval()),
    request("Busy", parallel([approval()], [external_task("Book", "no-worker")])),
    request("Sleeping", timer("Sleep", "P1D"), approval()),
]


def test_the_starter_withdraws_with_a_reason(office, case):
    assert withdraw(office.anna, case, reason="Wrong month.").data["state"] == "terminated"

    facts = shown(office.max, case)
    assert (facts["state"], facts["terminatedBy"], facts["reason"]) == ("terminated", "anna", "Wrong month.")
    assert withdraw(office.anna, case, reason="Wrong month.").data["duplicate"]


def test_nobody_else_withdraws(office, case):
    codes = [withdraw(user, case).data["code"] for user in (office.ben, office.max, office.head)]

    assert codes == ["no_such_case", "not_your_case", "not_your_case"]
    assert office.state(case) == "running"


def test_the_starters_own_work_does_not_hinder_a_withdrawal(office):
    filled, mail = start(office.anna, "Filled"), start(office.anna, "Mail")
    office.finish(office.anna, filled)
    office.anna.do("send-message", processInstanceId=mail, messageName="go")

    for case in (filled, mail, start(office.anna, "Mail"), office.engine.start("Claim", owner_id="e-anna")):
        assert withdraw(office.anna, case).data["state"] == office.state(case) == "terminated"


@pytest.mark.parametrize("work", ["finish", "finish in the portal", "message", "message from outside"])
def test_after_someone_elses_work_only_an_operator_stops_a_case(office, work):
    case = start(office.anna, "Mail" if work.startswith("message") else "Claim")
    {
        "finish": lambda: office.finish(office.max, case, NO),
        "finish in the portal": lambda: office.engine.finish(office.task(case), NO, user_id="e-stranger"),
        "message": lambda: office.head.do("send-message", processInstanceId=case, messageName="go"),
        "message from outside": lambda: office.engine.send_message("go", case, {}),
    }[work]()

    assert withdraw(office.anna, case).data["code"] == "too_late_to_withdraw"
    assert withdraw(office.olga, case).data["state"] == "terminated"
    assert shown(office.anna, case)["terminatedBy"] == "olga"


@pytest.mark.parametrize("process", ["Busy", "Sleeping"])
def test_a_case_that_waits_for_the_engine_is_not_withdrawn(office, process):
    case = office.engine.start(process, owner_id="e-anna")
    assert (withdraw(office.anna, case).data["code"], office.state(case)) == ("case_is_busy", "running")


@pytest.mark.parametrize(("is_own", "state"), [(True, "terminated"), (False, "running")])
def test_a_message_that_does_not_interrupt_counts_too(office, is_own, state):
    case = start(office.lena, "Nudge")
    (office.lena if is_own else office.max).do("send-message", processInstanceId=case, messageName="go")

    withdraw(office.lena, case)
    assert office.state(case) == state


@pytest.mark.parametrize(("sender", "state"), [("head", "terminated"), ("anna", "running")])
def test_a_message_that_never_arrived_counts_for_nobody(office, sender, state):
    case = start(office.anna, "Mail")
    with clock_moved(-62), office.never_arrives("send_message"):
        reply = getattr(office, sender).call("send-message", processInstanceId=case, messageName="go")
    assert reply.data["outcome"] == "unknown"
    if sender == "anna":
        office.engine.send_message("go", case, {})

    withdraw(office.anna, case)
    assert office.state(case) == state


@pytest.fixture(
    params=[
        {},
        {"unfired_boundary_state": "finished"},
        {"boundaries_and_joins_run": True},
        {"boundaries_and_joins_run": True, "unfired_boundary_state": "finished"},
        {"boundaries_and_joins_run": True, "steps_without_time": "all"},
        {"missing_members": ("previousFlowNodeInstanceId",)},
        {"missing_members": ("previousFlowNodeInstanceId",), "boundaries_and_joins_run": True},
    ],
    ids=str,
)
def any_engine(request, office, monkeypatch):
    for name, value in request.param.items():
        monkeypatch.setattr(office.engine.quirks, name, value)


@pytest.mark.parametrize("process", ["Nudged", "Loop"])
@pytest.mark.parametrize("senders", ["", "own", "own own", "outside", "own outside", "outside own"])
def test_each_message_has_to_be_the_starters_own(office, any_engine, process, senders):
    case = start(office.anna, process)
    for number, sender in enumerate(senders.split()):
        if sender == "own":
            office.anna.do("send-message", processInstanceId=case, messageName="go", payload={"n": number})
        else:
            office.engine.send_message("go", case, {})

    code = withdraw(office.anna, case).data.get("code")

    assert code == ("too_late_to_withdraw" if "outside" in senders else None)


def test_a_message_from_outside_still_counts_once_the_event_has_stopped_waiting(office, any_engine):
    office.engine.send_message("go", case := start(office.anna, "Nudged"), {})
    office.finish(office.anna, case)

    assert withdraw(office.anna, case).data.get("code") == "too_late_to_withdraw"


def test_the_starters_lost_message_does_not_stand_for_a_later_one(office, any_engine):
    case = start(office.anna, "Nudged")
    with clock_moved(-62), office.never_arrives("send_message"):
        office.anna.refused("send-message", processInstanceId=case, messageName="go")
    office.engine.send_message("go", case, {})

    assert withdraw(office.anna, case).data.get("code") == "too_late_to_withdraw"


@pytest.mark.parametrize(("process", "left"), [("Aside", {"Approve", "React"}), ("Instead", {"React"})])
def test_a_message_that_starts_an_event_sub_process_counts(office, process, left):
    untouched, case = start(office.anna, process), start(office.anna, process)
    office.engine.send_message("go", case, {})

    assert not withdraw(office.anna, untouched).is_error
    assert {task["flowNodeId"] for task in office.engine.tasks(processModelId=process)} == left
    assert withdraw(office.anna, case).data.get("code") == "too_late_to_withdraw"


def test_the_message_that_began_a_case_does_not_count(office):
    case = start(office.anna, "Ordered")
    assert withdraw(office.anna, case).data["state"] == "terminated"
