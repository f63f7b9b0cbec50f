"""No result shows a password, wherever a diagram puts it and whichever version a case runs."""

import base64
import html
import json
import re
from functools import partial
from unittest.mock import Mock
from urllib.parse import urlencode
from xml.sax import saxutils

import pytest

from processcube_mcp.access import past_passwords
from processcube_mcp_local.engine import Quirks
from tests.support.diagrams import (
    call_activity,
    diagram,
    external_task,
    field,
    for_each,
    manual_task,
    message_catch,
    script,
    start_event,
    sub_process,
    user_task,
)
from tests.support.office import answer_to, open_task

SECRET = 'hunter "2" {x}'
PW = "${token.current.pw}"
LOGIN = user_task("Login", fields=[field("pw", "password"), field("n", "long")])


def all_seen(user):
    [task] = user.do("query-userTasks")["userTasks"]
    call = {"name": "get-usertask", "arguments": {"taskId": task["taskId"]}}
    instance = user.do("get-process-instance", processInstanceId=task["processInstanceId"])
    return task, json.dumps([task, instance, user.rpc("tools/call", call)])


def test_a_form_s_texts_do_not_show_it(make_stack):
    fields = [
        field("a", "paragraph", default=f"Use {PW} for ${{token.current.n}}."),
        field("b", "paragraph", default="${JSON.stringify(token.current)}"),
        field("c", "header", default="${token.history.Login['pw'].toUpperCase()}"),
        field("d", "paragraph", default="${Object.values(token.current).join(' ')}"),
        field("e", label=PW, default=f"was {PW}", custom={"hint": PW, "placeholder": PW}),
        field("f", "select", custom={"entries": [{"key": "k", "value": PW}]}),
        field("again", custom={"validation": f"is:{PW}"}),
        field("copy", "hidden", default=PW),
    ]
    show = user_task("Show", fields=fields, properties={"description": PW, "finishedMessage": PW})
    stack = make_stack(diagram("P", LOGIN, show, user_task("Later")))
    user = stack.user("u")
    stack.engine.finish(open_task(stack), {"pw": SECRET, "n": 2})

    task, seen = all_seen(user)
    assert "Use ******** for 2." in task["instructions"]
    seen += user.refused("finish-usertask", taskId=task["taskId"], values={"again": "no"})
    seen += user.call("finish-usertask", taskId=task["taskId"]).text
    assert "hunter" not in seen.lower()
    assert answer_to(stack, task["taskId"]) == {"e": f"was {SECRET}", "copy": SECRET}


@pytest.mark.parametrize("typed_in", ["itself", "its caller", "a called process"])
def test_masks_follow_the_version_that_the_case_runs(make_stack, typed_in):
    def diagrams(login):
        show, call = user_task("Show"), call_activity("Call", "Q")
        steps = {
            "itself": ([login, show], [script("Idle")]),
            "its caller": ([login, call], [show]),
            "a called process": ([call, show], [login]),
        }[typed_in]
        return diagram("P", *steps[0]), diagram("Q", *steps[1])

    stack = make_stack(*diagrams(LOGIN))
    user = stack.user("u")
    started = user.do("P", payload={"pw": SECRET})
    user.do("finish-usertask", taskId=started["next"][0]["taskId"], values={"pw": SECRET})
    for newer in diagrams(user_task("Login")):
        stack.engine.deploy(newer)
    pointer = {"pk": {"S": "pointer"}, "sk": {"S": "-"}}
    stack.emulator.client("dynamodb").delete_item(TableName=stack.settings.catalog_table, Key=pointer)

    user = stack.user("u", handler=stack.new_handler())
    task, seen = all_seen(user)
    assert task["data"] == {"pw": "********"} and "hunter" not in seen
    assert (
        "hunter" not in user.call("get-process-instance", processInstanceId=started["processInstanceId"]).text
    )


def after_script(make_stack, code, password, *fields):
    made = script("Make", f"const {{pw}} = token.current; return {{pw, {code}}};")
    stack = make_stack(diagram("P", LOGIN, made, user_task("Show", fields=fields), user_task("Later")))
    stack.engine.finish(open_task(stack), {"pw": password})
    return stack, stack.user("u")


