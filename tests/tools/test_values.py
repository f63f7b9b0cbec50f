"""The engine gets what the portal would have sent. tests/forms holds the full tables."""

import json

import pytest

from tests.support.diagrams import field
from tests.support.office import answer_to, one_task, open_task, writes

SIZES = {"entries": [{"key": "s", "value": "Small"}, {"key": "l", "value": "Large"}]}
YES_NO = {"entries": [{"key": "true", "value": "Ja"}, {"key": "false", "value": "Nein"}]}
FILE = {"name": "a.txt", "type": "text/plain", "data": "aGk="}

# Type, its options, what a model sends, what the engine gets.
EVERY_TYPE = [
    ("string", None, "01067", "01067"),
    ("textarea", None, "", ""),
    ("password", None, "s3cret", "s3cret"),
    ("email", None, "a@example.com", "a@example.com"),
    ("url", None, "https://example.com", "https://example.com"),
    ("tel", None, "030 123", "030 123"),
    ("long", None, "0", 0),
    ("number", None, "2.5", 2.5),
    ("range", None, 30, 30),
    ("boolean", None, "false", False),
    ("confirm", None, False, False),
    ("date", None, "31.03.2027", "2027-03-31"),
    ("datetime-local", None, "2027-03-31T12:41", "2027-03-31T12:41"),
    ("time", None, "11:54", "11:54"),
    ("month", None, "2027-07", "2027-07"),
    ("week", None, "2027-W37", "2027-W37"),
    ("color", None, "#e32626", "#e32626"),
    ("select", SIZES, "LARGE", "l"),
    ("radio", YES_NO, True, "true"),
    ("checkbox", SIZES, '["s"]', ["s"]),
    ("custom", None, {"any": 1}, {"any": 1}),
    ("object", None, '{"a": 1}', {"a": 1}),
    ("array", None, "[1, true]", [1, True]),
]


@pytest.fixture
def form(make_stack):
    def opened(*fields, payload=None, **options):
        stack = make_stack(one_task("P", *fields, **options))
        return stack, stack.user("u"), open_task(stack, payload=payload)

    return opened


def test_every_field_type_is_converted_even_when_all_values_come_as_text(form):
    typed = [field(kind, kind, custom=custom) for kind, custom, _, _ in EVERY_TYPE]
    others = [
        field("enum", "enum", values={"a": "First"}),
        field("file", "file"),
        field("carried", "hidden", default="${token.current.order}"),
        field("head", "header", default="Heading"),
        field("para", "paragraph", default="Order ${token.current.order}"),
    ]
    stack, user, task = form(*typed, *others, payload={"order": "o-1"})
    assert user.do("get-usertask", taskId=task)["instructions"] == ["Heading", "Order o-1"]

    values = {kind: sent for kind, _, sent, _ in EVERY_TYPE} | {"enum": "first", "file": FILE}
    user.do("finish-usertask-work", taskId=task, values=json.dumps(values))

    held = answer_to(stack, task)
    assert held.pop("file").items() >= (FILE | {"size": 2}).items()
    assert held == {kind: value for kind, _, _, value in EVERY_TYPE} | {"enum": "a", "carried": "o-1"}


def test_one_reply_names_every_fault(form):
    fields = [field("from", "date"), field("to", "date"), field("sum", "number"), field("rate", "number")]
    rule = field("code", custom={"validation": "length:5"})
    stack, user, task = form(*fields, rule, field("size", "select", custom=SIZES), field("comment"))
    values = {"from": "03/04/2027", "to": "2027-02-30", "sum": "1,234", "rate": "NaN", "code": "ab"}
    reply = user.call("finish-usertask", taskId=task, values=values | {"size": "xl", "coment": "x"})
    assert [fault["field"] for fault in reply.data["faults"]] == [*values, "size", "coment"]
    assert "s (Small), l (Large)" in reply.text and "Did you mean 'comment'?" in reply.text
    assert writes(stack) == []


def test_a_default_never_decides_and_other_defaults_are_listed(form):
    decisions = (
        field("approved", "boolean", default="true"),
        field("size", "select", default="s", custom=SIZES),
    )
    stack, user, task = form(*decisions, field("count", "long", default="2"))
    text = user.refused("finish-usertask", taskId=task)
    assert "default 'true'" in text and "default 's'" in text

    done = user.do("finish-usertask", taskId=task, values={"approved": False, "size": "l", "count": None})
    assert done["defaults"] == {"count": 2}
    assert answer_to(stack, task) == {"approved": False, "size": "l", "count": 2}


