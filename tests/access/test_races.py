"""The rules hold for calls at the same moment, and while the records cannot be read."""

import asyncio
import json
import time
from contextlib import nullcontext
from functools import partial
from unittest import mock

import pytest

from processcube_mcp.aws import Table
from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.errors import EngineRefusal
from processcube_mcp.errors import Unavailable
from processcube_mcp.records.cases import CaseRecords
from processcube_mcp.records.table import RecordTable
from tests.access.staff import (
    CLAIM,
    YES,
    approval,
    code_of,
    request,
    running_office,
    start,
    withdraw,
)
from tests.support.diagrams import parallel, user_task
from tests.support.office import at_once
from tests.support.tool_calls import run_calls, tool_call

DIAGRAMS = [
    CLAIM,
    request("Both", parallel([approval()], [approval("Release", "Accounting")])),
    request("Filled", user_task("Fill", lane="Employee"), approval()),
]


@pytest.fixture(scope="module")
def elsewhere(office):
    """A second instance of the function, for what happens at the same moment."""
    return office.stack.new_handler()


def decisions(office):
    case = start(office.anna, "Both")
    return case, [{"taskId": office.task(case, node), "values": YES} for node in ("Approve", "Release")]


def test_of_two_decisions_by_one_person_at_once_exactly_one_passes(office, elsewhere):
    lenas = (office.lena, office.stack.assistant(office.lena.token, handler=elsewhere))
    for _ in range(4):
        case, items = decisions(office)

        pairs = zip(lenas, items, strict=True)
        replies = at_once(*(partial(lena.call, "finish-usertask", **item) for lena, item in pairs))

        assert [reply.data["code"] for reply in replies if reply.is_error] == ["decided_before"]
        assert len(office.engine.tasks(processInstanceId=case)) == 1


def test_of_two_decisions_in_one_batch_exactly_one_passes_and_a_colleague_takes_the_other(office):
    case, items = decisions(office)

    results = office.lena.do("finish-usertasks", tasks=items)["results"]

    assert sorted((row["outcome"], row.get("code")) for row in results) == [
        ("done", None),
        ("refused", "decided_before"),
    ]
    assert office.finish(office.robot, case, YES)["state"] == "finished"


def test_of_two_decisions_in_one_openai_request_exactly_one_passes(office):
    case, items = decisions(office)

    outputs = run_calls(office.lena, *(tool_call("finish-usertask", item, item["taskId"]) for item in items))

    assert sum("decided_before" in json.dumps(output) for output in outputs) == 1
    assert len(office.engine.tasks(processInstanceId=case)) == 1


def test_a_refused_answer_is_no_decision(office):
    case, (first, second) = decisions(office)
    office.lena.refused("finish-usertask", taskId=first["taskId"], values={"approved": "perhaps"})

    office.lena.do("finish-usertask", **second)
    assert office.finish(office.max, case, YES)["state"] == "finished"


def test_of_a_withdrawal_and_a_finish_at_once_exactly_one_happens(office, elsewhere):
    anna = office.stack.assistant(office.anna.token, handler=elsewhere)
    for _ in range(4):
        task = office.task(case := start(office.anna, "Claim"))

        withdrawn, finished = at_once(
            partial(withdraw, anna, case),
            partial(office.max.call, "finish-usertask", taskId=task, values=YES),
        )

        assert withdrawn.is_error != finished.is_error
        assert office.state(case) == ("running" if withdrawn.is_error else "terminated")
        assert (office.engine.steps(flowNodeInstanceId=task)[0]["state"] == "finished") == withdrawn.is_error


@pytest.mark.parametrize("first", ["withdraw", "finish"])
def test_what_is_on_its_way_to_the_engine_rules_out_the_other(office, elsewhere, case, first):
    """The second call is made when the first has passed every check, and the engine shows nothing yet."""
    finish = ("finish-usertask", {"taskId": office.task(case), "values": YES})
    terminate = ("terminate-process-instance", {"processInstanceId": case})
    calls = [(office.anna, *terminate), (office.max, *finish)]
    (one, name, arguments), (other, other_name, other_arguments) = (
        calls if first == "withdraw" else calls[::-1]
    )
    rival = office.stack.assistant(other.token, handler=elsewhere)
    method = "terminate" if first == "withdraw" else "finish"
    send, codes = getattr(Engine, method), []

    async def send_late(*given):
        codes.append(at_once(lambda: code_of(rival, other_name, **other_arguments))[0])
        await send(*given)

    with mock.patch.object(Engine, method, send_late):
        one.do(name, **arguments)

    assert codes == ["task_closed" if first == "withdraw" else "too_late_to_withdraw"]


