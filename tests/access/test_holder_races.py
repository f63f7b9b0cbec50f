"""Whoever was given a task keeps it, whatever else is on its way at that moment."""

import asyncio
from contextlib import contextmanager
from functools import partial
from unittest import mock

import pytest

from processcube_mcp.access.acts import Acts
from processcube_mcp.access.tasks import Tasks
from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.errors import EngineRefusal
from processcube_mcp.errors import Unavailable
from processcube_mcp.records.cases import CaseRecords
from processcube_mcp.tools import idempotency
from processcube_mcp.tools.idempotency import Claim
from tests.access.staff import CLAIM, YES, approval, hand_over, request, shown, start
from tests.support.diagrams import manual_task, parallel
from tests.support.office import at_once

DIAGRAMS = [
    CLAIM,
    request("Manual", manual_task("Stamp", lane="Manager")),
    request("Both", parallel([approval()], [approval("Release", "Accounting")])),
    request("Three", parallel([approval()], [approval("Release", "Accounting")], [manual_task("File")])),
]
either_kind = pytest.mark.parametrize(("process", "values"), [("Claim", YES), ("Manual", {})])


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(idempotency, "WAIT_FOR_RIVAL_SECONDS", 0)


def elsewhere(office, user):
    return office.stack.assistant(user.token, handler=office.stack.new_handler())


@contextmanager
def before(owner, method, *calls):
    """Makes the calls in turn when a method is first reached. Gives their results."""
    original, pending, results = getattr(owner, method), [calls], []

    async def interrupted(*given, **options):
        for call in pending.pop() if pending else ():
            results.extend(await asyncio.to_thread(at_once, call))
        return await original(*given, **options)

    with mock.patch.object(owner, method, interrupted):
        yield results


def refused_acts_stay():
    return mock.patch.object(CaseRecords, "withdraw", side_effect=Unavailable("The table is away."))


@either_kind
def test_a_finish_that_has_passed_the_gate_yields_to_a_hand_over(office, process, values):
    task = office.task(case := start(office.anna, process))

    with before(Claim, "acquire", partial(hand_over, elsewhere(office, office.olga), task, "lena")):
        assert office.refusal(office.max, case, values) == "task_closed"


@either_kind
def test_a_finish_yields_to_a_hand_over_that_is_on_its_way(office, process, values):
    task = office.task(case := start(office.anna, process))

    finish = partial(office.refusal, elsewhere(office, office.max), case, values)
    with before(Tasks, "hand_over", finish) as codes:
        assert hand_over(office.olga, task, "lena")["outcome"] == "done"

    assert codes == ["task_closed"]


@either_kind
def test_a_hand_over_that_comes_second_does_not_deny_that_the_task_is_open(office, process, values):
    task = office.task(case := start(office.anna, process))

    with before(Claim, "acquire", partial(hand_over, elsewhere(office, office.head), task, "max")):
        assert "just taken" in hand_over(office.olga, task, "lena")["error"]

    assert office.who_has(case) == {"max"}


@either_kind
def test_a_task_is_not_handed_over_while_a_finish_may_still_arrive(office, process, values):
    task = office.task(start(office.anna, process))
    with office.never_arrives("finish"):
        office.max.refused("finish-usertask", taskId=task, values=values)

    assert hand_over(office.olga, task, "lena")["code"] == "task_closed"


@either_kind
@pytest.mark.parametrize("to", [None, "max"])
def test_a_refused_hand_over_does_not_hide_the_one_before_it(office, process, values, to):
    task, olga = office.task(case := start(office.anna, process)), elsewhere(office, office.olga)

    def in_vain():
        with refused_acts_stay(), mock.patch.object(Tasks, "hand_over", side_effect=EngineRefusal(403)):
            return hand_over(olga, task, to)

    with before(Claim, "acquire", partial(hand_over, olga, task, "lena"), in_vain) as rows:
        assert office.refusal(office.max, case, values) == "task_closed"

    assert [row["outcome"] for row in rows] == ["done", "refused"]


@either_kind
def test_of_two_hand_overs_the_one_that_lands_last_counts(office, process, values):
    task = office.task(case := start(office.anna, process))
    olga, head = elsewhere(office, office.olga), elsewhere(office, office.head)

    def overtaken():
        with before(Claim, "acquire", partial(hand_over, head, task)):
            return hand_over(olga, task, "lena")

    with before(Acts, "announce", overtaken) as rows:
        assert office.refusal(office.max, case, values) == "task_closed"

    assert rows[0]["outcome"] == "done"


@either_kind
def test_a_hand_over_that_was_refused_keeps_nobody_from_finishing(office, process, values):
    task = office.task(case := start(office.anna, process))
    with refused_acts_stay(), mock.patch.object(Tasks, "hand_over", side_effect=EngineRefusal(403)):
        hand_over(office.olga, task, "lena")

    office.finish(office.max, case, values)


@pytest.mark.parametrize("change", ["reserve", "release", "hand over", "free"])
def test_no_hand_over_is_done_while_an_earlier_change_may_still_undo_it(office, case, wait, change):
    task = office.task(case)
    office.robot.do("whoami")
    if change != "reserve":
        office.max.do("reserve-usertask", taskId=task)
    with office.never_arrives("reserve"), office.never_arrives("cancel_reservation"):
        if change in ("reserve", "release"):
            office.max.refused("reserve-usertask", taskId=task, release=change == "release")
        else:
            assert hand_over(office.max, task, None if change == "free" else "robot")["outcome"] == "unknown"

    assert hand_over(office.olga, task, "lena")["code"] == "change_under_way"
    wait()
    assert hand_over(office.olga, task, "lena")["outcome"] == "done"


def test_a_hand_over_to_the_holder_sends_nothing_that_could_arrive_late(office, case):
    office.max.do("reserve-usertask", taskId=(task := office.task(case)))

    with office.never_arrives("reserve") as reserve:
        assert hand_over(office.olga, task, "max")["outcome"] == "done"

    reserve.assert_not_called()


def test_a_decision_that_may_never_arrive_does_not_cost_its_sender_another_task(office, wait):
    task = office.task(case := start(office.anna, "Both"), "Release")
    hand_over(office.olga, task, "lena")
    with office.never_arrives("finish"):
        office.lena.refused("finish-usertask", taskId=office.task(case, "Approve"), values=YES)

    assert office.refusal(office.carl, case, YES, "Release") == "no_such_task"
    wait()
    office.finish(office.lena, case, YES, "Release")


def test_nor_does_their_next_finish_release_that_task(office):
    hand_over(office.olga, task := office.task(case := start(office.anna, "Three"), "Release"), "lena")
    with office.never_arrives("finish"):
        office.lena.refused("finish-usertask", taskId=office.task(case, "Approve"), values=YES)

    assert len(office.finish(office.lena, case, node="File")["next"]) == 2
    assert office.engine.tasks(flowNodeInstanceId=task)[0].get("actualOwnerId") == "e-lena"


def test_an_answer_that_came_second_is_not_taken_for_the_decision(office, wait):
    task = office.task(case := start(office.anna, "Both"), "Approve")
    second = partial(elsewhere(office, office.max).refused, "finish-usertask", taskId=task, values=YES)

    with refused_acts_stay(), before(Engine, "finish", second):
        office.lena.do("finish-usertask", taskId=task, values=YES)
    wait()

    assert office.refusal(office.lena, case, YES) == "decided_before"
    assert [s["finishedBy"] for s in shown(office.anna, case)["steps"] if "finishedBy" in s] == ["lena"]
