"""Wherever a caller sends a file, a text does not pass for a binary format, and a real file is unchanged."""

import json

import pytest

from processcube_mcp_local.testing.stack import running_stack
from tests.support.diagrams import diagram, field, message_catch, script, start_event, user_task
from tests.support.files import PNG, stored
from tests.support.office import answer_to, one_task, open_task

FAKE = stored("bill.pdf", b"Invoice 17", "application/pdf")
REAL = stored("bill.png", PNG, "image/png")
SHOWN = {key: REAL[key] for key in ("name", "type", "size")}
MANY = field("files", "file", custom={"multiple": "true"})
CONTRACT = {"engine.dataContract": {"properties": {"box": {"type": "object"}}}}


@pytest.fixture(scope="module")
def stack(emulator, issuer):
    diagrams = (
        one_task("P", field("box", "object"), field("any", "custom"), MANY),
        one_task("Custom", properties={"customForm": "own"}),
        diagram("Contract", user_task("Work"), starts=[start_event(properties=CONTRACT)]),
        diagram("Waits", message_catch("Wait", "Go")),
        diagram("Fails", script("Fail", "if (!token.current.box) throw new Error(); return token.current;")),
    )
    with running_stack(emulator, issuer, *diagrams) as stack:
        yield stack


def call_with(stack, way, box):
    match way:
        case "P" | "Contract":
            return way, {"payload": {"box": box}}
        case "message":
            case = stack.engine.start("Waits")
            return "send-message", {"processInstanceId": case, "messageName": "Go", "payload": {"box": box}}
        case "retry":
            case = stack.engine.start("Fails")
            return "retry-process-instance", {"processInstanceId": case, "data": {"box": box}}
    task = open_task(stack, "Custom" if way == "other" else "P")
    return "finish-usertask", {"taskId": task, "values": {way: box}}


@pytest.mark.parametrize("way", ["P", "Contract", "message", "retry", "box", "any", "other"])
def test_a_file_is_checked_at_any_depth(stack, way):
    user = stack.user("otto", "operator")
    untyped = {"name": "bill.pdf", "data": "data:application/pdf;base64," + FAKE["data"]}
    for fake in (FAKE, untyped, FAKE | {"data": "Invoice 17, not encoded"}):
        name, arguments = call_with(stack, way, {"rows": [REAL, fake]})
        assert "'bill.pdf', which is plain text" in user.refused(name, **arguments)
    elsewhere = [FAKE | {"data": data} for data in ("https://example.com/17", "2027-01-04")]
    box = {"rows": [REAL, *elsewhere, stored("a.txt", b"Hi")], "way": way}
    name, arguments = call_with(stack, way, box)
    user.do(name, **arguments)
    assert any(
        step.get("endToken", {}).get(key) == box for step in stack.engine.steps() for key in ("box", way)
    )


@pytest.mark.parametrize("held", [FAKE, REAL | {"id": 7}, REAL | {"data": f"data:;base64,{REAL['data']}"}])
def test_a_file_of_the_process_stays_as_it_is_beside_a_new_one(stack, held):
    user, new = stack.user("u"), stored("new.png", PNG + b"\0", "image/png")
    task = open_task(stack, payload={"files": [held], "box": {"a": held}})
    shown = user.do("get-usertask", taskId=task)["data"]["files"][0]
    user.do("finish-usertask", taskId=task, values={"files": [shown, new], "box": {"b": shown}})
    assert answer_to(stack, task) == {"files": [held, new], "box": {"b": held}}


@pytest.mark.parametrize("way", ["P", "Contract", "message", "retry"])
def test_a_payload_does_not_take_a_file_as_results_show_it(stack, way):
    user = stack.user("otto", "operator")
    shown = user.do("get-usertask", taskId=open_task(stack, payload={"scan": REAL}))["data"]
    name, arguments = call_with(stack, way, shown)
    assert "'bill.png' without its content" in user.refused(name, **arguments)
    name, arguments = call_with(stack, way, {"name": "Shirt", "type": "polo", "size": 42})
    user.do(name, **arguments)


@pytest.mark.parametrize("way", ["box", "any", "other"])
def test_a_task_does_not_take_another_case_s_file_as_results_show_it(stack, way):
    user = stack.user("u")
    shown = user.do("get-usertask", taskId=open_task(stack, payload={"scan": REAL}))["data"]
    name, arguments = call_with(stack, way, shown)
    assert "'bill.png' without its content" in user.refused(name, **arguments)


@pytest.mark.parametrize("way", ["Contract", "box"])
def test_a_file_without_its_bytes_is_found_in_an_object_sent_as_text(stack, way):
    name, arguments = call_with(stack, way, json.dumps({"scan": SHOWN}))
    assert "'bill.png' without its content" in stack.user("u").refused(name, **arguments)


def test_a_task_s_own_file_keeps_its_bytes_in_an_object_sent_as_text(stack):
    task = open_task(stack, payload={"scan": REAL})
    stack.user("u").do("finish-usertask", taskId=task, values={"box": json.dumps({"scan": SHOWN})})
    assert answer_to(stack, task) == {"box": {"scan": REAL}}


@pytest.mark.parametrize("process", ["P", "Custom"])
def test_a_description_that_the_process_holds_without_bytes_passes(stack, process):
    task = open_task(stack, process, payload={"archived": SHOWN})
    stack.user("u").do("finish-usertask", taskId=task, values={"box": {"scan": SHOWN}})
    assert answer_to(stack, task)["box"] == {"scan": SHOWN}


@pytest.mark.parametrize(("name", "type"), [("mail.msg", ""), ("part.stl", "model/stl")])
def test_a_file_of_a_rare_or_unknown_type_needs_its_bytes_too(stack, name, type):
    user = stack.user("u")
    shown = user.do("get-usertask", taskId=open_task(stack, payload={"scan": stored(name, PNG, type)}))
    assert "without its content" in user.refused("P", payload=shown["data"])
    user.do("P", payload={"name": "Shirt", "type": "", "size": len(type)})


@pytest.mark.parametrize("way", ["P", "Contract", "message", "retry", "box", "other"])
def test_a_file_that_a_process_has_stored_in_its_own_shape_needs_its_bytes_too(stack, way):
    user = stack.user("otto", "operator")
    for file in (REAL | {"id": 7}, REAL | {"type": "png"}, {key: REAL[key] for key in REAL if key != "type"}):
        task = open_task(stack, payload={"scan": file})
        shown = user.do("get-usertask", taskId=task)["data"]
        name, arguments = call_with(stack, way, shown)
        assert "'bill.png' without its content" in user.refused(name, **arguments)
        user.do("finish-usertask", taskId=task, values={"box": shown})
        assert answer_to(stack, task) == {"box": {"scan": file}}
