"""A start's payload is typed and checked by what the start event says of it."""

import pytest

from processcube_mcp_local.testing import SAMPLES
from tests.support.diagrams import diagram, field, message_catch, start_event, user_task
from tests.support.office import one_task, open_task

CONTRACT = {
    "type": "object",
    "required": ["customer", "lines"],
    "properties": {
        "customer": {"type": "string", "pattern": r"^K-\d+$"},
        "due": {"type": ["string", "null"], "format": "date"},
        "rush": {"type": "boolean", "default": True},
        "lines": {"type": "array", "minItems": 1, "items": {"$ref": "#/definitions/line"}},
        "Größe": {"anyOf": [{"type": "integer"}, {"type": "string"}]},
        "remote": {"$ref": "https://example.invalid/schema.json"},
    },
    "definitions": {"line": {"properties": {"count": {"type": "integer"}, "of": {"$ref": "#"}}}},
}


@pytest.fixture
def started(make_stack):
    def deploy(*starts):
        stack = make_stack(diagram("P", user_task("Work"), starts=list(starts)))
        return stack, stack.user("u")

    return deploy


def schema_of(user):
    return next(tool for tool in user.tools() if tool["name"] == "P")["inputSchema"]


def payloads(stack):
    return [instance["startToken"] for instance in stack.engine.instances()]


def test_the_samples_check_their_payloads(make_stack):
    stack = make_stack(SAMPLES)
    user = stack.user("u", "employee")
    assert "not on the calendar" in user.refused("Urlaubsantrag", payload={"von": "31.02.2027"})
    assert "Did you mean 'von'?" in user.refused("Urlaubsantrag", payload={"vom": "2027-02-01"})
    user.do("start-process", processModelId="Rechnungsfreigabe", payload={"amount": "12,50 €"})
    assert payloads(stack) == [{"amount": 12.5}]


def test_a_start_form_gives_the_schema_converts_and_lists_its_defaults(started):
    day = field("day", "date", custom={"validation": "required"})
    stack, user = started(start_event(fields=[day, field("days", "long", default="1")]))
    schema = schema_of(user)
    assert (schema["required"], schema["properties"]["payload"]["required"]) == (["payload"], ["day"])
    assert "day: Missing" in user.refused("P")
    assert user.do("P", payload={"day": "31.03.2027"})["defaults"] == {"days": 1}
    assert payloads(stack) == [{"day": "2027-03-31", "days": 1}]


def test_each_start_event_has_its_own_form(started):
    stack, user = started(
        start_event("A", fields=[field("n", "long")]), start_event("B", fields=[field("n")])
    )
    for event in "AB":
        user.do("P", startEventId=event, payload={"n": "5"})
    assert payloads(stack) == [{"n": 5}, {"n": "5"}]


def test_a_contract_gives_the_schema_converts_and_names_every_fault(started):
    stack, user = started(start_event(properties={"engine.dataContract": CONTRACT}))
    published = schema_of(user)["properties"]["payload"]
    assert published["properties"]["lines"]["items"]["properties"]["count"] == {"type": "integer"}
    assert "default" not in published["properties"]["rush"] and "Größe" in published["description"]

    faults = user.call("P", payload={"due": "31.02.2027", "lines": [{"count": 1.5}]}).data["faults"]
    assert {fault["field"] for fault in faults} == {"due", "lines.0.count", "customer"}
    assert "pattern" in user.refused("P", payload={"customer": "815", "lines": [{}]})
    assert "Did you mean 'rush'?" in user.refused("P", payload={"customer": "K-1", "lines": [{}], "Rush": 1})
    assert "digits" in user.refused("P", payload={"customer": "K-1", "lines": [{"count": str(2**60)}]})
    user.do(
        "P", payload={"customer": "K-1", "due": "31.03.2027", "lines": [{"count": "2"}], "remote": 1, "x": 1}
    )
    assert payloads(stack) == [
        {"customer": "K-1", "due": "2027-03-31", "lines": [{"count": 2}], "remote": 1, "x": 1}
    ]


