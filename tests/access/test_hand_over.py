"""Rule 7: handing a task to a colleague, or back to its lane."""

import time
from functools import partial
from unittest import mock

import pytest

from processcube_mcp.access.tasks import Tasks
from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.errors import EngineRefusal, OutcomeUnknown
from processcube_mcp.errors import Unavailable
from processcube_mcp.records.table import RecordTable
from tests.access.staff import (
    CLAIM,
    NO,
    YES,
    follows,
    hand_over,
    inbox,
    request,
    sent_back,
    start,
)
from tests.support.diagrams import manual_task, parallel, user_task
from tests.support.office import at_once

DIAGRAMS = [
    CLAIM,
    request(
        "Checked",
        parallel(
            [manual_task("Enter")], [manual_task("Check", properties={"mcpFourEyes": "true"})], lane="Manager"
        ),
    ),
    request("Own", manual_task("Post", lane="Employee"), manual_task("Stamp", lane="Manager")),
    request("Manual", manual_task("Stamp", lane="Manager")),
    request(
        "Left",
        user_task("Sign", name="Sign", lane="Manager", properties={"engine.assignUserIds": "['e-gone']"}),
    ),
]


@pytest.mark.parametrize("giver", ["max", "head", "olga"])
def test_a_reserved_task_is_handed_over_by_its_holder_an_overseer_or_an_operator(office, case, giver):
    office.max.do("reserve-usertask", taskId=(task := office.task(case)))

    assert hand_over(getattr(office, giver), task, "Lena")["reservedBy"] == "lena"
    assert office.engine.tasks(flowNodeInstanceId=task)[0]["actualOwnerId"] == "e-lena"
    assert office.refusal(office.max, case, YES) == "no_such_task"
    office.finish(office.lena, case, YES)


def test_a_sick_colleagues_task_is_freed_but_not_by_just_anyone(office, case):
    office.max.do("reserve-usertask", taskId=(task := office.task(case)))

    for user in (office.lena, office.anna, office.guest):
        assert hand_over(user, task)["code"] == "no_such_task"
    assert hand_over(office.head, task)["outcome"] == "done"
    assert office.who_has(case, ["lena", "max"]) == {"lena", "max"}
    office.finish(office.lena, case, YES)


def test_freeing_another_lanes_task_does_not_show_the_case_to_the_starters_colleagues(office, case):
    assert hand_over(office.max, office.task(case))["outcome"] == "done"
    assert not follows(office.ben, case)


def test_a_manual_task_is_handed_over_and_freed(office):
    task = office.task(case := start(office.anna, "Manual"))

    hand_over(office.max, task, "lena")
    assert office.who_has(case, ["lena", "max"]) == {"lena"}
    assert inbox(office.lena, case)[0]["reservedBy"] == "lena"
    assert office.refusal(office.max, case) == "no_such_task"

    hand_over(office.lena, task)
    assert office.finish(office.max, case)["state"] == "finished"


def test_whoever_wants_to_reserve_a_manual_task_learns_how_to_take_it(office):
    task = office.task(case := start(office.anna, "Manual"))

    assert "hand-over-usertasks" in office.max.refused("reserve-usertask", taskId=task)
    hand_over(office.max, task, "max")

    assert office.who_has(case, ["lena", "max"]) == {"max"}


@pytest.mark.parametrize(("to", "holders"), [("max", {"max"}), (None, {"lena", "max"})])
def test_a_task_of_an_unknown_assignee_is_freed(office, to, holders):
    case = start(office.anna, "Left")
    [stuck] = inbox(office.olga, case, whose="team")
    assert "unknown user (e-gone)" in stuck["nobodyCanFinish"]

    hand_over(office.olga, stuck["taskId"], to)

    assert office.who_has(case, ["lena", "max", "ben"]) == holders
    assert "nobodyCanFinish" not in inbox(office.olga, case, whose="team")[0]


@pytest.mark.parametrize(("to", "holders"), [("ben", {"ben"}), (None, {"anna", "ben", "lena"})])
def test_a_personal_task_goes_to_a_colleague_or_the_whole_lane(office, case, to, holders):
    office.finish(office.max, case, NO)

    hand_over(office.anna, office.task(case), to)

    assert office.who_has(case) == holders
    assert office.finish(office.ben, case, {"iban": "DE01"})["state"] == "finished"


def test_the_refusal_is_the_same_for_whoever_cannot_take_a_task(office):
    task = office.task(start(office.lena, "Claim"))

    # One is unknown, one lacks the lane, one only reads, and one started the case.
    first, *others = (hand_over(office.olga, task, to) for to in ("nobody", "carl", "auditor", "lena"))

    assert (first["code"], first["candidates"]) == ("cannot_take", ["max"])
    assert others == [first] * 3
    assert not office.engine.tasks(flowNodeInstanceId=task)[0].get("actualOwnerId")


def test_a_task_is_not_handed_to_whoever_decided_before(office, case):
    office.finish(office.lena, case, YES)
    assert hand_over(office.olga, office.task(case), "lena")["candidates"] == ["carl"]