def test_a_text_into_which_a_script_wrote_it_is_hidden_and_kept(make_stack):
    code = """mail: `Use ${pw}!`, db: {url: 'pg://u:' + encodeURIComponent(pw) + '@host'}, args: ['-p' + pw],
        json: JSON.stringify({key: pw}), loud: pw.toUpperCase()"""
    fields = (field("mail"), field("db", "object"), field("a", "paragraph", default="${token.current.mail}"))
    stack, user = after_script(make_stack, code, SECRET, field("pw", "password"), *fields)
    task, seen = all_seen(user)
    values = {key: task["data"][key] for key in ("mail", "db")}
    seen += user.call("finish-usertask", taskId=task["taskId"], values=values).text
    assert "hunter" not in seen.lower()
    url = "pg://u:hunter%20%222%22%20%7Bx%7D@host"
    assert answer_to(stack, task["taskId"]) == {"pw": SECRET, "mail": f"Use {SECRET}!", "db": {"url": url}}


def test_a_short_one_hides_no_number_or_date_that_merely_has_its_digits(make_stack):
    others = {"day": "2027-03-01", "tag": "01.03.2027", "iban": "DE1202700", "sum": "2027,50"}
    _, user = after_script(make_stack, f"sms: `PIN: ${{pw}}.`, ...{json.dumps(others)}", "2027")
    assert all_seen(user)[0]["data"] == {"pw": "********", "sms": "********"} | others


@pytest.mark.parametrize("properties", [{}, {"mcpSubject": "Account {mail}"}])
def test_a_case_s_subject_hides_a_copy_in_its_payload(make_stack, properties):
    user = make_stack(diagram("P", LOGIN, properties=properties)).user("u")
    user.do("P", payload={"mail": f"Use {SECRET}", "pw": SECRET})
    assert "hunter" not in user.call("query-process-instances").text


WRITE = script(
    "Write", "const {pw} = token.current; return {mail: `Use ${pw}!`, db: {url: [[`u:${pw}@h`]]}};"
)
COPIES = {"mail": "********", "db": {"url": "********"}}
PW_START = start_event(fields=[field("pw", "password")])
GENERATE = script("Generate", "return {pw: 'hunter' + '2secret'};")


@pytest.mark.parametrize("quirks", [None, Quirks(steps_without_time="all", finish_merges=True)])
@pytest.mark.parametrize(
    "before",
    [
        [LOGIN, WRITE],
        [sub_process("Inner", LOGIN, WRITE)],
        [call_activity("Call", "Q")],
        [LOGIN, GENERATE, WRITE],
    ],
    ids=["itself", "a sub-process", "a called process", "a service"],
)
def test_a_copy_stays_hidden_once_the_password_has_left_the_token(make_stack, before, quirks):
    quote = "See ${token.history.Forward.mail}"
    fields = [
        field("mail"),
        field("db", "object"),
        field("a", "paragraph", default=quote),
        field("text", default="${token.current.mail}"),
    ]
    show = user_task("Show", fields=fields, properties={"description": quote})
    later = user_task("Later", fields=fields[:1])
    drawn = diagram("P", *before, script("Forward"), show, later), diagram("Q", LOGIN, WRITE)
    stack = make_stack(*drawn, quirks=quirks)
    user = stack.user("u")
    started = user.do("P")
    password = "hunter2secret" if GENERATE not in before else "overwritten"
    said = [user.do("finish-usertask", taskId=started["next"][0]["taskId"], values={"pw": password})]
    task, seen = all_seen(user)
    assert task["data"] == COPIES
    for is_repeat in (False, True):
        said.append(user.do("finish-usertask", taskId=task["taskId"], values=COPIES))
        assert said[-1].get("duplicate", False) == is_repeat
    mail = "Use hunter2secret!"
    assert answer_to(stack, task["taskId"]) == {
        "mail": mail,
        "text": mail,
        "db": {"url": [["u:hunter2secret@h"]]},
    }
    last, seen_later = all_seen(user)
    said.append(user.do("finish-usertask", taskId=last["taskId"]))
    said.append(user.do("query-userTasks", state="finished"))
    said.append(case := user.do("get-process-instance", processInstanceId=started["processInstanceId"]))
    assert case["result"]["mail"] == "********"
    assert "hunter" not in f"{said}{seen}{seen_later}"


