"""A search for cases answers the same, whatever the data that its caller may not see."""

import asyncio
import json
import random
import re
from datetime import UTC, datetime, timedelta

import pytest

from processcube_mcp import limits
from processcube_mcp.access import history, search, task_queries, text_search
from processcube_mcp.engine.transport import Transport
from processcube_mcp_local.engine import Quirks
from tests.support.diagrams import diagram, field, script, user_task

WORDS = ("alpha", "Beta", "gamma", "4711", "0815", "antrag")
CHECK = user_task("Check", lane="clerk", fields=[field("remark"), field("pin", "password")])
REVIEW = user_task("Review", lane="hr", fields=[field("verdict")])
DIAGRAMS = (
    # Its first task shows the payload.
    diagram("Direct", CHECK, REVIEW, start_lane="post"),
    diagram(
        "Hidden",
        script("Add", "return {shown: [...token.current.reversed].reverse().join('')};", lane="hr"),
        CHECK,
        REVIEW,
        start_lane="post",
        properties={"mcpSubject": "Antrag {title}"},
    ),
)


def office(make_stack, seed, hidden_seed):
    """`seed` decides all that the clerk sees."""
    shown, hidden = random.Random(seed), random.Random(hidden_seed)
    stack = make_stack(*DIAGRAMS, quirks=Quirks(search_case=shown.choice(["as_asked", "ascii"])))
    engine, began = stack.engine, datetime(2026, 1, 1, tzinfo=UTC)

    def secret(beside=""):
        """A text that is entered together with a password, and holds it, would be hidden too."""
        words = [each for each in WORDS if each != beside]
        return " ".join(hidden.sample(words, 0 if hidden_seed == 0 else hidden.randint(1, 5)))

    for number in range(24):
        at, word, steps = began + timedelta(hours=number), shown.choice(WORDS), shown.randint(0, 2)
        if shown.random() < 0.25:
            case = engine.start("Direct", {"shown": word, "pin": secret(word)}, at=at)
        else:
            payload = {"reversed": word[::-1], "title": shown.choice([*WORDS, *"xyzxyz"]), "secret": secret()}
            case = engine.start("Hidden", payload, at=at)
        remark = shown.choice(WORDS)
        for result in [{"remark": remark, "pin": secret(remark)}, {"verdict": secret()}][:steps]:
            (task,) = engine.tasks(processInstanceId=case)
            engine.finish(task["flowNodeInstanceId"], result, at=at + timedelta(minutes=1))
    return stack


def answers(user):
    """Every page in full. Ids are numbered as they come, and a cursor is random but for its length."""
    said, ids = [], {}
    for text in (*WORDS, "alpha 4711"):
        for asked in ({"limit": 2}, {"limit": 4, "state": "finished"}):
            cursor = {}
            while cursor is not None:
                facts = user.do("query-process-instances", text=text, **asked, **cursor)
                cursor = {"cursor": facts["nextCursor"]} if "nextCursor" in facts else None
                said.append(
                    json.dumps(facts | {"nextCursor": len(facts.get("nextCursor", "")), "text": text})
                )
    uuid = r"[0-9a-f]{8}-[0-9a-f-]{27}|http://[\d.:]+"
    return [re.sub(uuid, lambda id: str(ids.setdefault(id[0], len(ids))), each) for each in said]


@pytest.mark.parametrize("is_history_long", [False, True])
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_answers_depend_on_visible_data_alone(make_stack, monkeypatch, seed, is_history_long):
    if is_history_long:
        monkeypatch.setattr(task_queries, "ENDED_PER_PAGE", 4)
        monkeypatch.setattr(text_search, "SUBJECTS_PER_PAGE", 4)
    without, with_secrets = (answers(office(make_stack, seed, n).user("c", "clerk")) for n in (0, seed + 1))
    assert without == with_secrets
    assert any("Older cases" in each for each in without) == is_history_long
    assert any("processInstanceId" in each for each in without)


def test_in_a_long_history_an_old_case_is_found_in_one_call(make_stack, monkeypatch):
    monkeypatch.setattr(task_queries, "ENDED_PER_PAGE", 4)
    monkeypatch.setattr(text_search, "SUBJECTS_PER_PAGE", 4)
    stack = make_stack(*DIAGRAMS)
    payloads = [("Direct", {"shown": "RE-101"}), ("Hidden", {"reversed": "202-ER", "title": "RE-303"})]
    for days, (process, payload) in enumerate([*payloads, *[("Hidden", {"reversed": "x"})] * 12], -20):
        at = datetime.now(UTC) + timedelta(days=days)
        (task,) = stack.engine.tasks(processInstanceId=stack.engine.start(process, payload, at=at))
        stack.engine.finish(task["flowNodeInstanceId"], {}, at=at)
    clerk = stack.user("c", "clerk")

    def found(text):
        facts = clerk.do("query-process-instances", text=text)
        return len(facts["processInstances"]), facts.get("total"), "olderCasesLeftOut" in facts

    assert found("RE-101") == found("RE-303") == (1, None, True)
    assert (found("RE-202"), found("RE-404")) == ((1, 1, False), (0, 0, False))
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0)
    assert found("RE-202") == (0, None, True)


