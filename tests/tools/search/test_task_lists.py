"""Filtering and sorting tasks."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.diagrams import boundary, diagram, field, user_task
from tests.support.office import open_task
from tests.tools.search.conftest import day, numbers


def found(user, **filters):
    return numbers(user.do("query-userTasks", **filters)["userTasks"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("meier", [39, 41]),
        ("4711", [41]),
        ("815", [44]),
        ("574,95 €", [39]),
        ("574,95 Euro", [39]),
        ("EUR 574,95 meier", [39]),
        ("574", []),
        ("1234,5", [42]),
        ("06.01.2027", [42]),
        ("6. Januar 2027", [42]),
        ("MUELLER köln", [42]),
        ("office supplies", [39]),
        ("Rechnungen RE-2026-0040", [40]),
        ("scan.pdf", [41]),
        ("DHL", []),
        ("geheim", []),
        ("********", []),
        ("supplier", []),
    ],
)
def test_text_finds_whole_words_and_values_as_people_type_them(clerk, text, expected):
    assert found(clerk, text=text) == expected


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (["supplier ~ Meier", "amount < 500"], [41]),
        (["amount >= 574,95 €"], [39, 42]),
        (["Amount=120.10"], [40]),
        (["supplier = 'meier gmbh'"], [39, 41]),
        (["supplier != Meier GmbH", "amount > 0"], [40, 42]),
        (["to.city = Köln"], [42]),
        (["sent <= 06.01.2027"], [42]),
        (["sent < 06.01.2027"], []),
        (["kind = Office supplies"], [39]),
        (["paid = ja"], [44]),
        (["due < today"], [40]),
        ([f"due <= {day(3)}"], [40, 41]),
        (["pin = geheim"], []),
        (["due < now"], [40]),
        (["amount = unknown"], [43]),
        (["amount > 1000 EUR"], [42]),
        (["amount > 1000 USD"], []),
        (["supplier != 'a, b = c'", "amount < 1"], [41]),
    ],
)
def test_where_compares_values_as_a_form_reads_them(clerk, where, expected):
    assert found(clerk, where=where) == expected


@pytest.mark.parametrize("condition", ["amount > 0", "paid = maybe", "sent = tomorow", "amount = 9 USD"])
def test_a_value_that_cannot_be_compared_is_counted_aloud(clerk, condition):
    assert "Left out: 1" in clerk.call("query-userTasks", where=[condition]).text


def test_an_ambiguous_amount_in_the_data_is_neither_equal_nor_unequal(make_stack):
    stack = make_stack(diagram("P", user_task("T")))
    stack.engine.start("P", {"amount": "1.200 €"})
    for condition in ("amount = 1200", "amount != 1200"):
        assert "Left out: 1" in stack.user("u").call("query-userTasks", where=[condition]).text


def test_a_payload_cannot_claim_another_starter(make_stack):
    user = make_stack(diagram("P", user_task("T"))).user("anna")
    user.do("P", payload={"startedBy": "boss"})
    totals = [user.do("summarize-tasks", where=[f"startedBy = {name}"])["total"] for name in ("anna", "boss")]
    assert totals == [1, 0]


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"where": ["amount"]}, "is no condition"),
        ({"where": ["amount < 1.234"]}, "ambiguous"),
        ({"where": ["amount < -2.500 €"]}, "Write -2500 or -2.5000."),
        ({"where": ["amount < 1.234.56"]}, "is not a number"),
        ({"where": ["amount < cheap"]}, "not a number"),
        ({"where": ["due < soon"]}, "2027-03-31, today"),
        ({"where": ["sent < 01/02/2027"]}, "ambiguous"),
        ({"where": ["sent = 6.1.27"]}, "cannot be read"),
        ({"where": ["sent != 31.02.2027"]}, "not on the calendar"),
        ({"where": ["supplier ~ Meier and amount < 500"]}, "several conditions"),
        ({"where": ["supplier = Müller ODER supplier = K-815"]}, "several conditions"),
        ({"where": ["supplier ~ Meier, amount<500"]}, "several conditions"),
        ({"where": ["amout < 5"]}, "Did you mean 'amount'?"),
        ({"sortBy": "betrag"}, "They have: number, supplier, amount"),
        ({"processModelId": "Invoices"}, "Did you mean 'Invoice'?"),
        ({"processModelId": "Salary"}, "There is no process"),
        ({"lane": "acounting"}, "Did you mean 'accounting'?"),
        ({"whose": "team"}, "for overseers"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_an_error(clerk, filters, cause):
    told = clerk.refused("query-userTasks", **filters)
    assert cause in told and "secretKey" not in told


def test_a_process_includes_the_tasks_of_those_that_it_calls(office):
    [task] = office.user("s", "store").do("query-userTasks", processModelId="order")["userTasks"]
    assert (task["name"], task["lane"]) == ("Box", "store")


def test_tasks_without_the_key_come_last_in_either_direction(clerk):
    assert found(clerk, sortBy="due")[:3] == [40, 41, 39]
    assert found(clerk, sortBy="due", descending=True)[:3] == [39, 41, 40]
    assert found(clerk, sortBy="amount") == [41, 40, 39, 42, 43, 44]
    assert found(clerk, sortBy="amount", descending=True) == [42, 39, 40, 41, 43, 44]
    assert found(clerk, sortBy="age", descending=True) == [44, 43, 42, 41, 40, 39]


def test_a_brief_row_says_what_and_when_but_has_no_form(clerk):
    page = clerk.do("query-userTasks", sortBy="due", brief=True, limit=1)
    [row] = page["userTasks"]
    assert (page["total"], row["subject"], row["overdue"]) == (6, "Obermeier KG RE-2026-0040", True)
    assert row["dueAt"] in (f"{day(-3)}T22:59:59Z", f"{day(-3)}T21:59:59Z")
    assert row["link"].endswith(f"/t/{row['taskId']}") and not {"data", "fields"} & row.keys()


def test_sorted_pages_skip_and_repeat_nothing_while_tasks_are_finished(own_office):
    clerk, seen, cursor = own_office().user("clerk", "accounting"), [], None
    while not seen or cursor:
        page = clerk.do("query-userTasks", sortBy="number", descending=True, limit=2, cursor=cursor)
        seen, cursor = seen + numbers(page["userTasks"]), page.get("nextCursor")
        clerk.do("finish-usertask", taskId=page["userTasks"][-1]["taskId"], values={"ok": True})
    assert seen == [44, 43, 42, 41, 40, 39]
    done = clerk.do("query-userTasks", state="finished")["userTasks"]
    assert numbers(done) == [39, 41, 43] and done[0]["values"] == {
        "ok": True,
        "kind": "K1",
        "pin": "********",
    }


def test_a_cursor_serves_only_its_own_caller_and_order(office, clerk):
    cursor = clerk.do("query-userTasks", limit=1)["nextCursor"]
    assert "not valid" in office.user("other", "accounting").refused("query-userTasks", cursor=cursor)
    assert "not valid" in clerk.refused("query-userTasks", cursor=cursor, sortBy="amount")
    assert "total" not in clerk.do("query-userTasks", cursor=cursor)


def test_a_task_is_due_at_the_earliest_of_its_date_and_its_timers(make_stack):
    timed = user_task(
        "T",
        attributes={"camunda:dueDate": "${token.current.by}"},
        boundaries=[boundary("B", timer="P2D")],
    )
    stack, began = make_stack(diagram("P", timed)), datetime.now(UTC) - timedelta(hours=1)
    open_task(stack, payload={"by": "2020-01-01T10:00:00+02:00"}, at=began)
    open_task(stack, payload={"by": "31.12.2999"}, at=began + timedelta(seconds=1))
    later = (began + timedelta(days=2, seconds=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    tasks = stack.user("u").do("query-userTasks")["userTasks"]
    assert [task["dueAt"] for task in tasks] == ["2020-01-01T08:00:00Z", later]


def test_a_forms_date_rule_goes_by_the_time_zone_too(make_stack):
    when = field("when", "datetime-local", custom={"validation": "date_after"})
    stack = make_stack(diagram("P", user_task("T", fields=[when])), time_zone="Asia/Tokyo")
    past_there = (datetime.now(UTC) + timedelta(hours=8)).strftime("%Y-%m-%dT%H:%M")
    assert "when" in stack.user("u").refused(
        "finish-usertask", taskId=open_task(stack), values={"when": past_there}
    )
