"""A clerk's working day, beside a baseline that lists every tool and gives all open tasks at once.

Both models are flawless. Ours knows the data's keys, and the baseline's picks from an answer of any length at
no cost. Hosts make calls that change something one after the other, so a job waits for the sum of its calls.
"""

import json
from collections import defaultdict
from dataclasses import astuple, dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

from benchmarks.rig.diagrams import LANE, process
from benchmarks.rig.distance import distance
from benchmarks.rig.instance import OURS
from benchmarks.rig.report import figure, heading, row
from benchmarks.tokens import FIXED, as_json, list_tokens, tokens
from benchmarks.waiting import REMOTE
from processcube_mcp.settings import PREFIX
from tests.support.diagrams import diagram, field, user_task
from tests.support.traffic import Traffic

SIZES = (5_000, 50_000)
OWN_TASKS, OTHER_PROCESSES, BATCH = 200, 50, 20
TURN_SECONDS, ROUNDS = 2, 3
BASELINE, NARROW = "baseline", "baseline with one lane"
# Each one's function and variables.
SERVERS = {OURS: (OURS, {}), BASELINE: (BASELINE, {}), NARROW: (BASELINE, {"ONLY_LANE": LANE})}
SUPPLIERS = ("Meier", "Obermeier", "Schulz", "Kaya", "Novak", "Lindner", "Brandt", "Rossi")
CHECK = user_task("Check", name="Check", lane=LANE, fields=[field("approved", "boolean")])
INVOICE = diagram("Invoice", CHECK, properties={"mcpDue": "due"}, start_lane=LANE)
YES = {"approved": True}
# The baseline gives the same long answer again and again.
counted = lru_cache(4)(tokens)


@dataclass
class Bill:
    calls: int = 0
    tokens: int = 0
    bytes: int = 0
    seconds: float = 0
    slowest_call: float = 0
    # The model is asked nothing about the tool list.
    jobs: int = 1
    job_calls: int = 0

    @property
    def a_turn_for_each_call(self):
        """One more turn tells the person."""
        return self.seconds + TURN_SECONDS * (self.job_calls + self.jobs)

    @property
    def all_calls_in_one_turn(self):
        return self.seconds + TURN_SECONDS * 2 * self.jobs


class Model:
    """Makes a job's calls, and keeps the bill."""

    def __init__(self, scene, instance, traffic):
        self.is_ours = instance.name == OURS
        self._user, self._instance, self._traffic = scene.user(instance), instance, traffic
        self.bill = Bill()

    def tools(self):
        listed, seconds = list_tokens(self._user.tools()), self._instance.cost.wall / 1000
        self.bill = Bill(1, listed, 0, seconds, seconds, jobs=0)

    def do(self, name, **arguments):
        self._traffic.clear()
        reply = self._user.call(name, **arguments)
        assert not reply.is_error, reply.text
        self.bill.calls += 1
        self.bill.job_calls += 1
        self.bill.tokens += tokens(name + as_json(arguments)) + counted(reply.text)
        self.bill.bytes += self._traffic.bytes
        self.bill.seconds += (seconds := self._instance.cost.wall / 1000)
        self.bill.slowest_call = max(self.bill.slowest_call, seconds)
        return reply.data if self.is_ours else json.loads(reply.text)

    def own_tasks(self):
        return [task for task in self.do("query-userTasks") if task["lane"] == LANE]


def open_invoices(engine):
    tasks = engine.tasks(processModelId="Invoice")
    return [{"taskId": task["flowNodeInstanceId"], "data": task["startToken"]} for task in tasks]


def ids(tasks):
    return [task["taskId"] for task in tasks]


def briefing(model, engine):
    def urgent(tasks):
        return len(tasks), ids(sorted(tasks, key=lambda task: task["data"]["due"])[:5])

    if model.is_ours:
        told = model.do("get-briefing")
        got = told["total"], ids(told["urgent"])
    else:
        got = urgent(model.own_tasks())
    assert got == urgent(open_invoices(engine))