@pytest.mark.parametrize(
    "contract", ["Order", '{"name": "string"}', '{"type": "thing"}', '{"type": "array"}']
)
def test_a_contract_that_is_no_schema_of_an_object_checks_nothing(started, contract):
    stack, user = started(start_event(properties={"engine.dataContract": contract}))
    user.do("P", payload={"name": 1})
    assert payloads(stack) == [{"name": 1}]


def test_with_only_an_example_a_near_miss_is_refused_and_other_keys_pass(started):
    example = '{"von": "", "supplierName": "", "line1": "", "address": {"city": ""},}'
    stack, user = started(start_event(properties={"studio.defaultCustomStartToken": example}))
    for payload in (
        {"vom": 1},
        {"Von": 1},
        {"supplier_name": 1},
        {"suplierName": 1},
        {"address": {"ctiy": 1}},
    ):
        assert "Did you mean" in user.refused("P", payload=payload)
    user.do("P", payload=(payload := {"line2": 1, "note": "", "vom": 1, "von": None}))
    assert payloads(stack) == [payload]


def test_an_integer_that_the_engine_would_round_is_refused_in_any_payload(make_stack):
    stack = make_stack(diagram("P", message_catch("Wait", "Go")))
    user, payload = stack.user("u"), {"rows": [{"id": 9007199254740993}]}
    assert "9007199254740993" in user.refused("P", payload=payload)
    instance_id = user.do("P", payload={"id": 2**53})["processInstanceId"]
    assert "digits" in user.refused(
        "send-message", processInstanceId=instance_id, messageName="Go", payload=payload
    )


def test_the_portal_s_descriptions_are_shown_and_searched(started, make_stack):
    def described(text):
        return {"engine.setCorrelationMetadata.description": text}

    task = user_task("Work", name="Work", properties=described("Weigh the parcel ${token.current.id}"))
    user = make_stack(diagram("P", task, starts=[start_event(properties=described("Ships goods"))])).user("u")
    descriptions = {tool["name"]: tool["description"] for tool in user.tools()}
    assert "Ships goods" in descriptions["P"] and "Weigh the parcel …" in descriptions["finish-usertask-work"]
    assert [user.do("search-processes", text=text)["total"] for text in ("goods", "parcel")] == [1, 1]


def test_what_clients_add_to_arguments_does_no_harm(make_stack):
    stack = make_stack(one_task())
    user, task = stack.user("u"), open_task(stack)
    nulls = dict.fromkeys(("processModelId", "processInstanceId", "text", "cursor", "limit"), "null")
    assert user.do("query-userTasks", **nulls, toolCallId="c1")["userTasks"][0]["taskId"] == task
    assert "Unknown" in user.refused("query-userTasks", callId="c1")
    assert "Unknown" in user.refused("finish-usertask", taskId=task, values={"toolCallId": "c1"})
    for amount in (1, 2):
        user.do("P", payload={"amount": amount}, requestId="null", toolCallId="c2")


def test_every_tool_has_all_three_hints_and_what_cannot_be_undone_is_destructive(make_stack):
    hints = {
        tool["name"]: tool["annotations"] for tool in make_stack(one_task()).user("u", "operator").tools()
    }
    assert all(each.keys() == {"readOnlyHint", "destructiveHint", "openWorldHint"} for each in hints.values())
    final = ("P", "start-process", "finish-usertask-work", "finish-usertasks", "send-message")
    assert all(hints[name]["destructiveHint"] for name in (*final, "retry-process-instance"))
    assert not any(hints[name]["destructiveHint"] for name in ("reserve-usertask", "query-userTasks"))


def with_contract(**properties):
    return start_event(properties={"engine.dataContract": {"properties": properties}})