@pytest.mark.parametrize("code", ["`Use ${token.current.pw}`", "[`Use ${token.current.pw}`]"])
def test_a_token_that_is_nothing_but_a_copy_is_hidden(make_stack, code):
    write = script("Write", f"return {code};")
    user = make_stack(diagram("P", write, manual_task("Show"), starts=[PW_START])).user("u")
    user.do("P", payload={"pw": SECRET})
    task, seen = all_seen(user)
    assert "hunter" not in seen + user.call("finish-usertask", taskId=task["taskId"]).text


def test_the_reply_to_the_last_finish_hides_a_copy_in_the_result(make_stack):
    user = make_stack(diagram("P", LOGIN, WRITE)).user("u")
    task_id = user.do("P")["next"][0]["taskId"]
    assert user.do("finish-usertask", taskId=task_id, values={"pw": SECRET})["result"] == COPIES


def test_a_password_at_the_end_of_a_list_that_is_read_abridged_is_known(make_stack):
    last = script("Last", "return token.current.users[299];")
    stack = make_stack(diagram("P", last, WRITE, user_task("Show"), LOGIN))
    stack.engine.start("P", {"users": [{"pw": f"hunter{n:03}", "cv": "x" * 2000} for n in range(300)]})
    assert all_seen(stack.user("u"))[0]["data"] == COPIES


def test_what_was_typed_or_there_before_is_no_copy_of_another_lane_s_password(make_stack):
    keep = "const h = token.history; return {...h.Start, ...h.Make, ...h.Note};"
    text = field("a", "paragraph", default="A summer of ${token.history.Start.title}")
    stack = make_stack(
        diagram(
            "P",
            script("Make", "return {made: 'Late summer'};"),
            LOGIN,
            script("Forget", "return {};"),
            user_task("Note", fields=[field("note")]),
            script("Keep", keep),
            user_task("Show", fields=[text]),
        )
    )
    user = stack.user("u")
    said = user.do("P", payload={"title": "summer"})
    for values in ({"pw": "summer"}, {"note": "in summer"}):
        said = user.do("finish-usertask", taskId=said["next"][0]["taskId"], values=values)
    task, _ = all_seen(user)
    assert task["data"] == {"title": "summer", "made": "Late summer", "note": "in summer"}
    assert "A summer of summer" in task["instructions"]


def test_a_repeat_is_known_also_if_an_answer_holds_the_password(make_stack):
    _, user = after_script(make_stack, "n: 1", SECRET, field("db", "object"))
    finish = partial(user.call, "finish-usertask", taskId=all_seen(user)[0]["taskId"])
    assert not finish(values={"db": {"url": f"u:{SECRET}"}}).data.get("duplicate")
    assert finish(values={"db": {"url": f"u:{SECRET}"}}).data.get("duplicate")
    assert "first answer stands" in finish(values={"db": {"url": f"v:{SECRET}"}}).text


def encodings(password):
    texts = [f"{user}:{password}".encode() for user in ("u", "us", "use")]
    return [
        *(f"Basic {base64.b64encode(text).decode()}" for text in texts),
        *(base64.urlsafe_b64encode(text + b" more").decode().rstrip("=") for text in texts),
        password.encode().hex(),
        f"key={texts[0].hex().upper()}",
        urlencode({"p": password}),
        html.escape(f"<b>{password}</b>"),
        saxutils.escape(password, {"'": "&apos;", '"': "&#34;"}),
        json.dumps([password]),
    ]


@pytest.mark.parametrize("password", ["hunter <'2\"> & ü?~~~", "4711", "a&b ü"])
def test_an_encoded_password_is_hidden(make_stack, password):
    texts = encodings(password)
    if len(password) > 8:
        texts += [base64.encodebytes(f"{'x' * 50}{password}".encode()).decode()]
        texts += [base64.b64encode(password.encode("latin-1")).decode()]
    data = {f"k{number}": text for number, text in enumerate(texts)}
    fields = [field(f"p{key}", "paragraph", default=f"${{token.history.Make.{key}}}") for key in data]
    make = script("Make", f"return {json.dumps(data)};")
    steps = make, user_task("Show"), script("Forget", "return {};"), user_task("Quote", fields=fields)
    user = make_stack(diagram("P", *steps, starts=[PW_START])).user("u")
    user.do("P", payload={"pw": password})
    task, _ = all_seen(user)
    assert task["data"] == dict.fromkeys(data, "********")
    user.do("finish-usertask", taskId=task["taskId"])
    lines = all_seen(user)[0]["instructions"]
    assert lines and all("********" in line for line in lines)