def test_at_most_five_are_suggested_and_an_ambiguous_name_is_refused(make_stack):
    stack = make_stack(CLAIM)
    for number in range(7):
        name = "Kim" if number < 2 else f"user{number}"
        stack.assistant(stack.token(f"id{number}", "manager", username=name)).do("whoami")
    start(stack.user("anna", "employee"), "Claim")
    olga, task = stack.user("olga", "operator"), stack.engine.tasks()[0]["flowNodeInstanceId"]

    assert len(hand_over(olga, task, "nobody")["candidates"]) == 5
    refusal = hand_over(olga, task, "kim")
    assert (refusal["code"], sorted(refusal["candidates"])) == ("ambiguous_name", ["Kim (id0)", "Kim (id1)"])
    assert hand_over(olga, task, "id1")["outcome"] == "done"
    assert stack.engine.tasks()[0]["actualOwnerId"] == "id1"


def test_a_read_only_member_neither_hands_over_nor_notes_nor_withdraws(office):
    task = office.task(case := office.engine.start("Manual", owner_id="auditor"))
    calls = {
        "hand-over-usertasks": {"taskIds": [task], "to": "max"},
        "add-note": {"taskId": task, "text": "Seen."},
        "terminate-process-instance": {"processInstanceId": case},
    }

    for name, arguments in calls.items():
        reply = office.auditor.rpc("tools/call", {"name": name, "arguments": arguments})
        assert "error" in reply or reply["result"]["isError"]
    [row] = inbox(office.auditor, case)
    assert not {"notes", "reservedBy"} & row.keys()


def hand_overs_fail():
    update = RecordTable.update

    async def fail(table, key, **changes):
        if any(name.startswith("handed:") for name in changes.get("members", ())):
            raise Unavailable("The table is away.")
        return await update(table, key, **changes)

    return mock.patch.object(RecordTable, "update", fail)


def reply_is_lost(method):
    send = getattr(Engine, method)

    async def lose(*given):
        await send(*given)
        raise OutcomeUnknown("no reply")

    return mock.patch.object(Engine, method, lose)


@pytest.mark.parametrize("fault", ["table", "request", "reply"])
@pytest.mark.parametrize(("to", "holders"), [("lena", {"lena"}), (None, {"anna", "ben", "lena"})])
def test_a_repeat_completes_a_hand_over_that_broke_off(office, case, monkeypatch, fault, to, holders):
    hand_over(office.anna, task := office.task(sent_back(office, case)), "ben")
    method, now = "reserve" if to else "cancel_reservation", time.time
    faults = {
        "table": hand_overs_fail(),
        "request": office.never_arrives(method),
        "reply": reply_is_lost(method),
    }

    with faults[fault]:
        hand_over(office.ben, task, to)
    monkeypatch.setattr(time, "time", lambda: now() + 61)

    assert hand_over(office.ben, task, to)["outcome"] in ("done", "duplicate")
    assert office.who_has(case) == holders
    assert all(follows(getattr(office, name), case) for name in holders)


def test_a_task_stays_personal_if_the_engine_refuses_to_free_it(office, case):
    office.anna.do("reserve-usertask", taskId=(task := office.task(sent_back(office, case))))

    with mock.patch.object(Engine, "cancel_reservation", side_effect=EngineRefusal(403)):
        assert hand_over(office.anna, task)["outcome"] == "refused"
    office.anna.do("reserve-usertask", taskId=task, release=True)

    assert office.who_has(case) == {"anna"}


def test_a_manual_task_goes_back_to_its_lane_once_it_is_closed_to_its_receiver(office):
    hand_over(office.max, office.task(case := start(office.anna, "Checked"), "Check"), "lena")

    office.finish(office.lena, case, node="Enter")

    assert office.finish(office.max, case)["state"] == "finished"


def test_a_release_does_not_free_a_manual_task_that_has_just_been_handed_on(office):
    hand_over(office.olga, task := office.task(case := start(office.anna, "Manual")), "lena")
    olga = office.stack.assistant(office.olga.token, handler=office.stack.new_handler())
    find, pending = Tasks.find, ["max"]

    async def find_and_hand_on(*given, **options):
        found = await find(*given, **options)
        if pending:
            at_once(partial(hand_over, olga, task, pending.pop()))
        return found

    with mock.patch.object(Tasks, "find", find_and_hand_on):
        office.lena.refused("reserve-usertask", taskId=task, release=True)

    assert office.who_has(case, ["lena", "max"]) == {"max"}


@pytest.mark.parametrize("kind", ["user", "manual"])
def test_a_task_that_was_given_to_its_lane_goes_back_there_when_released(office, case, kind):
    case = sent_back(office, case) if kind == "user" else start(office.anna, "Own")
    hand_over(office.anna, task := office.task(case))
    hand_over(office.ben, task, "lena")

    office.lena.do("reserve-usertask", taskId=task, release=True)

    assert office.who_has(case) == {"anna", "ben", "lena"}


def test_a_repeated_start_does_not_offer_a_task_that_was_handed_on(office):
    repeat = partial(office.anna.do, "start-process", processModelId="Own", requestId="handed-on")
    hand_over(office.anna, office.task(repeat()["processInstanceId"]), "ben")

    again = repeat()

    assert again["duplicate"]
    assert again["next"] == [{"name": "Post", "lane": "Employee", "reservedBy": "ben"}]


@pytest.mark.parametrize("process", ["Left", "Manual"])
def test_a_task_that_is_listed_twice_is_handed_over_once(office, process):
    task = office.task(start(office.anna, process))
    results = office.olga.do("hand-over-usertasks", taskIds=[task] * 2, to="Lena")["results"]
    assert sorted(each["outcome"] for each in results) == ["done", "duplicate"]