def test_a_contract_takes_cents_and_checks_times(started):
    stack, user = started(
        with_contract(
            price={"type": "number", "multipleOf": 0.01},
            at={"type": "string", "format": "date-time"},
            opens={"type": "string", "format": "time"},
        )
    )
    assert "multipleOf" in user.refused("P", payload={"price": 19.995})
    for wrong in ({"at": "2027-02-31T10:00:00Z"}, {"opens": "25:00"}):
        assert "format" in user.refused("P", payload=wrong)
    assert "needs a date and a local time" in user.refused("P", payload={"at": "31.02.2027"})
    assert "not on the calendar" in user.refused("P", payload={"at": "31.02.2027 10 Uhr"})
    assert "cannot be read" in user.refused("P", payload={"at": "2027-03-01 10.30"})
    payload = {"price": 19.99, "at": "2027-03-01T10:00:00Z", "opens": "09:30:00"}
    user.do("P", payload=payload)
    assert payloads(stack) == [payload]


def test_a_contract_s_passwords_are_masked(started):
    login = {"type": "object", "properties": {"pin": {"type": "string", "writeOnly": True}}}
    stack, user = started(with_contract(pw={"type": "string", "format": "password"}, login=login))
    payload = {"pw": "hunter2", "login": {"pin": "4711"}}
    [task] = user.do("P", payload=payload)["next"]
    assert task["data"] == {"pw": "********", "login": {"pin": "********"}}
    assert payloads(stack) == [payload]


def test_the_portal_s_description_of_a_pool_is_searched(make_stack):
    properties = {"engine.setCorrelationMetadata.description": "Buy a zebra"}
    user = make_stack(diagram("P", user_task("Work"), properties=properties)).user("u")
    assert user.do("search-processes", text="zebra")["total"] == 1


OLDER_DRAFTS = {
    "3": {"$schema": "http://json-schema.org/draft-03/schema#"},
    "3, unnamed": {},
    "4, by mistake": {"$schema": "http://json-schema.org/draft-04/schema#"},
}


@pytest.mark.parametrize("draft", OLDER_DRAFTS)
def test_a_contract_in_the_words_of_draft_3_is_checked(started, draft):
    members = {
        "amount": {"type": "number", "required": True, "minimum": 0, "exclusiveMinimum": True},
        "price": {"type": "number", "required": False, "divisibleBy": 0.01},
        "lines": {"type": "array", "items": {"properties": {"required": {"type": "any", "required": True}}}},
    }
    contract = OLDER_DRAFTS[draft] | {"type": "object", "required": True, "properties": members}
    stack, user = started(start_event(properties={"engine.dataContract": contract}))
    assert schema_of(user)["properties"]["payload"]["required"] == ["amount"]
    faults = user.call("P", payload={"price": 0.001, "lines": [{}]}).data["faults"]
    assert {fault["field"] for fault in faults} == {"amount", "price", "lines.0.required"}
    assert "amount" in user.refused("P", payload={"amount": 0})
    user.do("P", payload={"amount": "12,50", "price": 19.99})
    assert payloads(stack) == [{"amount": 12.5, "price": 19.99}]


def test_a_contract_that_names_no_draft_is_read_in_the_one_that_it_fits(started):
    contract = {"properties": {"pair": {"type": "array", "items": [{"type": "integer"}]}}}
    _, user = started(start_event(properties={"engine.dataContract": contract}))
    assert "pair.0" in user.refused("P", payload={"pair": ["x"]})


def test_a_value_for_what_a_contract_wants_empty_is_refused(make_stack):
    contract = {"properties": {"gone": {"const": None}}}
    stack = make_stack(diagram("P", starts=[start_event(properties={"engine.dataContract": contract})]))

    assert "gone: " in stack.user("anna").refused("P", payload={"gone": "x"})


@pytest.mark.parametrize(("held", "is_refused"), [("none", True), ("********", False)])
def test_another_case_s_mask_is_refused_in_a_finish_unless_the_task_holds_stars(make_stack, held, is_refused):
    stack = make_stack(diagram("P", user_task("Work", fields=[field("login", "object")])))
    user = stack.user("anna")
    [task] = stack.engine.tasks(processInstanceId=stack.engine.start("P", {"card": held}))

    reply = user.call(
        "finish-usertask", taskId=task["flowNodeInstanceId"], values={"login": {"pin": "********"}}
    )

    assert (reply.is_error, "holds the mask" in reply.text) == (is_refused, is_refused)