def test_the_rows_beside_a_sum_reach_as_far_back_as_it_does(make_stack, monkeypatch):
    monkeypatch.setattr(task_queries, "ENDED_PER_PAGE", 4)
    stack = make_stack(*DIAGRAMS)
    for days, supplier in enumerate(["Meier", *["other"] * 8, "Meier"], -20):
        at = datetime.now(UTC) + timedelta(days=days)
        (task,) = stack.engine.tasks(processInstanceId=stack.engine.start("Direct", {"shown": "x"}, at=at))
        stack.engine.finish(task["flowNodeInstanceId"], {"supplier": supplier, "amount": 5}, at=at)
    facts = stack.user("c", "clerk").do("query-process-instances", text="Meier", sum="amount")
    assert (len(facts["processInstances"]), facts["total"], facts["sum"]) == (2, 2, 10)


def crowded(make_stack, policy=""):
    """Only hidden payloads and colleagues' personal tasks hold the word "burnout"."""
    hide = script("Hide", "return {};", lane="hr")
    stack = make_stack(
        diagram("Sick", user_task("Fill", lane="staff"), hide, CHECK, REVIEW, start_lane="staff"),
        policy=policy,
    )
    colleague, began = stack.user("colleague", "staff"), datetime.now(UTC) - timedelta(days=1)
    colleague.do("whoami")
    for number in range(130):
        at = began + timedelta(minutes=number)
        case = stack.engine.start("Sick", {"n": f"K{number}x", "why": "burnout"}, at=at, owner_id="colleague")
        stack.engine.finish(stack.engine.tasks(processInstanceId=case)[0]["flowNodeInstanceId"], {}, at=at)
    return stack


def never_answer(monkeypatch, in_query):
    read = Transport.read_sized

    def read_or_wait(self, path, *more):
        return asyncio.Event().wait() if in_query in path else read(self, path, *more)

    monkeypatch.setattr(Transport, "read_sized", read_or_wait)


SUBJECT = '[processes.Sick]\nsubject = "{n}"'


@pytest.mark.parametrize("lane", ["staff", "clerk", "operator"])
def test_a_word_in_more_hidden_payloads_than_there_is_time_to_read_is_like_one_in_none(
    make_stack, monkeypatch, lane
):
    user = crowded(make_stack, SUBJECT).user("u", lane)
    monkeypatch.setattr(text_search, "SUBJECTS_PER_PAGE", 50)
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0)
    monkeypatch.setattr(search, "COUNT_SECONDS", 0)
    assert len(user.do("query-process-instances", text="K0x")["processInstances"]) == (lane != "staff")
    never_answer(monkeypatch, "burnout")
    monkeypatch.setattr(search, "TOKEN_SECONDS", 0.3)
    for asked in ({"limit": 1}, {"sum": "n"}):
        hidden, absent = (user.do("query-process-instances", text=t, **asked) for t in ("burnout", "burnoff"))
        assert hidden == absent and "total" not in hidden


@pytest.mark.parametrize("policy", ["", SUBJECT])
@pytest.mark.parametrize("lane", ["staff", "clerk", "operator"])
def test_an_answer_that_leaves_no_case_out_never_has_the_engine_search_payloads(make_stack, lane, policy):
    stack = crowded(make_stack, policy)
    assert stack.user("u", lane).do("query-process-instances", text="burnout")["total"] == 0
    assert stack.engine.requests and not any("burnout" in str(each) for each in stack.engine.requests)


def test_whoever_starts_very_many_cases_finds_an_old_one_by_its_payload_or_result(make_stack, monkeypatch):
    monkeypatch.setattr(history, "OWN_PER_PAGE", 50)
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0)
    shop = make_stack(diagram("P", script("S", "return {parcel: token.current.order + 1000};"))).user("shop")
    ids = [shop.do("P", payload={"order": order})["processInstanceId"] for order in range(4711, 4763)]
    for text in ("4711", "5711"):
        facts = shop.do("query-process-instances", text=text)
        assert [row["processInstanceId"] for row in facts["processInstances"]] == ids[:1]


@pytest.mark.parametrize("why", ["many own cases", "an earlier version"])
def test_no_steps_are_read_of_cases_that_hold_the_word_only_in_hidden_data(make_stack, monkeypatch, why):
    stack = make_stack(DIAGRAMS[1])
    user = stack.user("u", "post", "clerk")
    ids = [stack.engine.start("Hidden", {"reversed": "x", "why": "burnout"}) for _ in range(3)]
    monkeypatch.setattr(text_search, "SUBJECTS_PER_PAGE", 2)
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0)
    if why == "many own cases":
        monkeypatch.setattr(history, "OWN_PER_PAGE", 50)
        for _ in range(60):
            stack.engine.start("Hidden", {"reversed": "x"}, owner_id="u")
    else:
        stack.engine.deploy(DIAGRAMS[1].replace("Antrag", "Gesuch"))
        stack.refresh()
    stack.engine.requests.clear()
    assert user.do("query-process-instances", text="burnout")["processInstances"] == []
    asked = list(map(str, stack.engine.requests))
    assert any("burnout" in each for each in asked)
    assert not any("flow_node_instances" in each and id in each for each in asked for id in ids)


def test_a_search_that_runs_out_of_time_says_how_to_narrow_it(make_stack, monkeypatch):
    user = make_stack(DIAGRAMS[1]).user("u", "clerk")
    user.do("whoami")
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 2)
    never_answer(monkeypatch, "ownerId")
    assert "Narrow it with processModelId" in user.refused("query-process-instances", text="burnout")
