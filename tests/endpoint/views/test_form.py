"""A person fills in forms in Chromium, and the demo's engine holds the result."""

import base64

import pytest
from playwright.sync_api import expect

from processcube_mcp.limits import FILE_BYTES
from tests.endpoint.views.diagrams import MARKUP
from tests.support.files import pdf, stored

pytestmark = pytest.mark.interop

TYPED = {
    "Name": 'Jörg "東京" <b>',
    "Notes": "first line\nsecond line",
    "Door code": "pa55-wört",
    "Mail": "guest@example.com",
    "Site": "https://example.com/a?b=1&c",
    "Phone": "+49 221 1234",
    "Guests": "3",
    "Budget": "1.234,50",
    "Day": "2027-03-01",
    "Arrival": "2027-03-01T09:30",
    "Leaves": "17:45",
    "Billed in": "2027-04",
    "Week": "2027-W09",
    "Badge: pick": "#e32626",
    "Priority: pick": "4",
    "Address": '{"city": "Köln", "floor": 2}',
    "Stops": '[1, "two"]',
    "Extra": "anything",
}
CHOSEN = [("Lunch", "No"), ("Travel", "Car"), ("Gate", "South"), ("Escort", "Yes")]


def upload(name, content, type="application/pdf"):
    return {"name": name, "mimeType": type, "buffer": content}


def as_held(name, content, type="application/pdf"):
    data = base64.b64encode(content).decode()
    return {"name": name, "type": type, "size": len(content), "data": data}


def option(view, group, name):
    return view.get_by_role("group", name=group).get_by_label(name)


def finish(view):
    view.get_by_role("button", name="Finish task").click()


def finished(chat, view, task_id):
    expect(view.get_by_role("status")).to_contain_text("was finished")
    return chat.held(task_id)["endToken"]


def decide(view):
    option(view, "Approved", "No").check()
    view.get_by_label("Room").select_option(label="Rhine")
    option(view, "Needs", "None of these").check()


def test_a_form_with_every_field_type_reaches_the_engine(chat):
    task_id, view = chat.open_form("EveryType", {"guest": "Acme"})
    expect(view.get_by_role("heading", name="About the visit")).to_be_visible()
    expect(view.get_by_text("Requested by Acme.")).to_be_visible()
    expect(view.get_by_text("Reception")).to_be_visible()

    for label, text in TYPED.items():
        view.get_by_label(label).first.fill(text)
    for group, name in [*CHOSEN, ("Needs", "Wi-Fi"), ("Needs", "Beamer")]:
        option(view, group, name).check()
    view.get_by_label("Room").select_option(label="Elbe")
    view.get_by_label("Letter").set_input_files(upload("Brief ä.pdf", bytes(range(256))))
    view.get_by_label("Photos").set_input_files(
        [upload("a.pdf", pdf()), upload("empty.txt", b"", "text/plain")]
    )
    view.get_by_role("button", name="Allow").click()

    held = finished(chat, view, task_id)
    assert all(file.pop("lastModified") > 0 for file in (held["letter"], *held["photos"]))
    assert held == {
        "Name des Gasts": 'Jörg "東京" <b>',
        "notes": "first line\nsecond line",
        "pin": "pa55-wört",
        "mail": "guest@example.com",
        "site": "https://example.com/a?b=1&c",
        "phone": "+49 221 1234",
        "guests": 3,
        "budget": 1234.5,
        "priority": 4,
        "lunch": False,
        "day": "2027-03-01",
        "arrival": "2027-03-01T09:30",
        "leaves": "17:45",
        "billed": "2027-04",
        "week": "2027-W09",
        "badge": "#e32626",
        "room": "r2",
        "travel": "c",
        "gate": "s",
        "needs": ["w", "b"],
        "escort": True,
        "letter": as_held("Brief ä.pdf", bytes(range(256))),
        "photos": [as_held("a.pdf", pdf()), as_held("empty.txt", b"", "text/plain")],
        "address": {"city": "Köln", "floor": 2},
        "stops": [1, "two"],
        "extra": "anything",
        "host": "Reception",
        "guest": "Acme",
        "agreed": True,
    }
    (told,) = chat.seen("modelContext")
    assert task_id in told
    assert '"agreed":true' in told
    assert "pa55" not in told

    view.get_by_role("button", name="Print the badge").click()
    finish(view)
    expect(view.get_by_role("status")).to_contain_text("The case has ended.")
    assert told in chat.seen("modelContext")[-1]


def test_what_was_not_touched_is_not_sent(chat):
    task_id, view = chat.open_form("EveryType", {"guest": "Acme"})
    view.get_by_label("Name").fill("A")
    for group, name in [*CHOSEN, ("Travel", "No answer")]:
        option(view, group, name).check()
    view.get_by_role("button", name="No", exact=True).click()
    chosen = {"Name des Gasts": "A", "lunch": False, "gate": "s", "escort": True, "agreed": False}
    assert finished(chat, view, task_id) == chosen | {"host": "Reception", "guest": "Acme"}