def test_a_short_one_hides_no_encoded_data_that_merely_has_its_bytes(make_stack):
    blob = base64.b64encode(b"\xff\xd8 2027 \xff").decode()
    others = {"blob": blob, "day": b"2027-03-01".hex(), "n": "9323032371", "entity": f"&#{'1' * 5000};"}
    file = {"name": "a.txt", "type": "text/plain", "data": base64.b64encode(b"In 2027").decode()}
    _, user = after_script(make_stack, f"...{json.dumps(others | {'file': file})}", "2027")
    assert "********" not in str(all_seen(user)[0]["data"] | {"pw": None})


def test_only_a_case_with_passwords_costs_a_request_more(make_stack):
    costs = []
    for type in ("string", "password"):
        stack = make_stack(diagram("P", user_task("Login", fields=[field("pw", type)])))
        user = stack.user("u")
        for _ in range(3):
            user.do("P")
        stack.engine.requests.clear()
        user.do("query-userTasks")
        costs.append(len(stack.engine.requests))
    assert costs[1] == costs[0] + 1


def test_a_case_s_past_is_worked_out_once_for_all_its_tasks(make_stack, monkeypatch):
    users = script("Users", "return [1, 2, 3, 4, 5].map(n => ({mail: n + token.current.pw}));")
    user = make_stack(diagram("P", users, for_each(user_task("Send")), starts=[PW_START])).user("u")
    case_id = user.do("P", payload={"pw": SECRET})["processInstanceId"]
    spy = Mock(wraps=past_passwords._past_of)
    monkeypatch.setattr(past_passwords, "_past_of", spy)
    case = user.do("get-process-instance", processInstanceId=case_id)
    assert [task["data"] for task in case["next"]] == [{"mail": "********"}] * 5
    assert spy.call_count == 1


def test_no_mask_within_a_date_gives_a_pin_away(make_stack):
    fields = [
        field("pin", "password"),
        field("a", "paragraph", default="Send by ${token.history.Start.due}"),
        field("day", "date", default="${token.history.Start.due}"),
    ]
    stack = make_stack(diagram("P", user_task("Print", fields=fields), external_task("Post")))
    stack.engine.hold_external_tasks()
    user = stack.user("u")
    [task] = user.do("P", payload={"pin": "2027", "due": "2027-03-01"})["next"]
    assert task["instructions"] == ["Send by 2027-03-01"]
    assert task["fields"][1]["default"] == "2027-03-01"
    [post] = user.do("finish-usertask", taskId=task["taskId"])["waitingFor"]
    stack.engine.fail(post["stepId"], "E120275", "No post on 2027-03-01 for PIN 2027")
    case = stack.user("o", "operator").do("get-process-instance", processInstanceId=task["processInstanceId"])
    cause = case["failedStep"]["cause"]
    assert (cause["code"], cause["message"]) == ("E120275", "No post on 2027-03-01 for PIN ********")


def test_a_harmless_text_shows_although_a_copy_has_the_same_key(make_stack):
    code = "mails: [{text: 'Anna starts'}, {text: `Use ${pw}`}], db: {url: `u:${pw}@h`}, wiki: {url: 'w.de'}"
    fields = field("mails", "array"), field("url", default="${token.current.wiki.url}"), field("text")
    stack, user = after_script(make_stack, code, SECRET, *fields)
    task, seen = all_seen(user)
    mails = [{"text": "Anna starts"}, {"text": "********"}]
    assert task["data"] == {
        "pw": "********",
        "mails": mails,
        "db": {"url": "********"},
        "wiki": {"url": "w.de"},
    }
    assert task["fields"][1]["default"] == "w.de"
    values = {"mails": mails, "text": "Sent"}
    for is_repeat in (False, True):
        assert user.do("finish-usertask", taskId=task["taskId"], values=values)["duplicate"] == is_repeat
    sent = [{"text": "Anna starts"}, {"text": f"Use {SECRET}"}]
    assert answer_to(stack, task["taskId"]) == {"mails": sent, "url": "w.de", "text": "Sent"}
    [done] = user.do("query-userTasks", state="finished")["userTasks"]
    assert done["values"] == values | {"url": "w.de"}
    assert "hunter" not in f"{seen}{done}"


