"""A day in the demo's office, in Chromium: the briefing, the team, notes, handing over, and the figures."""

import re

import pytest
from playwright.sync_api import expect

from processcube_mcp_local.users import USERS
from tests.local.demo.test_office import access_token, printed
from tests.support.demo import running

pytestmark = pytest.mark.interop

INVOICES = {"processModelId": "Rechnungsfreigabe"}


@pytest.fixture(scope="module")
def demo():
    # With --json the demo would print its tokens, but have no office.
    with running("demo") as demo:
        url = printed(demo, "browser:")
        demo.facts = {"mcp_url": f"{url}/mcp", "tokens": {user: access_token(url, user) for user in USERS}}
        yield demo


@pytest.fixture(params=[("light", 720), ("dark", 360)], ids=["light", "dark"])
def look(request, chat):
    theme, width = request.param
    chat.page.set_viewport_size({"width": width, "height": 700})
    return {"theme": theme, "timeZone": "Europe/Berlin"}


def click(view, name, **options):
    view.get_by_role("button", name=name, **options).click()


def search(view, text):
    view.get_by_role("searchbox").fill(text)
    view.get_by_role("searchbox").press("Enter")


def rewrite_facts(chat, rewrite):
    """For answers that the office is too small to give."""

    def answer(route):
        response = route.fetch()
        if (route.request.post_data_json or {}).get("method") != "tools/call":
            return route.fulfill(response=response)
        body = response.json()
        body["result"] |= {"structuredContent": rewrite(body["result"]["structuredContent"]), "content": []}
        return route.fulfill(response=response, json=body)

    chat.page.route(chat.demo.facts["mcp_url"], answer)


def answer_with(route, rows):
    result = {"resultType": "complete", "content": [], "structuredContent": {"results": rows}}
    route.fulfill(json={"jsonrpc": "2.0", "id": route.request.post_data_json["id"], "result": result})


def test_the_briefing_leads_to_a_task_that_gets_a_note_and_is_handed_over(chat, look):
    manager = chat.demo.user("manager")
    facts = manager.do("get-briefing")
    task = facts["urgent"][0]
    view = chat.show("get-briefing", {}, **look)
    expect(view.locator(".tile")).to_contain_text([f"{facts['total']} open", f"{facts['overdue']} overdue"])
    row = view.locator("button.row").first
    expect(row).to_contain_text(re.compile(f"{task['subject']}Overdue since.*Started by {task['startedBy']}"))
    chat.check("briefing", row)

    row.click()
    view.get_by_label("Betrag").fill("77")
    view.get_by_role("button", name="Add a note").press("Enter")
    expect(view.get_by_label("Note", exact=True)).to_be_focused()
    chat.page.keyboard.type("Asked <b>them</b>")
    view.get_by_label("Follow up on").fill("2020-01-31")
    chat.check("note", view.get_by_label("Follow up on"))
    click(view, "Save the note")
    expect(view.locator(".notes li")).to_contain_text("Asked <b>them</b>manager")
    expect(view.locator(".subject")).to_contain_text("Follow up 31 Jan 2020")
    expect(view.get_by_label("Betrag")).to_have_value("77")
    assert task["taskId"] in [each["taskId"] for each in manager.do("get-briefing")["followUps"]]

    click(view, "Hand over")
    view.get_by_label("To whom?").fill("Nobody")
    click(view, "Hand the task over")
    chat.check("candidates", view.get_by_text("Nobody of that name can take this task."))
    click(view, "Give to teamlead")
    expect(view.get_by_role("status")).to_have_text(f"The task is now with teamlead.{task['subject']}")
    assert chat.demo.user("teamlead").do("get-usertask", taskId=task["taskId"])["reservedByMe"]
    click(view, "Briefing")
    expect(view.locator(".tile").first).to_have_text(f"{facts['total'] - 1} open")