def test_a_default_fills_a_box_but_makes_no_decision(chat):
    task_id, view = chat.open_form("Defaults")
    expect(view.get_by_label("Amount")).to_have_value("1.125")
    finish(view)
    expect(view.get_by_text("Please choose.")).to_have_count(3)
    expect(option(view, "Approved", "Yes")).to_be_focused()
    assert chat.held(task_id)["state"] == "suspended"

    decide(view)
    view.get_by_label("Remark").clear()
    finish(view)
    kept = {"amount": 1.125, "pin": "s3cret-default"}
    assert finished(chat, view, task_id) == kept | {
        "remark": "",
        "approved": False,
        "room": "r1",
        "needs": [],
    }


def test_what_the_assistant_proposed_is_marked_and_can_be_changed(chat):
    proposed = {"amount": 2.125, "remark": "its idea", "approved": "nein", "room": "Rhine", "needs": ["p"]}
    task_id, view = chat.open_form("Defaults", proposed=proposed)
    expect(view.get_by_text("Proposed by the assistant")).to_have_count(5)
    view.get_by_label("Remark").fill("my idea")
    expect(view.get_by_text("Proposed by the assistant")).to_have_count(4)
    finish(view)
    changed = {"remark": "my idea", "approved": False, "room": "r1", "pin": "s3cret-default"}
    assert finished(chat, view, task_id) == proposed | changed


def test_faults_show_beside_their_field_and_nothing_typed_is_lost(chat):
    task_id, view = chat.open_form("Defaults")
    decide(view)
    amount = view.get_by_label("Amount")
    for typed, fault in {"500": "Enter at most 100.", "1,250": "1250 or 1,2500"}.items():
        amount.fill(typed)
        finish(view)
        expect(view.locator(".field", has_text="Amount").locator(".fault")).to_contain_text(fault)
        expect(amount).to_have_attribute("aria-invalid", "true")
        expect(amount).to_be_focused()
    amount.fill("1,25")
    finish(view)
    assert finished(chat, view, task_id)["amount"] == 1.25


def test_an_emptied_field_loses_its_default(chat):
    task_id, view = chat.open_form("Defaults")
    decide(view)
    view.get_by_label("Amount").fill("")
    finish(view)
    assert "amount" not in finished(chat, view, task_id)


def test_a_file_may_be_as_large_as_the_limit_and_no_larger(chat):
    task_id, view = chat.open_form("Upload")
    view.get_by_label("Letter").set_input_files(upload("big.pdf", bytes(FILE_BYTES + 1)))
    finish(view)
    expect(view.get_by_text("At most 3 MiB")).to_be_visible()
    view.get_by_label("Letter").set_input_files(upload("big.pdf", bytes(FILE_BYTES)))
    finish(view)
    assert finished(chat, view, task_id)["letter"]["size"] == FILE_BYTES


def test_a_custom_form_takes_values_that_no_field_declares(chat):
    task_id, view = chat.open_form("Custom", proposed={"note": "n", "score": 1})
    others = view.get_by_label("Further values")
    expect(others).to_have_value('{\n  "score": 1\n}')
    others.fill("{score: 2}")
    finish(view)
    expect(view.get_by_text("not valid JSON")).to_be_visible()
    others.fill('{"score": 2}')
    finish(view)
    assert finished(chat, view, task_id) == {"note": "n", "score": 2}


def test_a_form_that_was_overtaken_says_so_and_changes_nothing(chat):
    task_id, view = chat.open_form("Custom")
    chat.demo.user("manager").do("finish-usertask", taskId=task_id, values={"note": "first"})
    view.get_by_label("Note").fill("second")
    finish(view)
    expect(view.get_by_role("alert")).to_contain_text("Your answer was not used")
    assert chat.held(task_id)["endToken"] == {"note": "first"}
    assert chat.page.evaluate("seen.modelContext") == []


def test_after_a_lost_reply_sending_again_tells_what_happened(chat):
    task_id, view = chat.open_form("Custom")
    view.get_by_label("Note").fill("once")

    def lose_the_reply(route):
        # The view also asks who is signed in.
        if "finish-usertask" not in (route.request.post_data or ""):
            return route.fallback()
        route.fetch()
        return route.abort()

    chat.page.route(chat.demo.facts["mcp_url"], lose_the_reply)
    finish(view)
    expect(view.get_by_role("alert")).to_contain_text("Sending again is safe")
    chat.page.unroute(chat.demo.facts["mcp_url"], lose_the_reply)
    finish(view)
    assert finished(chat, view, task_id) == {"note": "once"}
    expect(view.get_by_role("status")).to_contain_text("It had already arrived")


