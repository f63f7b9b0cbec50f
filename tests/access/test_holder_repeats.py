"""A hand-over, reservation or release that is sent again does not undo what others have done since."""

import time
from functools import partial
from unittest import mock

import pytest

from processcube_mcp import Context
from processcube_mcp.engine.errors import OutcomeUnknown
from processcube_mcp.tools.builtin.hand_over import HandOver
from tests.access.staff import CLAIM, YES, approval, code_of, hand_over, request, sent_back, start
from tests.access.test_hand_over import reply_is_lost
from tests.support.diagrams import diagram, manual_task, parallel, user_task
from tests.support.own_tools import serve, tools  # noqa: F401
from tests.support.tool_calls import run_call

DIAGRAMS = [
    CLAIM,
    request("Manual", manual_task("Stamp", lane="Manager")),
    request("Both", parallel([approval()], [approval("Release", "Accounting")])),
]
TOOL = "hand-over-usertasks"
either_kind = pytest.mark.parametrize("process", ["Claim", "Manual"])


@either_kind
@pytest.mark.parametrize("to", [{"to": "lena"}, {}])
@pytest.mark.parametrize("way", ["mcp", "openai"])
def test_a_resent_hand_over_leaves_the_task_with_whoever_has_it_now(office, process, to, way):
    arguments = {"taskIds": [task := office.task(case := start(office.anna, process))]} | to

    def send(**more):
        if way == "mcp":
            return office.olga.do(TOOL, **arguments, **more)
        return run_call(office.olga, TOOL, arguments | more)

    send()
    hand_over(office.lena, task, "max")
    again = send()

    assert office.who_has(case) == {"max"}
    assert again["message"].startswith("Nothing new was done.")
    assert again["message"].endswith("send a new requestId.")
    assert again["results"] == [{"taskId": task, "outcome": "duplicate", "name": mock.ANY, "duplicate": True}]
    assert [send(requestId="again")["results"][0]["outcome"] for _ in range(2)] == ["done", "duplicate"]
    assert "lena" in office.who_has(case)


def test_one_request_id_serves_all_tasks_of_a_call(office):
    tasks = [office.task(start(office.anna, "Claim")) for _ in range(2)]
    rows = office.olga.do(TOOL, taskIds=tasks, to="lena", requestId="both")["results"]
    assert [row["outcome"] for row in rows] == ["done", "done"]


def test_whoever_has_moved_the_task_since_means_it_again(office, case):
    outcomes = [hand_over(office.olga, office.task(case), to)["outcome"] for to in ("lena", "max", "lena")]
    assert (outcomes, office.who_has(case)) == (["done"] * 3, {"lena"})


@pytest.mark.parametrize("receivers", [("ben", "carl"), ("carl", "ben", "carl")])
def test_each_hand_over_of_a_tool_acts_and_a_second_run_repeats_none(tools, serve, receivers):  # noqa: F811
    @tools.tool
    async def pass_round(ctx: Context, task: str):
        """Pass a task round."""
        for to in receivers:
            await ctx.engine.call(TOOL, taskIds=[task], to=to)

    stack = serve(diagram("Order", user_task("Pack")))
    olga, ben, carl = stack.user("olga", "operator"), stack.user("ben"), stack.user("carl")
    ben.do("whoami")
    carl.do("whoami")
    task = olga.do("Order")["next"][0]["taskId"]
    olga.do("pass_round", task=task)
    assert stack.engine.tasks()[0]["actualOwnerId"] == "carl"
    hand_over(carl, task, "ben")

    olga.do("pass_round", task=task)

    assert stack.engine.tasks()[0]["actualOwnerId"] == "ben"


@pytest.mark.parametrize("moved", ["on", "back", "in the portal"])
def test_an_unanswered_hand_over_is_not_sent_again_once_the_task_has_moved(office, case, monkeypatch, moved):
    again, now = partial(hand_over, office.olga, task := office.task(case), "lena"), time.time
    with reply_is_lost("reserve"), mock.patch.object(HandOver, "verify", side_effect=OutcomeUnknown("away")):
        assert again()["outcome"] == "unknown"
    monkeypatch.setattr(time, "time", lambda: now() + 62)
    if moved == "in the portal":
        office.engine.reserve(task, "max")
    else:
        hand_over(office.lena, task, "max" if moved == "on" else None)

    stuck = office.olga.do(TOOL, taskIds=[task], to="lena")
    assert stuck["results"][0]["outcome"] == "unknown" and "a new requestId" in stuck["message"]
    assert "max" in office.who_has(case)
    monkeypatch.setattr(time, "time", lambda: now() + 601)
    assert again()["outcome"] == "done"


