"""The soak in short. The seed fixes the callers' choices; how they interleave is up to the machine."""

import itertools
from unittest.mock import AsyncMock, patch

import pytest
from starlette.responses import Response

from processcube_mcp.access import tasks
from processcube_mcp.access.acts import Acts
from processcube_mcp.access.instances import Instances
from processcube_mcp.access.rules import Guard
from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.errors import OutcomeUnknown
from tests.support.clock import clock_moved
from tests.system.faults.client import Told
from tests.system.soak.claims import CLAIM, Asked, Claimant
from tests.system.soak.office import LANES, MARK, Caller, diagrams
from tests.system.soak.run import compare, is_denied, shortcomings, soak
from tests.system.soak.violations import RULES, Finished, closed_to, violations, was_taken_away


@pytest.mark.slow
def test_nothing_is_doubled_lost_or_seen_across_lanes(emulator, issuer):
    figures = soak(emulator, issuer, operations=200, callers=25, claimants=5, hang_rate=0)

    assert figures["writes"] > 80 and figures["faults"] > 10 and figures["repeats"] > 5, figures
    assert figures["second actions"] > 5 and figures["claim steps"] > 0, figures
    # It ends while the functions still warm up, too early to judge their memory.
    assert set(shortcomings(figures)) <= {"memory"}, figures


def test_two_lost_messages_to_one_step_are_both_settled(make_stack):
    stack = make_stack(*diagrams("red"), policy="shared_lanes = ['red']")
    caller = Caller(0, 1, stack, stack.handler)
    with patch.object(Engine, "send_message", side_effect=OutcomeUnknown("no reply")):
        with clock_moved(-62):
            caller._message()
        caller._message()

    caller.settle(stack.handler)

    assert caller.notes.counts["unknown at first"] == 2
    assert +compare([caller], stack.engine) == {"writes": 2}


def careless(app):
    """An engine that in turn doubles a start, denies one that it made, and keeps failing at one.

    It drops every message, and hears every finish twice.
    """
    turns, fates = itertools.cycle(["twice", "deny", "fail"]), {}

    async def ignore(message):
        pass

    async def serve(scope, receive, send):
        if scope["path"].endswith("/trigger"):
            return await Response(status_code=204)(scope, receive, send)
        if not scope["path"].endswith(("/start", "/finish")):
            return await app(scope, receive, send)
        request = await receive()
        request["body"] += (await receive())["body"] if request.pop("more_body", False) else b""

        async def again():
            return request

        mark = MARK.search(request["body"].decode())[0]
        if mark not in fates:
            fates[mark] = next(turns) if scope["path"].endswith("/start") else "twice"
        if fates[mark] != "fail":
            await app(scope, again, ignore)
        answer = {"twice": app, "deny": Response(status_code=400), "fail": Response(status_code=500)}
        return await answer[fates[mark]](scope, again, send)

    return serve


def test_the_checks_can_fail(emulator, issuer):
    policy = f"open_lanes = {list(LANES)}\nhidden_processes = ['Ticker_red']"
    figures = soak(
        emulator,
        issuer,
        operations=24,
        callers=24,
        claimants=0,
        fault_rate=0,
        wrap_engine=careless,
        policy=policy,
    )

    found = shortcomings(figures | {"megabytes": [100, 105, 110, 115]})
    assert found == [
        "doubled",
        "finished twice",
        "lost",
        "denied",
        "left unknown",
        "seen across lanes",
        "tools missing",
        "memory",
    ], figures


# The endpoint's processes load this as a deployer's file. They then take every equal start for a repeat.
FORGETFUL = """
from processcube_mcp import Tools
from processcube_mcp.access.acts import Acts

async def forget(self, intent, attempt):
    pass

Acts.announce, tools = forget, Tools()
"""