def test_a_marked_task_leads_to_the_browser_where_the_host_cannot_ask(chat):
    task_id, view = chat.open_form("Marked")
    finish(view)
    expect(view.get_by_role("alert")).to_contain_text("needs your confirmation")
    view.get_by_role("button", name="Confirm in the browser").click()
    assert "/confirm/" in chat.seen("links")[0]
    assert chat.held(task_id)["state"] == "suspended"


def test_a_marked_task_is_confirmed_through_the_host(chat):
    answers = [{"action": "decline"}, {"action": "accept", "content": {"confirm": True}}]
    task_id, view = chat.open_form("Marked", answers=answers)
    view.get_by_label("Note").fill("sure")
    finish(view)
    expect(view.get_by_role("alert")).to_contain_text("Not confirmed")
    finish(view)
    assert finished(chat, view, task_id) == {"note": "sure"}
    assert '- Note (note): "sure"' in chat.seen("questions")[1]


def test_where_a_view_cannot_call_tools_it_offers_no_button(chat):
    _, view = chat.open_form("Custom", capabilities={})
    expect(view.get_by_text("Answer in the chat")).to_be_visible()
    expect(view.get_by_role("button")).to_have_count(0)


def test_labels_and_data_stay_text(chat):
    instance = {"processInstanceId": chat.start("Hostile", **{MARKUP: MARKUP})["processInstanceId"]}
    for tool in ("get-process-instance", "query-userTasks"):
        view = chat.show(tool, instance)
        expect(view.locator("button.row")).to_contain_text(MARKUP)
        expect(view.locator("img")).to_have_count(0)
    view.locator("button.row").click()
    expect(view.get_by_role("textbox")).to_have_value(MARKUP)
    # Title, data key and value, paragraph, label, hint and option.
    assert view.locator("main").text_content().count(MARKUP) == 7
    expect(view.locator("img")).to_have_count(0)


def test_the_form_follows_the_hosts_language_theme_and_width(chat):
    chat.page.set_viewport_size({"width": 360, "height": 700})
    _, view = chat.open_form(
        "EveryType", {"guest": "x" * 200}, {"budget": 1.125}, locale="de-AT", theme="dark"
    )
    expect(view.get_by_role("button", name="Nein")).to_be_visible()
    expect(view.get_by_label("Budget")).to_have_value("1,125")
    body = view.locator("body")
    assert body.evaluate("body => body.parentElement.scrollWidth") == 360
    expect(body).to_have_css("background-color", "rgb(30, 31, 35)")

    chat.page.evaluate("bridge.sendHostContextChange({theme: 'light'})")
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
    styles = {"variables": {"--color-background-primary": "rgb(250, 249, 245)"}}
    chat.page.evaluate("styles => bridge.sendHostContextChange({styles})", styles)
    expect(body).to_have_css("background-color", "rgb(250, 249, 245)")


def test_the_form_shows_data_that_is_too_large_for_a_model(chat):
    _, view = chat.open_form("EveryType", {"guest": "Acme", "terms": "word " * 14_000 + "The end."})

    expect(view.locator("dl")).to_contain_text("The end.")


def test_a_file_is_saved_by_a_host_that_can_and_else_in_the_browser(chat):
    file = stored("Beleg 1.txt", b"12.50", "text/plain")
    task_id, view = chat.open_form(
        "Marked", {"file": file}, capabilities={"serverTools": {}, "downloadFile": {}}
    )
    view.get_by_role("button", name="Beleg 1.txt").click()
    assert chat.seen("files") == [
        {"uri": "file:///Beleg%201.txt", "mimeType": "text/plain", "blob": file["data"]}
    ]

    view = chat.show("get-usertask", {"taskId": task_id})
    view.get_by_role("button", name="Beleg 1.txt").click()
    view.get_by_role("button", name="Open in the browser").click()
    assert chat.seen("links")[0].endswith(f"/t/{task_id}")


def test_a_file_that_was_stored_without_a_type_is_saved_too(chat):
    file = {"name": "Beleg.txt", "size": 1, "data": "QQ=="}
    _, view = chat.open_form("Marked", {"file": file}, capabilities={"serverTools": {}, "downloadFile": {}})
    view.get_by_role("button", name="Beleg.txt").click()
    assert [each["blob"] for each in chat.seen("files")] == [file["data"]]


def test_a_question_that_the_host_hands_on_leads_to_the_browser(chat):
    _, view = chat.open_form("Marked")
    chat.page.evaluate("""() => {
        const call = bridge.oncalltool;
        bridge.oncalltool = async (params) =>
            params.arguments.confirmInBrowser ? call(params) : { resultType: "input_required", content: [] };
    }""")
    finish(view)
    view.get_by_role("button", name="Confirm in the browser").click()
    assert "/confirm/" in chat.seen("links")[0]
