"""The inbox and the picture of an instance, in Chromium."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.interop


def invoice(chat, supplier="Nord"):
    started = chat.start("Rechnungsfreigabe", "employee", lieferant=supplier, amount=12.5)
    return {"processInstanceId": started["processInstanceId"]}


def marked(view, mark):
    view.locator("figcaption").wait_for()
    shapes = view.locator(f".djs-element.{mark}")
    return set(shapes.evaluate_all("shapes => shapes.map(shape => shape.dataset.elementId)"))


def test_a_task_is_opened_and_finished_by_keyboard_alone(chat):
    instance = invoice(chat)
    (task,) = chat.demo.user("manager").do("query-userTasks", **instance)["userTasks"]
    view = chat.show("query-userTasks", instance)

    def press(*keys):
        for key in keys:
            chat.page.keyboard.press(key)

    # The frame is another process, and a key that is pressed while the focus moves there is lost.
    press("Tab")
    expect(view.locator(":focus")).to_have_count(1)
    # Past the search and the filters.
    press("Tab", "Tab", "Tab", "Tab")
    expect(view.get_by_role("button", name="Rechnung freigeben")).to_be_focused()
    press("Enter")
    expect(view.get_by_role("heading", name="Rechnung freigeben")).to_be_focused()
    # Enter in a box sends nothing: finishing cannot be undone.
    press("Tab", "Tab", "9", "Enter", "Tab", "ArrowDown", "Tab", "Tab", "Enter")
    expect(view.get_by_role("status")).to_contain_text("was finished")
    held = {"amount": 9, "kostenstelle": "4100", "freigegeben": False, "lieferant": "Nord"}
    assert chat.held(task["taskId"])["endToken"] == held

    press("Tab", "Enter")
    expect(view.get_by_text("No open task matches")).to_be_visible()


def test_the_inbox_loads_further_pages_with_the_same_filter(chat):
    for supplier in ("Paged 1", "Other", "Paged 2", "Paged 3"):
        invoice(chat, supplier)
    view = chat.show("query-userTasks", {"text": "paged", "limit": 2})
    view.get_by_role("button", name="Load more").click()
    expect(view.locator("button.row")).to_contain_text(["Paged 1", "Paged 2", "Paged 3"])
    expect(view.locator("button.row")).to_have_count(3)


def test_a_task_that_has_gone_says_so_in_the_inbox(chat):
    started = chat.start("Upload")
    view = chat.show("query-userTasks", {"processInstanceId": started["processInstanceId"]})
    chat.demo.user("manager").do("finish-usertask", taskId=started["next"][0]["taskId"])
    view.locator("button.row").click()
    expect(view.get_by_role("alert")).to_contain_text("no longer open to you")


def test_the_picture_marks_what_is_done_and_what_waits(chat):
    view = chat.show("get-process-instance", invoice(chat), user="employee")
    assert (marked(view, "done"), marked(view, "waiting")) == ({"Start"}, {"RechnungFreigeben"})
    expect(view.locator(".steps")).to_be_hidden()
    # The task is the manager's.
    expect(view.get_by_role("button")).to_have_text(["Withdraw this case"])


def test_at_360_px_the_failed_step_and_the_watermark_are_in_sight(chat):
    chat.page.set_viewport_size({"width": 360, "height": 900})
    instance = {"processInstanceId": chat.start("Datenabgleich", quelle="archiv")["processInstanceId"]}
    view = chat.show("get-process-instance", instance, theme="dark", locale="de")
    assert marked(view, "failed") == {"DatenAbgleichen"}
    for part in (".djs-element.failed .djs-visual", ".bjs-powered-by"):
        expect(view.locator(part)).to_be_in_viewport(ratio=1)
    assert view.locator("html").evaluate("page => page.scrollWidth") == 360


def test_at_360_px_an_ended_case_starts_at_its_end_and_shows_that_there_is_more(chat):
    chat.page.set_viewport_size({"width": 360, "height": 900})
    (task_id,) = chat.invoices("Ended")
    values = {"kostenstelle": "4100", "freigegeben": False}
    done = chat.demo.user("manager").do("finish-usertask", taskId=task_id, values=values)
    view = chat.show("get-process-instance", {"processInstanceId": done["processInstanceId"]})
    expect(view.get_by_text("Scroll the picture")).to_be_visible()
    expect(view.locator(".more-before")).to_be_visible()
    expect(view.locator(".djs-element[data-element-id=Start]")).not_to_be_in_viewport()


@pytest.mark.parametrize("file", [None, b"document.title = 'tampered'"], ids=["down", "tampered"])
def test_without_the_pinned_library_the_steps_are_listed(chat, file):
    chat.bpmn_js = file
    with chat.page.expect_console_message(lambda message: "cannot be drawn" in message.text):
        view = chat.show("get-process-instance", invoice(chat))
    expect(view.locator(".steps li")).to_contain_text(["Rechnung eingereicht", "Rechnung freigeben"])
    expect(view.locator(".steps")).to_be_visible()
    expect(view.locator("figure")).to_have_count(0)
    assert view.locator("title").text_content() == "ProcessCube"