def test_a_second_action_that_is_taken_for_a_repeat_is_counted(emulator, issuer, tmp_path, monkeypatch):
    (tools := tmp_path / "tools.py").write_text(FORGETFUL, encoding="utf-8")
    # This process loads the file too, so later tests need the method back.
    monkeypatch.setattr(Acts, "announce", Acts.announce)
    monkeypatch.setattr(Caller, "work", Caller._start_again)
    figures = soak(emulator, issuer, operations=4, callers=4, claimants=0, fault_rate=0, tools=tools)

    assert figures["swallowed"] == figures["second actions"] > 0, figures
    assert "swallowed" in shortcomings(figures)


@pytest.mark.parametrize("with_rules", [True, False])
def test_each_rule_s_violations_are_counted_without_it(make_stack, monkeypatch, capsys, with_rules):
    if not with_rules:
        monkeypatch.setattr(Guard, "bar", lambda *_: None)
        monkeypatch.setattr(tasks, "is_meant_for", lambda *_, holder_is_barred: True)
        monkeypatch.setattr(tasks.Tasks, "_may_see", lambda *_, team: True)
        monkeypatch.setattr(Instances, "check_withdrawal", AsyncMock())
        monkeypatch.setattr(Acts, "announce", AsyncMock())
    stack = make_stack(CLAIM)
    team = starter, second, third, fourth = [Claimant(n, 1, stack, stack.handler, range(4)) for n in range(4)]
    for person in team:
        person.settle(stack.handler)

    def waiting(case):
        return stack.engine.tasks(processInstanceId=case)

    # At each step the wrong people try first.
    case = starter.start()
    for person in (second, starter, starter, second, third, second, fourth):
        if open_tasks := waiting(case):
            person.finish(*open_tasks)
    assert not waiting(case)
    case = starter.start()
    starter.hand_over(*waiting(case), to=third.number)
    second.finish(*waiting(case))
    third.finish(waiting(case)[0])
    starter.withdraw(case)

    found = violations(team, stack.engine)
    assert [rule for rule in RULES if found[rule]] == ([] if with_rules else list(RULES))
    history = capsys.readouterr().err
    for line in ("user0 hands Fill to user2: done at", "the engine: user1 has finished Fill"):
        assert (line in history) != with_rules


@pytest.mark.parametrize(
    ("hand_overs", "is_violation"),
    [
        ([("done", 1, 2, "filler")], True),
        ([("done", 1, 2, "checker")], False),
        ([("done", 1, 2, "checker"), ("done", 3, 4, "other")], True),
        ([("done", 1, 2, None), ("done", 3, 4, "other")], True),
        ([("done", 1, 4, None), ("done", 2, 3, "other")], False),
        ([("done", 1, 2, "other"), ("not done", 3, 4, "approver")], True),
        ([("done", 1, 2, "other"), ("unknown", 3, 4, "approver")], False),
        ([("done", 8, 10, "other")], True),
        ([("unknown", 1, 2, "other")], False),
        ([("unknown", 1, 2, "other"), ("duplicate", 3, 4, "other")], True),
    ],
)
def test_only_a_last_receiver_whom_the_rules_bar_may_lose_a_task(hand_overs, is_violation):
    finished = {
        "Fill": Finished("1", "filler", 0),
        "Check": Finished("2", "checker", 5),
        "Approve": Finished("3", "approver", 9),
        "Pay": Finished("4", "other", 12),
    }
    asked = [Asked("3", "giver", *each) for each in hand_overs]

    assert (
        was_taken_away(finished["Approve"], asked, closed_to("Approve", "starter", finished)) is is_violation
    )


@pytest.mark.parametrize(
    ("outcomes", "denied"),
    [
        (["not done", "done", "done"], False),
        (["unknown", "not done", "done"], True),
        (["not done"], True),
    ],
)
def test_any_not_done_after_the_write_is_a_denial(outcomes, denied):
    answers = [(10 * number, Told(outcome, {})) for number, outcome in enumerate(outcomes)]
    assert is_denied(answers, "1970-01-01T00:00:05Z") is denied
