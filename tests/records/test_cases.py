"""A case's record under reads and writes that overlap."""

import asyncio
import time
from unittest import mock

import pytest

from processcube_mcp.aws import Aws, Table
from processcube_mcp.errors import Unavailable
from processcube_mcp.records.cases import Act, CaseRecords
from processcube_mcp.records.table import RecordTable


@pytest.fixture
def table(make_stack, monkeypatch):
    monkeypatch.setattr("processcube_mcp.records.cases.MEMBERS_PER_PAGE", 2)
    name = make_stack(refresh=False).settings.records_table
    return RecordTable(Aws(), name)


async def act(table, case, id):
    """One request's act, which is settled at once."""
    records = CaseRecords(table)
    await records.get(case)
    await records.announce(case, Act(id, "anna", "finish", at=1))


async def act_ids(table, case):
    return sorted(each.id for each in (await CaseRecords(table).get(case)).acts)


@pytest.mark.parametrize("arrives", [True, False])
@pytest.mark.parametrize("failing", ["earlier#case", "instance#case"])
def test_no_act_is_lost_or_doubled_when_moves_to_a_page_race_or_break_off(table, failing, arrives):
    update = table.update

    async def fail(key, **changes):
        old = await update(key, **changes) if arrives or key != failing else None
        if key == failing:
            raise Unavailable("No reply.")
        return old

    async def run():
        for id in "ab":
            await act(table, "case", id)
        with mock.patch.object(table, "update", fail), pytest.raises(Unavailable):
            await act(table, "case", "lost")
        for ids in ("cde", "fgh"):
            for id in ids:
                await CaseRecords(table).announce("case", Act(id, "anna", "finish", at=1))
            await asyncio.gather(*(act(table, "case", id.upper()) for id in ids))
        return await act_ids(table, "case")

    assert [id for id in asyncio.run(run()) if id != "lost"] == sorted("abcdefghCDEFGH")


def test_the_pages_of_several_long_cases_are_read_side_by_side(table):
    read_all, both = table.all, asyncio.Barrier(2)

    async def meet(key):
        await asyncio.wait_for(both.wait(), 2)
        return await read_all(key)

    async def run():
        for case in ("one", "two"):
            for id in "abc":
                await act(table, case, id)
        with mock.patch.object(table, "all", meet):
            await (records := CaseRecords(table)).read(["one", "two"], [])
        return [len(records.known(case).acts) for case in ("one", "two")]

    assert asyncio.run(run()) == [3, 3]


def test_a_second_look_is_not_answered_by_a_read_that_began_before(table):
    batch_get, has_read, may_answer = Table.batch_get, asyncio.Event(), asyncio.Event()

    async def answer_late(*given):
        items = await batch_get(*given)
        has_read.set()
        await may_answer.wait()
        return items

    async def run():
        records = CaseRecords(table)
        first = asyncio.ensure_future(records.get("case"))
        await has_read.wait()
        await CaseRecords(table).hand_over("case", "task", "ben")
        second = asyncio.ensure_future(records.read_again("case"))
        may_answer.set()
        await first
        return (await second).handed

    with mock.patch.object(Table, "batch_get", answer_late):
        assert asyncio.run(run()) == {"task": "ben"}


@pytest.mark.parametrize("had_a_record", [False, True])
def test_a_batch_meets_an_act_that_came_after_it_read_the_cases(table, had_a_record):
    async def run():
        if had_a_record:
            await act(table, "b", "settled")
        batch = CaseRecords(table)
        await batch.read("abc", [])
        await CaseRecords(table).announce("b", Act("rival", "ben", "finish", time.time()))
        acts = (batch.announce(case, Act("mine", "anna", "finish", time.time())) for case in "abc")
        return [[each.id for each in earlier] for earlier in await asyncio.gather(*acts)]

    assert asyncio.run(run()) == [[], ["rival"], []]
    assert asyncio.run(act_ids(table, "c")) == ["mine"]