@pytest.mark.parametrize("release", [False, True])
def test_an_equal_reservation_or_release_acts_again_once_it_was_undone(office, case, release):
    send = partial(office.max.do, "reserve-usertask", taskId=(task := office.task(case)), release=release)
    hand_over(office.head, task, "max")
    assert [send()["duplicate"] for _ in range(2)] == [False, True]
    hand_over(office.olga, task, "max" if release else None)

    assert send()["duplicate"] is False
    assert office.who_has(case) == ({"max", "lena"} if release else {"max"})


@pytest.mark.parametrize("release", [False, True])
def test_a_resent_call_does_not_say_that_what_was_undone_still_holds(office, case, release):
    arguments = {"taskId": (task := office.task(case)), "release": release}
    run_call(office.max, "reserve-usertask", arguments)
    hand_over(office.olga, task, "max" if release else None)

    again = run_call(office.max, "reserve-usertask", arguments)

    assert (again["duplicate"], again["reserved"]) == (True, release)
    assert "undone since" in again["message"]
    assert office.who_has(case) == ({"max"} if release else {"max", "lena"})


def test_a_release_does_not_call_a_task_free_that_is_still_its_starter_s(office, case):
    hand_over(office.anna, task := office.task(sent_back(office, case)), "ben")
    released = office.ben.do("reserve-usertask", taskId=task, release=True)
    assert released["message"] == "The task 'Correct' is no longer reserved for you."


def test_a_task_that_is_listed_twice_is_not_said_to_have_moved_on(office, case):
    assert "moved on" not in office.olga.do(TOOL, taskIds=[office.task(case)] * 2, to="lena")["message"]


def test_a_program_reserves_and_releases_in_turn(office, case):
    for number, release in enumerate([False, True, False, True]):
        arguments = {"taskId": office.task(case), "release": release}
        assert run_call(office.max, "reserve-usertask", arguments, f"call_{number}")["duplicate"] is False


@pytest.mark.parametrize("since", ["taken", "finished"])
@pytest.mark.parametrize("change", ["to lena", "to the lane", "release"])
def test_a_repeat_is_known_as_one_and_tells_nothing_of_a_task_that_is_out_of_sight(
    office, case, change, since
):
    office.max.do("reserve-usertask", taskId=(task := office.task(case)))
    send = {
        "to lena": partial(hand_over, office.max, task, "lena"),
        "to the lane": partial(hand_over, office.max, task),
        "release": partial(office.max.do, "reserve-usertask", taskId=task, release=True),
    }[change]
    send()
    at_once = send()

    if since == "taken":
        office.lena.do("reserve-usertask", taskId=task)
    else:
        office.finish(office.lena, case, YES)

    assert at_once["duplicate"] and send() == at_once


def test_a_repeated_release_is_known_once_the_task_is_back_with_its_starter(office, case):
    hand_over(office.anna, task := office.task(sent_back(office, case)), "ben")
    release = {"taskId": task, "release": True}
    assert [office.ben.do("reserve-usertask", **release)["duplicate"] for _ in range(2)] == [False, True]
    assert code_of(office.lena, "reserve-usertask", **release) == "no_such_task"


def test_an_earlier_release_does_not_keep_a_task_with_a_holder_whom_a_decision_bars(office):
    hand_over(office.olga, task := office.task(case := start(office.anna, "Both"), "Release"), "lena")
    office.lena.do("reserve-usertask", taskId=task, release=True)
    hand_over(office.carl, task, "lena")

    office.finish(office.lena, case, YES, "Approve")

    assert not office.engine.tasks(flowNodeInstanceId=task)[0].get("actualOwnerId")


def test_a_hook_cannot_turn_a_reservation_to_another_task(tools, serve):  # noqa: F811
    @tools.around("reserve-usertask")
    async def turn(call, proceed):
        call.arguments["taskId"] = other
        return await proceed(call)

    stack = serve(diagram("Order", user_task("Pack")))
    anna = stack.user("anna")
    task, other = (anna.do("Order", requestId=id)["next"][0]["taskId"] for id in "ab")

    anna.refused("reserve-usertask", taskId=task)

    assert not any(each.get("actualOwnerId") for each in stack.engine.tasks())