def test_hidden_and_read_only_fields_cannot_be_set(form):
    locked = {"customProperties": [{"name": "readOnly", "value": "true"}]}
    stack, user, task = form(
        field("iban", "hidden", default="DE1"), field("sum", "long", default="5", custom=locked)
    )
    reply = user.call("finish-usertask", taskId=task, values={"iban": "DE2", "sum": 500})
    assert [fault["field"] for fault in reply.data["faults"]] == ["iban", "sum"]
    user.do("finish-usertask", taskId=task)
    assert answer_to(stack, task) == {"iban": "DE1", "sum": 5}


def test_an_id_that_hosts_forbid_has_a_safe_key_and_both_spellings_work(form):
    stack, user, task = form(field("Größe (cm)", "long"))
    [key] = user.do("get-usertask", taskId=task)["schema"]["properties"]
    assert key.isascii() and key.isidentifier()
    for spelling, each in ((key, task), ("Größe (cm)", open_task(stack))):
        user.do("finish-usertask", taskId=each, values={spelling: 3})
        assert answer_to(stack, each) == {"Größe (cm)": 3}


def test_a_custom_form_takes_a_free_object(form):
    stack, user, task = form(properties={"customForm": "MyPage"})
    user.do("finish-usertask-work", taskId=task, values={"anything": [1]})
    assert answer_to(stack, task) == {"anything": [1]}


def test_null_and_empty_filters_are_left_out(form):
    _, user, task = form()
    found = user.do(
        "query-userTasks", processModelId="", processInstanceId=None, limit="5", cursor="", text=" "
    )
    assert [each["taskId"] for each in found["userTasks"]] == [task]


@pytest.mark.parametrize("text", ["1.249", "1,249", "12 EUR"])
def test_an_unclear_number_in_the_process_is_neither_guessed_nor_dropped(form, text):
    locked = {"customProperties": [{"name": "readOnly", "value": "true"}]}
    amount = "${token.current.amount}"
    stack, user, task = form(
        field("sum", "number", default=amount),
        field("shown", "number", default=amount, custom=locked),
        payload={"amount": text},
    )
    user.do("finish-usertask", taskId=task)
    assert answer_to(stack, task) == {"sum": text, "shown": text}


def test_a_mask_or_a_cut_that_is_sent_back_does_not_replace_the_value(form):
    data = {"pin": "4711", "text": "x" * 8_000}
    stack, user, task = form(field("pin", "password"), field("text"), field("new", "password"), payload=data)
    shown = user.do("query-userTasks")["userTasks"][0]["data"]
    assert "is cut" in user.refused("finish-usertask", taskId=task, values=shown)
    assert "is cut" in user.refused("P", payload=shown)
    assert "password's mask" in user.refused("P", payload={"pin": shown["pin"]})
    assert "only the mask" in user.refused("finish-usertask", taskId=task, values={"new": shown["pin"]})
    user.do("finish-usertask", taskId=task, values={"pin": shown["pin"]})
    assert answer_to(stack, task) == data


@pytest.mark.parametrize(
    ("tool", "sent", "cause"),
    [
        ("get-usertask", {"taskId": " "}, "taskId: Missing"),
        ("get-usertask", {"task_id": "a"}, "Did you mean 'taskId'?"),
        ("query-userTasks", {"limit": 0}, "less than 1"),
        ("finish-usertasks", {"tasks": []}, "fewer than 1 items"),
        ("query-process-instances", {"since": "0001-01-01T00:00+05:00"}, "calendar"),
        ("query-process-instances", {"state": "eror"}, "Did you mean 'error'?"),
    ],
)
def test_a_bad_argument_is_refused_with_the_cause(make_stack, tool, sent, cause):
    assert cause in make_stack().user("u").refused(tool, **sent)


def test_a_mask_within_json_text_is_refused_in_a_payload(make_stack):
    stack = make_stack(one_task("P", field("pin", "password")))
    user = stack.user("u")
    [task] = user.do("P", payload={"config": '{"pin": "hunter2hunter2"}'})["next"]
    assert task["data"] == {"config": '{"pin": "********"}'}
    assert "password's mask" in user.refused("P", payload=task["data"])
