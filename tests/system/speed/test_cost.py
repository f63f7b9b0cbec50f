"""A question costs what the caller's own work costs, however much else the engine holds."""

import weakref
from functools import partial
from types import SimpleNamespace

import pytest

from processcube_mcp.access import search
from processcube_mcp.catalog import changes
from processcube_mcp.engine import client
from processcube_mcp.engine.models import Step
from tests.support import crowds
from tests.support.diagrams import diagram, user_task
from tests.support.round_trips import round_trips
from tests.support.traffic import Traffic

MANY_FILES = [diagram(f"Other{number}", user_task("Check", lane="store")) for number in range(30)]


@pytest.fixture
def traffic():
    return Traffic()


@pytest.fixture
def stack(make_stack, traffic):
    return make_stack(*crowds.DIAGRAMS, wrap_engine=traffic.around)


def measure(stack, traffic, ask):
    traffic.clear()
    ask(stack.user("anna", crowds.LANE))


@pytest.mark.parametrize("more", [[], MANY_FILES], ids=["few files", "many files"])
def test_other_lanes_tasks_are_not_read(make_stack, traffic, more):
    stack = make_stack(*crowds.DIAGRAMS, *more, wrap_engine=traffic.around)
    measure(stack, traffic, crowds.large_tasks_of_others(stack, 1_000, 1_000))
    assert traffic.requests <= 4
    assert traffic.bytes < 100_000


def test_a_deployment_that_the_catalogue_lacks_costs_only_its_own_tasks(stack, traffic):
    ask = crowds.large_tasks_of_others(stack, 100, 100_000)
    stack.engine.deploy(diagram("Bill", user_task("Pay", lane="bank")))
    measure(stack, traffic, ask)
    assert traffic.bytes < 100_000


@pytest.mark.parametrize("files", [0, 40], ids=["more cases than files", "fewer"])
def test_with_many_files_a_burst_of_starts_costs_no_tasks(make_stack, traffic, monkeypatch, files):
    monkeypatch.setattr(changes, "CLOCK_SLACK_SECONDS", 0)
    more = [diagram(f"More{number}", user_task("Check", lane="store")) for number in range(files)]
    stack = make_stack(*crowds.DIAGRAMS, *MANY_FILES, *more, wrap_engine=traffic.around)
    stack.engine.fill("Stock", 55 if files else 1_000)
    ask = crowds.own_orders(stack.engine)
    measure(stack, traffic, ask)
    assert traffic.bytes < 100_000 and traffic.paths["process_definitions"] == (not files)
    measure(stack, traffic, ask)
    assert traffic.requests <= 4 + bool(files)


def test_an_older_version_is_downloaded_once(stack, traffic):
    ask = crowds.older_version(stack, 200)
    measure(stack, traffic, ask)
    assert traffic.paths["process_definition"] == 1
    assert traffic.requests <= 8
    measure(stack, traffic, ask)
    assert traffic.paths["process_definition"] == 0


def test_cases_that_the_caller_may_not_follow_are_not_read(stack, traffic):
    measure(stack, traffic, crowds.cases_of_others(stack, 1_000))
    assert traffic.requests <= 1
    assert traffic.bytes < 100


def test_a_personal_lane_reads_the_records_of_a_page_together(stack):
    ask = crowds.personal_lane(stack, 200)
    anna = stack.user("anna", crowds.LANE)
    with round_trips() as waves:
        ask(anna)
    assert sum(wave.count("DynamoDB") for wave in waves) <= 10
    assert len(waves) <= 8


def test_with_many_files_the_callers_tasks_are_still_read_once(make_stack, traffic):
    sizes = []
    for more in ([], MANY_FILES):
        stack = make_stack(*crowds.DIAGRAMS, *more, wrap_engine=traffic.around)
        measure(stack, traffic, crowds.own_tasks(stack, 400))
        sizes.append(traffic.bytes)
    assert sizes[1] < 1.1 * sizes[0]


def test_a_long_read_fetches_the_next_page_beside_the_cases_of_this_one(stack):
    ask = crowds.own_tasks(stack, 600)
    with round_trips() as waves:
        ask(stack.user("anna", crowds.LANE))
    assert any({"GET /flow_node_instances", "GET /process_instances/query"} <= set(wave) for wave in waves)
    # This stops at the first page, while the second is under way.
    assert stack.user("anna", crowds.LANE).do("query-userTasks", where=["amount = 2"])["nextCursor"]


@pytest.fixture
def small_budgets(monkeypatch):
    """With these, 100 KB are as large as several MB."""
    for name, size in {"LIST_BYTES": 600_000, "LOOKUP_BYTES": 400_000, "UNABRIDGED_BYTES": 50_000}.items():
        monkeypatch.setattr(client, name, size)


@pytest.mark.parametrize(
    "crowd",
    [crowds.large_tasks, partial(crowds.large_tasks, at_once=80), crowds.large_steps],
    ids=["tasks", "tasks of one moment", "steps"],
)
def test_large_data_is_never_in_memory_at_once(stack, small_budgets, monkeypatch, crowd):
    ask, large, most = crowd(stack, 80, 100_000), weakref.WeakValueDictionary(), 0
    parse = Step.model_validate

    def watched(content):
        nonlocal most
        step = parse(content)
        if len(str(step.data)) > 100_000:
            large[id(step)] = step
            most = max(most, len(large))
        return step

    monkeypatch.setattr(Step, "model_validate", watched)
    ask(stack.user("anna", crowds.LANE))
    assert 0 < most <= 30


def test_reading_all_large_tasks_of_one_moment_does_not_use_up_a_pages_time(
    stack, small_budgets, monkeypatch
):
    crowds.large_tasks(stack, 60, 100_000, at_once=60)
    parse, read = Step.model_validate, []
    monkeypatch.setattr(Step, "model_validate", lambda content: read.append(1) or parse(content))
    # By this clock, each task that is read takes a tenth of a second.
    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=lambda: len(read) / 10))
    assert len(stack.user("anna", crowds.LANE).do("query-userTasks", brief=True, limit=30)["userTasks"]) == 30
    # Where that reading takes nearly all of a request's time, the page ends with what it has.
    monkeypatch.setattr(search, "COUNT_SECONDS", 0)
    assert (
        0 < len(stack.user("anna", crowds.LANE).do("query-userTasks", brief=True, limit=30)["userTasks"]) < 30
    )


def test_a_search_for_cases_reads_no_other_lanes_tasks_and_no_cases_without_the_word(stack, traffic):
    crowds.large_tasks_of_others(stack, 1_000, 1_000)
    for task in stack.engine.tasks(processModelId="Stock")[:100]:
        stack.engine.finish(task["flowNodeInstanceId"], {"text": "x" * 1_000})
    stack.engine.start("Bill", {"supplier": "Meier"})
    stack.engine.finish(stack.engine.tasks(processModelId="Bill")[0]["flowNodeInstanceId"])
    traffic.clear()
    assert stack.user("anna", crowds.LANE).do("query-process-instances", text="meier")["total"] == 1
    assert traffic.bytes < 100_000


def test_a_cursor_among_large_tasks_does_not_read_the_earlier_ones_again(stack, traffic, small_budgets):
    crowds.large_tasks(stack, 50, 100_000)
    anna = stack.user("anna", crowds.LANE)
    cursor = anna.do("query-userTasks", brief=True, limit=45)["nextCursor"]
    traffic.clear()
    assert len(anna.do("query-userTasks", brief=True, limit=45, cursor=cursor)["userTasks"]) == 5
    assert traffic.bytes < 40 * 100_000
