"""Remarks and follow-up dates on tasks."""

import json
from unittest import mock

import pytest

from processcube_mcp.errors import Unavailable
from processcube_mcp.limits import NOTE_CHARACTERS
from processcube_mcp.records.notes import Notes
from tests.access.staff import (
    CLAIM,
    YES,
    code_of,
    inbox,
    shown,
)
from tests.support.clock import later

DIAGRAMS = [CLAIM]


def notes(user, task):
    return [(note["by"], note["text"]) for note in user.do("get-usertask", taskId=task).get("notes", [])]


def test_notes_are_for_those_who_work_on_a_task_or_oversee_it(office, case):
    task = office.task(case)
    office.max.do("add-note", taskId=task, text="Receipt missing.")
    office.head.do("add-note", taskId=task, text="Ask once more.")

    expected = [("max", "Receipt missing."), ("head", "Ask once more.")]
    assert notes(office.lena, task) == notes(office.head, task) == expected
    assert notes(office.olga, task) == []
    assert "Receipt" not in json.dumps(shown(office.anna, case))
    assert code_of(office.anna, "add-note", taskId=task, text="Hurry.") == "no_such_task"
    assert code_of(office.olga, "add-note", taskId=task, text="Hurry.") == "not_yours"


def test_a_repeat_adds_no_note_but_a_colleagues_equal_text_does(office, case):
    note = {"taskId": office.task(case), "text": "Called."}

    repeats = [user.do("add-note", **note)["duplicate"] for user in (office.max, office.max, office.lena)]

    assert repeats == [False, True, False]
    assert notes(office.max, note["taskId"]) == [("max", "Called."), ("lena", "Called.")]


def test_the_latest_follow_up_date_counts(office, case):
    for day in ("05", "09", "05"):
        office.max.do("add-note", taskId=office.task(case), followUpAt=f"{day}.01.2031")
        assert inbox(office.max, case)[0]["followUpAt"] == f"2031-01-{day}T22:59:59Z"


def test_a_resent_note_leaves_the_date_that_a_colleague_has_set_since(office, case, monkeypatch):
    note = {"taskId": (task := office.task(case)), "text": "Called.", "followUpAt": "05.01.2031"}
    office.max.do("add-note", **note)
    office.lena.do("add-note", taskId=task, followUpAt="09.01.2031")

    again = office.max.do("add-note", **note)

    assert again["duplicate"] and "another date" in again["message"]
    assert again["followUpAt"] == inbox(office.max, case)[0]["followUpAt"] == "2031-01-09T22:59:59Z"
    later(monkeypatch, 601)
    assert office.max.do("add-note", **note)["duplicate"] is False


def test_a_date_that_was_not_saved_is_not_taken_for_an_equal_earlier_one(office, case, wait):
    first, second = ({"taskId": office.task(case), "followUpAt": f"{day}.01.2031"} for day in ("05", "09"))
    office.max.do("add-note", **first)
    office.max.do("add-note", **second)
    with mock.patch.object(Notes, "add", side_effect=Unavailable("The table is away.")):
        assert office.max.call("add-note", **first).data.get("outcome") == "unknown"
    wait()

    assert office.max.do("add-note", **first)["duplicate"] is False
    assert inbox(office.max, case)[0]["followUpAt"] == "2031-01-05T22:59:59Z"


@pytest.mark.parametrize("since", ["taken", "finished"])
def test_a_repeat_is_known_as_one_and_tells_nothing_of_a_task_that_is_out_of_sight(office, case, since):
    note = {"taskId": (task := office.task(case)), "text": "Called.", "followUpAt": "05.01.2031"}
    office.max.do("add-note", **note)
    office.lena.do("add-note", taskId=task, followUpAt="09.01.2031")
    if since == "taken":
        office.lena.do("reserve-usertask", taskId=task)
    else:
        office.finish(office.lena, case, YES)

    assert office.max.do("add-note", **note) == {"message": mock.ANY, "taskId": task, "duplicate": True}
    assert code_of(office.max, "add-note", taskId=task, text="Called again.") == "no_such_task"


def test_an_unanswered_note_is_known_to_be_saved_once_its_task_is_out_of_sight(office, case, wait):
    note, add = {"taskId": (task := office.task(case)), "text": "Called."}, Notes.add

    async def reply_is_lost(*arguments):
        await add(*arguments)
        raise Unavailable("The table is away.")

    with mock.patch.multiple(Notes, add=reply_is_lost, of=mock.Mock(side_effect=Unavailable("Away."))):
        assert office.max.call("add-note", **note).data.get("outcome") == "unknown"
    office.lena.do("reserve-usertask", taskId=task)
    wait()

    assert office.max.do("add-note", **note)["duplicate"]


def test_a_note_has_limits(office, case, monkeypatch):
    monkeypatch.setattr("processcube_mcp.tools.builtin.notes.NOTES_PER_TASK", 2)
    task = office.task(case)
    for bad in ({"text": "x" * (NOTE_CHARACTERS + 1)}, {"text": " "}, {"followUpAt": "some day"}):
        office.max.refused("add-note", taskId=task, **bad)
    texts = ["x" * NOTE_CHARACTERS, "second"]
    for text in texts:
        office.max.do("add-note", taskId=task, text=text)

    assert code_of(office.max, "add-note", taskId=task, text="third") == "too_many_notes"
    assert notes(office.max, task) == [("max", text) for text in texts]
