"""An installation of a given size. The clerks' lane has the bulk of the tasks, and the managers' the
invoices.
"""

import asyncio
from contextlib import contextmanager
from datetime import date, timedelta
from operator import itemgetter
from typing import NamedTuple

from benchmarks.rig.diagrams import LANE, generated, word
from benchmarks.rig.instance import OURS, Instance
from benchmarks.scale.meter import Meter
from processcube_mcp.access.identity import Identity
from processcube_mcp.endpoint.services import Services
from processcube_mcp.records.people import facts_of
from processcube_mcp.records.table import Record
from processcube_mcp.settings import PREFIX
from processcube_mcp_local.loopback import LoopbackServer
from processcube_mcp_local.stack import Stack
from processcube_mcp_local.testing.stack import ENGINE_TOKEN
from tests.support.diagrams import diagram, field, message_catch, start_event, user_task
from tests.support.traffic import Traffic

RARE_TASKS = 5
GROUPS = {
    "anna": LANE,
    "bert": LANE,
    "mara": "manager",
    "emil": "employee",
    "rita": "rare",
    "lea": "lead",
    "otto": "operator",
}
POLICY = """
confirm = ["finish-usertask-marked"]
groups.lead.oversees = ["manager"]
"""


class Size(NamedTuple):
    processes: int
    tasks: int
    # The invoices.
    own_tasks: int
    users: int
    fields: int
    # The items of a batch, the calls of an OpenAI turn, a task's notes and a PDF's pages.
    batch: int
    file_bytes: int


def fixed_diagrams(size):
    form = [field(f"field{number}") for number in range(size.fields)]
    check = user_task("Check", name="Check", lane="manager", fields=[field("approved", "boolean")])

    def one_task(name, lane=LANE, fields=()):
        return diagram(name, user_task("Work", name=name, lane=lane, fields=fields), start_lane=lane)

    return [
        one_task("Small"),
        one_task("Large", fields=form),
        one_task("Upload", fields=[field("scan", "file")]),
        one_task("Rare", "rare"),
        one_task("Marked", "manager", form),
        diagram("Typed", user_task("Work", lane=LANE), starts=[start_event(fields=form, lane=LANE)]),
        diagram("Waiting", message_catch("Catch", "paid", lane=LANE), start_lane=LANE),
        diagram("Invoice", check, properties={"mcpDue": "due"}, start_lane="employee"),
    ]


@contextmanager
def office_of(stage, size):
    """With its diagrams, cases and users, but no catalogue yet."""
    diagrams, traffic = [*generated(stage.random, size.processes), *fixed_diagrams(size)], Traffic()
    with stage.scene(*diagrams, refresh=False, policy=POLICY, wrap_engine=traffic.around) as scene:
        office = Office(scene, size, diagrams, traffic, stage.random)
        office.fill()
        yield office


class Office:
    def __init__(self, scene, size, diagrams, traffic, random):
        self.scene, self.engine = scene, scene.engine
        self.size, self.diagrams, self.traffic, self.random = size, diagrams, traffic, random
        self.values = {f"field{number}": "text" for number in range(size.fields)}

    def fill(self):
        size, random = self.size, self.random
        invoices = [
            {
                "number": f"R-{number:05}",
                "supplier": word(random).title(),
                "amount": amount,
                "due": str(date.today() + timedelta(days=random.randint(-10, 60))),
            }
            for number, amount in enumerate(random.sample(range(1, 10**5), size.own_tasks))
        ]
        # The invoices lie among the others, as cases do that began over time.
        for number, invoice in enumerate(invoices):
            self.engine.start("Invoice", invoice)
            self.engine.fill(f"Process{number}", size.tasks // size.own_tasks, {"order": number})
        # In the inbox's order: on a fast machine several begin in one millisecond, and then go by id.
        tasks = self.engine.tasks(processModelId="Invoice")
        tasks.sort(key=itemgetter("startedAt", "flowNodeInstanceId"))
        self.invoices = [task["startToken"] for task in tasks]
        self.engine.fill("Rare", RARE_TASKS)
        asyncio.run(self._add_users())

    async def _add_users(self):
        put = Services(self.scene.stack.settings, None).records.shared_put()
        groups = (LANE, "manager", "employee")
        users = (Identity(f"user{n}", f"User {n}", (groups[n % 3],)) for n in range(self.size.users))
        await asyncio.gather(*(put(Record("people", facts_of(user), position=user.id)) for user in users))

    def user(self, name, handler):
        return self.scene.user(handler, self.scene.stack.token(name, GROUPS[name]))

    def task(self, process_id="Small", payload=None):
        """The id of a new one."""
        case = self.engine.start(process_id, payload)
        return self.engine.tasks(processInstanceId=case)[0]["flowNodeInstanceId"]

    def tasks(self, process_id="Small"):
        """A batch's worth."""
        return [self.task(process_id) for _ in range(self.size.batch)]

    def step(self, task_id):
        return self.engine.steps(flowNodeInstanceId=task_id)[0]

    def state(self, case):
        return self.engine.instances(processInstanceId=case)[0]["state"]

    @contextmanager
    def with_user_pool(self):
        """The same engine and tables behind Cognito, which the page's sign-in and `doctor` need."""
        first = self.scene.stack
        names = ("catalog_table", "records_table", "policy_file", "language", "writes_per_minute")
        shared = {name: first.environment[PREFIX + name.upper()] for name in names}
        with (
            LoopbackServer() as gateway,
            Stack(first.emulator, gateway, first.engine_url, ENGINE_TOKEN, shared) as stack,
            Instance(OURS, stack.environment) as instance,
        ):
            assert instance({"action": "warm"}) == {"failed": []}
            meter = Meter(instance, self.traffic)
            first.emulator.functions[stack.environment[f"{PREFIX}ENDPOINT_FUNCTION"]] = meter
            yield stack, meter