def test_tasks_are_filtered_sorted_and_charted(chat, look):
    arguments = INVOICES | {"where": ["amount > 1000", "amount < 9000"], "lane": "manager", "brief": True}
    view = chat.show("query-userTasks", arguments, **look)
    expect(view.locator(".chip.set")).to_contain_text(["amount > 1000", "amount < 9000", "Lane: manager"])
    view.get_by_label("Sort by").focus()
    view.get_by_label("Sort by").select_option("amount, descending")
    expect(view.locator("button.row").first).to_contain_text("2380")
    expect(view.get_by_label("Sort by")).to_be_focused()
    click(view, "Remove filter: amount < 9000")
    expect(view.locator("button.row").first).to_contain_text("48000")
    search(view, "amout < 5")
    expect(view.get_by_role("alert")).to_contain_text(re.compile("has such an entry.They have: .*amount"))
    search(view, "amount > 2000")
    expect(view.locator("button.row")).to_have_count(2)
    chat.check("sorted", view.locator("button.row"))
    click(view, "Show as a chart")
    expect(view.locator("tbody tr")).to_have_text(["Rechnung freigeben20"])

    arguments = INVOICES | {"groupBy": "lieferant", "sum": "amount"}
    groups = chat.demo.user("manager").do("summarize-tasks", **arguments)["groups"]
    view = chat.show("summarize-tasks", arguments, **look)
    expect(view.locator("tbody tr")).to_contain_text([f"{each['key']}{each['sum']:,.2f}" for each in groups])
    first, second = (view.locator(".bar").nth(n).bounding_box()["width"] for n in (0, 1))
    assert second / first == pytest.approx(groups[1]["sum"] / groups[0]["sum"], abs=0.01)
    chat.check("summary", view.locator(".bar"))


@pytest.mark.parametrize(
    ("user", "told"), [("teamlead", "You can read this task"), ("operator", "see its data")]
)
def test_a_teams_task_opens_without_a_form(chat, user, told):
    view = chat.show("query-userTasks", {"processModelId": "Bestellung"}, user)
    click(view, "Whole team")
    chat.check(f"team-{user}", view.get_by_role("button", name="Remove filter: Whole team"))
    view.locator("button.row", has_text="Bestellung · employee").first.click()
    chat.check(f"team-task-{user}", view.get_by_text(told))
    expect(view.locator(".form")).to_have_count(0)
    expect(view.get_by_role("button", name="Hand over")).to_be_visible()
    expect(view.get_by_role("button", name="Add a note")).to_have_count(int(user == "teamlead"))


def test_a_starter_withdraws_a_case_until_someone_else_has_worked_on_it(chat, look):
    def open_withdrawal():
        case = {"processInstanceId": chat.start("Urlaubsantrag", "employee", **days)["processInstanceId"]}
        view = chat.show("get-process-instance", case, "employee", **look)
        view.locator("figcaption").wait_for()
        click(view, "Withdraw this case")
        view.get_by_label("Reason").fill("Wrong week")
        return case, view

    days = {"von": "2027-07-05", "bis": "2027-07-16"}
    case, view = open_withdrawal()
    chat.check("withdraw", view.get_by_label("Reason"))
    click(view, "Withdraw now")
    expect(view.get_by_role("status")).to_have_text("Withdrawn by employee: Wrong week")
    assert chat.demo.user("employee").do("get-process-instance", **case)["state"] == "terminated"

    case, view = open_withdrawal()
    manager = chat.demo.user("manager")
    (task,) = manager.do("query-userTasks", **case)["userTasks"]
    manager.do("finish-usertask", taskId=task["taskId"], values={"genehmigt": False, "kommentar": "No"})
    click(view, "Withdraw now")
    expect(view.get_by_role("alert")).to_contain_text("It is too late to withdraw this case.")
    employee = chat.demo.user("employee")
    employee.do("finish-usertask", taskId=employee.do("get-process-instance", **case)["next"][0]["taskId"])
    view = chat.show("get-process-instance", case, "employee", **look)
    chat.check("ended", view.locator("figcaption"))
    expect(view.get_by_text("by manager")).to_be_visible()
    expect(view.locator("h1")).to_have_text("Urlaub 5 Jul 2027 bis 16 Jul 2027")
    expect(view.get_by_role("status")).to_have_text("Outcome: Urlaub abgelehnt")

    view = chat.show("query-userTasks", case, **look)
    click(view, "Finished by me")
    click(view, "genehmigt: No")
    expect(view.get_by_role("status")).to_have_text("Outcome: Urlaub abgelehnt")