def test_a_task_is_closed_while_its_cases_records_cannot_be_read(office):
    own, personal = start(office.lena, "Claim"), start(office.anna, "Filled")

    with mock.patch.object(Table, "batch_get", side_effect=Unavailable("The table is away.")):
        replies = [
            office.lena.call("finish-usertask", taskId=office.task(own), values=YES),
            office.ben.call("finish-usertask", taskId=office.task(personal)),
            office.ben.call("get-usertask", taskId=office.task(personal)),
            office.ben.call("get-process-instance", processInstanceId=personal),
            office.ben.call("query-userTasks", processInstanceId=personal),
        ]

    assert all(reply.is_error and "The table is away." in reply.text for reply in replies)
    assert office.task(own, "Approve") and office.task(personal, "Fill")


def first_act_arrives_late():
    update, pauses = RecordTable.update, [0.2]

    async def delay(table, key, **changes):
        if key.startswith("instance#") and pauses:
            await asyncio.sleep(pauses.pop())
        return await update(table, key, **changes)

    return mock.patch.object(RecordTable, "update", delay)


def test_a_finish_that_could_not_be_listed_leaves_no_act_behind(office, case):
    away = mock.patch.object(Table, "batch_put", side_effect=Unavailable("The table is away."))
    with away, first_act_arrives_late():
        office.max.refused("finish-usertask", taskId=office.task(case), values=YES)
    # A write that was left behind would go on with the next requests.
    time.sleep(0.2)
    office.max.do("add-note", taskId=office.task(case), text="Later.")

    assert not withdraw(office.anna, case).is_error


def test_of_two_decisions_in_a_batch_one_passes_also_as_the_last_within_the_limit(
    emulator, issuer, monkeypatch
):
    # The test stays within one minute.
    now, began = time.time, time.time()
    monkeypatch.setattr(time, "time", lambda: now() - began % 60)
    with running_office(emulator, issuer, *DIAGRAMS, writes_per_minute=1) as office:
        _, items = decisions(office)
        # The other's act is still there by then.
        with first_act_arrives_late(), mock.patch.object(CaseRecords, "withdraw"):
            results = office.lena.call("finish-usertasks", tasks=items).data["results"]

    assert sorted(row.get("code", row["outcome"]) for row in results) == ["done", "rate_limit"]


@pytest.mark.parametrize("amount", [1, 2], ids=["equal payload", "another"])
@pytest.mark.parametrize("is_refused", [False, True])
def test_an_unconfirmed_start_keeps_its_starter_when_a_colleague_uses_its_correlation_id(
    office, monkeypatch, is_refused, amount
):
    label = {"processModelId": "Claim", "correlationId": f"trip-{is_refused}-{amount}"}
    with mock.patch.object(CaseRecords, "confirm_start", side_effect=Unavailable("The table is away.")):
        case = office.lena.do("start-process", **label, payload={"amount": 1})["processInstanceId"]
    # An equal start has to wait so long.
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 67)

    with mock.patch.object(Engine, "start", side_effect=EngineRefusal(400)) if is_refused else nullcontext():
        assert office.ben.call("start-process", **label, payload={"amount": amount}).is_error == is_refused

    assert office.who_has(case) == {"max"}


def test_an_unconfirmed_start_keeps_its_starter_through_a_repeat_that_cannot_confirm_it_either(office):
    start = {"processModelId": "Claim", "correlationId": "repeated", "payload": {"amount": 1}}
    with mock.patch.object(CaseRecords, "confirm_start", side_effect=Unavailable("The table is away.")):
        first, repeat = (office.lena.do("start-process", **start) for _ in range(2))

    assert repeat["duplicate"] and office.who_has(first["processInstanceId"]) == {"max"}