def filtered_list(model, engine):
    def small(tasks):
        return [t for t in tasks if t["data"]["supplier"] == "Meier" and t["data"]["amount"] < 500]

    if model.is_ours:
        got = model.do("query-userTasks", where=["supplier ~ Meier", "amount < 500"], limit=100)["userTasks"]
    else:
        got = small(model.own_tasks())
    assert got and ids(got) == ids(small(open_invoices(engine)))


def total(model, engine):
    def added(tasks):
        return float(sum(Decimal(str(task["data"]["amount"])) for task in tasks))

    got = model.do("summarize-tasks", sum="amount")["sum"] if model.is_ours else added(model.own_tasks())
    assert got == added(open_invoices(engine))


def open_case(model, engine):
    task = open_invoices(engine)[OWN_TASKS // 2]
    number = task["data"]["number"]
    if model.is_ours:
        (case,) = model.do("query-process-instances", text=number)["processInstances"]
        got = case["next"]
    else:
        got = [each for each in model.own_tasks() if each["data"]["number"] == number]
    assert ids(got) == ids([task])


def ended_case(model, engine):
    ended = engine.instances(state="finished")[0]
    (case,) = model.do("query-process-instances", text=ended["startToken"]["number"])["processInstances"]
    assert (case["processInstanceId"], case["state"]) == (ended["processInstanceId"], "finished")


def start(model, engine):
    payload = invoice(len(engine.instances(processModelId="Invoice")), "Kaya", 99.5)
    if model.is_ours:
        started = model.do("start-process", processModelId="Invoice", payload=payload)
    else:
        started = model.do("Invoice", payload=payload)
    (task,) = engine.tasks(processInstanceId=started["processInstanceId"])
    assert task["startToken"] == payload


def finish(model, engine):
    task_id = ids(open_invoices(engine))[-1]
    model.do("finish-usertask" if model.is_ours else "finish-usertask-check", taskId=task_id, values=YES)
    assert_approved(engine, [task_id])


def batch(model, engine):
    for _ in range(BATCH):
        engine.start("Invoice", invoice(len(engine.instances(processModelId="Invoice")), "Kaya", 10))
    task_ids = ids(open_invoices(engine))[-BATCH:]
    answers = [{"taskId": id, "values": YES} for id in task_ids]
    if model.is_ours:
        model.do("finish-usertasks", tasks=answers)
    else:
        for answer in answers:
            model.do("finish-usertask-check", **answer)
    assert_approved(engine, task_ids)


def assert_approved(engine, task_ids):
    assert [step["endToken"] for step in engine.steps(flowNodeInstanceId=task_ids)] == [YES] * len(task_ids)


JOBS = {
    "tool list": lambda model, engine: model.tools(),
    "briefing": briefing,
    "filtered list": filtered_list,
    "sum": total,
    "find an open case": open_case,
    "find an ended case": ended_case,
    "start": start,
    "finish": finish,
    f"finish {BATCH}": batch,
}
# The baseline knows nothing of a case that has no open task.
ONLY_OURS = (ended_case,)
SUMMARY = (
    "tokens",
    "engine bytes",
    "waiting",
    "waiting, if a host sends all 20 finishes side by side",
    "waiting, with a turn of the model for each call",
    "waiting, if the model asks for all 20 finishes in one turn",
    "jobs where we wait longer",
)
PUBLISHED = (*JOBS, *SUMMARY)


def run(stage):
    days = {size: day(stage, size) for size in SIZES}
    columns = ("Calls", "Tokens", "Engine KB", "Wait ms")
    for size, bills in days.items():
        # The page has room for one size's jobs.
        suffix = "" if size == SIZES[0] else f", {size:,}"
        heading("A day", f"{size:,} open tasks: ours / baseline", *columns)
        for job, by_name in bills.items():
            both = (cells(by_name.get(name)) for name in (OURS, BASELINE))
            row(job + suffix, *map(" / ".join, zip(*both, strict=True)))
    sizes = (f"{size:,} open tasks" for size in SIZES)
    heading("The whole day", "The baseline needs", *sizes, "only the clerk's 200")
    ratios = [*(compared(bills, BASELINE) for bills in days.values()), compared(days[SIZES[0]], NARROW)]
    for label, *texts in zip(SUMMARY, *ratios, strict=True):
        row(label, *texts)


def cells(bill):
    if not bill:
        return ["cannot", "-", "-", "-"]
    return map(figure, (bill.calls, bill.tokens, round(bill.bytes / 1000), round(bill.seconds * 1000)))


def compared(bills, other):
    shared = {job: each for job, each in bills.items() if other in each}
    ours, theirs = (
        Bill(*map(sum, zip(*(astuple(each[name]) for each in shared.values()), strict=True)))
        for name in (OURS, other)
    )
    for measure in (
        "tokens",
        "bytes",
        "seconds",
        "slowest_call",
        "a_turn_for_each_call",
        "all_calls_in_one_turn",
    ):
        yield f"{figure(getattr(theirs, measure) / getattr(ours, measure))}×"
    yield ", ".join(job for job, b in shared.items() if b[OURS].seconds > b[other].seconds) or "none"


def day(stage, size):
    traffic, bills = Traffic(), defaultdict(dict)
    others = [process(stage.random, f"Process{n}", lane=f"team{n % 10}") for n in range(OTHER_PROCESSES)]
    with stage.scene(INVOICE, *others, wrap_engine=traffic.around) as scene, distance(0.02) as far:
        fill(scene.engine, stage.random, size)
        share_generated_tools(scene)
        far_away = {name: far(scene.stack.environment[name]) for name in REMOTE}
        for name, (function, variables) in SERVERS.items():
            with scene.instance(function, **far_away, **variables) as instance:
                model = Model(scene, instance, traffic)
                # All are warm, and have their connections.
                for job in (JOBS["tool list"], start, finish):
                    job(model, scene.engine)
                for label, job in JOBS.items():
                    if model.is_ours or job not in ONLY_OURS:
                        bills[label][name] = median_bill(job, model, scene.engine)
    return bills


def median_bill(job, model, engine):
    """A job that takes seconds is done only once."""
    bills = []
    while len(bills) < ROUNDS and not (bills and bills[0].seconds > 2):
        model.bill = Bill()
        job(model, engine)
        bills.append(model.bill)
    return sorted(bills, key=lambda bill: bill.seconds)[len(bills) // 2]


def share_generated_tools(scene):
    """The baseline lists those of all lanes."""
    everyone = scene.stack.token("all", LANE, *(f"team{number}" for number in range(10)))
    with scene.instance(**{f"{PREFIX}LISTING": "all"}) as instance:
        scene.store_tools([t for t in scene.user(instance, everyone).tools() if t["name"] not in FIXED])


def invoice(number, supplier, amount):
    # No two are due on one day, so that only one order is right.
    due = date.today() + timedelta(days=number * 37 % 401 - 10)
    return {"number": f"RE-2026-{number:04}", "supplier": supplier, "amount": amount, "due": str(due)}


def fill(engine, random, size):
    began, each = datetime.now(UTC) - timedelta(days=20), (size - OWN_TASKS) // OWN_TASKS
    for number in range(OWN_TASKS + 1):
        at = began + timedelta(hours=number)
        engine.start(
            "Invoice", invoice(number, random.choice(SUPPLIERS), random.randint(1, 99_999) / 100), at=at
        )
        if number:
            engine.fill(f"Process{number % OTHER_PROCESSES}", each, {"order": f"A-{number}"}, at=at)
    engine.finish(ids(open_invoices(engine))[0], YES)