def test_a_copy_that_was_edited_in_the_portal_stays_hidden(make_stack):
    stack = make_stack(
        diagram("P", WRITE, user_task("Edit", fields=[field("mail")]), user_task("Send"), starts=[PW_START])
    )
    stack.engine.finish(open_task(stack, payload={"pw": "hunter2secret"}), {"mail": "Hi, use hunter2secret"})
    user = stack.user("u")
    assert all_seen(user)[0]["data"] == {"mail": "********"}
    assert not user.do("query-process-instances", text="hunter2secret")["processInstances"]


def test_a_list_that_holds_a_copy_is_hidden_as_another_field_s_default(make_stack):
    options = field("options", "array", default="${token.current.args}")
    stack, user = after_script(make_stack, "args: ['-v', '-p' + pw]", SECRET, options)
    task, seen = all_seen(user)
    seen += user.call("finish-usertask", taskId=task["taskId"], values={"options": "********"}).text
    assert "hunter" not in seen
    assert answer_to(stack, task["taskId"]) == {"options": ["-v", f"-p{SECRET}"]}


def test_a_copy_that_is_typed_with_its_password_is_hidden(make_stack):
    fields = [field("pw", "password"), field("url")]
    marked = user_task("Login", fields=fields, properties={"mcpConfirm": "true"})
    stack = make_stack(diagram("P", user_task("Login", fields=fields)), diagram("Q", marked))
    user = stack.user("u", capabilities={"elicitation": {"form": {}}})
    values = {"pw": "hunter2secret", "url": "pg://u:hunter2secret@h"}
    task_id = open_task(stack, "Q")
    question = user.call("finish-usertask", taskId=task_id, values=values).result["inputRequests"]
    draft = user.call("get-usertask", taskId=task_id, proposed=values).result
    user.do("finish-usertask", taskId=open_task(stack), values=values)
    done = user.do("query-userTasks", state="finished")
    assert ["hunter" in str(each) for each in (question, draft, done)] == [False] * 3
    assert not user.do("query-process-instances", text="hunter2secret")["processInstances"]


def test_a_flag_under_a_password_s_id_is_no_password(make_stack):
    _, user = after_script(make_stack, "changed: {pw: true}, note: 'That is true'", SECRET)
    assert all_seen(user)[0]["data"]["note"] == "That is true"


def test_a_pin_that_a_script_has_made_a_number_is_hidden_and_kept(make_stack):
    fields = field("code", "long"), field("again", "long", default="${token.current.code}")
    stack, user = after_script(make_stack, "code: Number(pw), sum: 74180, price: 7418.5", "7418", *fields)
    task, seen = all_seen(user)
    assert task["data"] == {"pw": "********", "code": "********", "sum": 74180, "price": 7418.5}
    assert not re.search(r"\b7418\b(?!\.5)", re.sub(r"[0-9a-f-]{36}", "", seen))
    user.do("finish-usertask", taskId=task["taskId"])
    assert answer_to(stack, task["taskId"])["again"] == 7418


def test_no_question_or_preview_shows_a_copy_that_is_sent_with_its_password(make_stack):
    fields = [field("pw", "password"), field("url")]
    login = user_task("Login", fields=fields)
    stack = make_stack(
        diagram("P", login),
        diagram("Wait", message_catch("Catch", "Account"), login),
        diagram("Fail", script("Break", "throw new Error('no');"), login),
        policy='confirm = ["P", "send-message", "retry-process-instance"]',
    )
    user = stack.user("u", "operator", capabilities={"elicitation": {"form": {}}})
    values = {"pw": "hunter2secret", "url": "pg://u:hunter2secret@h"}
    waiting, failed = (stack.engine.start(each, {}) for each in ("Wait", "Fail"))
    calls = [
        user.call("P", payload=values),
        user.call("send-message", processInstanceId=waiting, messageName="Account", payload=values),
        user.call("retry-process-instance", processInstanceId=failed, data=values),
    ]
    shown = [each.result["inputRequests"] for each in calls]
    shown += [
        user.do("finish-usertasks", tasks=[{"taskId": open_task(stack), "values": values}], preview=True)
    ]
    assert [("hunter" in str(each), "url" in str(each)) for each in shown] == [(False, True)] * 4