def test_a_refusal_is_told_to_a_person_and_namesakes_are_told_apart(chat):
    (task_id,) = chat.invoices("Refused")
    view = chat.show("get-usertask", {"taskId": task_id})
    click(view, "Hand over")
    view.get_by_label("To whom?").fill("Kim")
    teamlead = chat.demo.user("teamlead")
    namesakes = ["Kim (other)", f"Kim ({teamlead.do('whoami')['id']})"]
    refusal = {"outcome": "refused", "error": "For a model."}
    chat.page.route(chat.demo.facts["mcp_url"], refuse := lambda route: answer_with(route, [refusal]))
    sentences = {
        "own_case": "You started this case yourself.",
        "decided_before": "already made a decision",
        "four_eyes": "a second pair of eyes",
        "not_yours": "but not work on it",
        "not_your_case": "Only the person who started",
        "case_is_busy": "cannot be withdrawn just now",
        "too_many_notes": "no room for more notes",
        "no_such_lane": "no such lane",
        "bad_filter": "cannot be understood",
        "no_statistics": "not available to you",
        "rate_limit": "too many changes",
        "ambiguous_name": "Several people have that name.",
    }
    for code, sentence in sentences.items():
        refusal |= {"code": code} | ({"candidates": namesakes} if code == "ambiguous_name" else {})
        view.get_by_role("button", name="Hand the task over").press("Enter")
        expect(view.get_by_role("alert")).to_contain_text(sentence)
    chat.page.unroute(chat.demo.facts["mcp_url"], refuse)
    click(view, namesakes[1])
    expect(view.get_by_role("status")).to_contain_text("now with teamlead")


def test_the_slowest_step_is_the_hottest(chat, look):
    arguments = {"processModelId": "Bestellung"}
    steps = chat.demo.user("manager").do("process-statistics", **arguments)["steps"]
    view = chat.show("process-statistics", arguments, **look)
    chat.check("statistics", view.locator("figcaption"))
    expect(view.locator(".step")).to_have_text([step["name"] for step in steps])
    slowest = view.locator(f".heat-4[data-element-id={steps[0]['flowNodeId']}]")
    expect(slowest.locator(".badge")).to_have_text(re.compile(r"[\d.]+ days"))
    expect(slowest).to_be_in_viewport()


def test_a_team_lead_frees_a_task_and_finds_the_heat_map_from_the_briefing(chat):
    (task_id,) = chat.invoices("Freed")
    teamlead = chat.demo.user("teamlead")
    teamlead.do("hand-over-usertasks", taskIds=[task_id], to="manager")
    view = chat.show("get-briefing", {}, "teamlead")
    click(view, "The team's tasks")
    search(view, "Freed")
    click(view, re.compile("Freed.*With manager"))
    click(view, "Hand over")
    click(view, "Hand the task over")
    expect(view.locator(".good")).to_contain_text("back with its whole lane")
    assert "reservedBy" not in teamlead.do("get-usertask", taskId=task_id)

    click(view, "The team's tasks")
    click(view, "Briefing")
    click(view, "Where cases get stuck")
    chat.check("all-statistics", view.locator(".step"))
    view.get_by_role("button", name="Rechnungsfreigabe").first.click()
    expect(view.locator(".heat-4[data-element-id=RechnungFreigeben]")).to_be_visible()


@pytest.mark.parametrize("tool", ["get-briefing", "summarize-tasks", "query-userTasks"])
def test_an_incomplete_answer_says_so(chat, tool):
    def cut_short(facts):
        if "urgent" in facts:
            counts = {key: facts.pop(key) for key in ("total", "overdue", "dueToday", "newTasks")}
            return facts | {"partial": counts, "incomplete": True}
        return ({"userTasks": []} if "userTasks" in facts else {"partial": facts}) | {"incomplete": True}

    rewrite_facts(chat, cut_short)
    view = chat.show(tool, {})
    expect(view.get_by_role("alert")).to_contain_text("This answer is incomplete.")
    expect(view.get_by_role("status")).to_have_count(0)
    chat.page.unroute_all(behavior="wait")


def test_a_summary_gives_the_sum_once_for_each_case_where_that_differs(chat):
    rewrite_facts(chat, lambda facts: facts | {"oncePerCase": {"sum": 207.2}})
    view = chat.show("summarize-tasks", INVOICES | {"sum": "amount"})
    expect(view.get_by_text("it is only: 207.20.")).to_be_visible()
    chat.page.unroute_all(behavior="wait")


def test_an_operator_s_briefing_leads_to_the_failed_cases(chat):
    view = chat.show("get-briefing", {"sinceHours": 720}, "operator")
    click(view, re.compile(r"\d+ failed"))
    expect(view.get_by_role("heading", name="Cases")).to_be_visible()
    expect(view.get_by_text("Datenabgleich").first).to_be_visible()


def test_a_sum_of_cases_says_how_many_it_leaves_out(chat):
    rewrite_facts(chat, lambda facts: facts | {"withoutKey": 2, "severalValues": 1})
    view = chat.show("query-process-instances", INVOICES | {"sum": "amount"})
    expect(view.get_by_text("for lack of one clear number: 3.")).to_be_visible()
    chat.page.unroute_all(behavior="wait")
