"""The writes that faults are injected into. Each can tell how often it has happened."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from tests.support.diagrams import diagram, field, manual_task, message_catch, repeat_while, script, user_task

APPROVE = user_task("Approve", name="Approve", lane="clerk", fields=[field("note")])
DIAGRAMS = (
    diagram("Order", APPROVE, user_task("Ship", lane="clerk"), start_lane="clerk"),
    diagram("Hooked", user_task("Sign", name="Sign", fields=[field("note")]), start_lane="clerk"),
    diagram("Packing", manual_task("Pack", lane="clerk")),
    # It waits again at once, so a message that is sent twice arrives twice.
    diagram("Ticker", repeat_while("true", message_catch("Wait", "Tick", lane="clerk"))),
    diagram(
        "Invoice",
        user_task("Check", lane="clerk", fields=[field("correct", "boolean")]),
        user_task("Release", lane="manager", fields=[field("released", "boolean")]),
        start_lane="sales",
    ),
    diagram(
        "Fragile",
        script("Book", "if (!token.current.account) throw new Error('No account'); return token.current;"),
        user_task("File", lane="clerk"),
    ),
)
HOOKS = """
from processcube_mcp import Tools

tools = Tools()

@tools.around("Hooked")
async def stamp_start(call, proceed):
    call.arguments["payload"]["stamped"] = True
    return await proceed(call)

@tools.around("finish-usertask-sign")
async def stamp_answer(call, proceed):
    call.arguments["values"]["note"] += " (stamped)"
    return await proceed(call)
"""


@dataclass
class Job:
    tool: str
    arguments: dict
    # For each item, how often it has happened.
    counts: Callable[[], list[int]]
    check_afterwards: Callable[[], None] = lambda: None

    def __post_init__(self):
        # Counting may need requests, which must not meet the fault.
        self.items = len(self.counts())


def start(engine, process="Order", **options):
    mark = str(uuid.uuid4())

    def counts():
        return [sum(each["startToken"].get("mark") == mark for each in engine.instances())]

    return Job(process, {"payload": {"mark": mark}, **options}, counts)


def finish(engine, process="Order", values=None, expected=None):
    (task,) = engine.tasks(processInstanceId=engine.start(process, {"order": 1}))
    task_id, values = task["flowNodeInstanceId"], {"note": "fine"} if values is None else values

    def counts():
        steps = engine.steps(flowNodeInstanceId=task_id, state="finished")
        return [sum(step["endToken"].items() >= (expected or values).items() for step in steps)]

    return Job("finish-usertask", {"taskId": task_id, "values": values}, counts)


def batch(engine):
    jobs = [finish(engine) for _ in range(3)]
    tasks = [job.arguments for job in jobs]
    return Job("finish-usertasks", {"tasks": tasks}, lambda: [job.counts()[0] for job in jobs])


def message(engine, by_step=False):
    instance = {"processInstanceId": engine.start("Ticker")}
    (step,) = engine.steps(**instance, state="suspended")
    return Job(
        "send-message",
        instance
        | {
            "messageName": "Tick",
            "payload": {"count": 1},
            "stepId": (by_step and step["flowNodeInstanceId"]) or None,
        },
        lambda: [len(engine.steps(**instance, flowNodeId="Wait", state="finished"))],
    )


def terminate(engine):
    instance = {"processInstanceId": engine.start("Order")}
    return Job(
        "terminate-process-instance",
        instance,
        lambda: [len(engine.instances(**instance, state="terminated"))],
    )


def retry(engine):
    instance = {"processInstanceId": engine.start("Order")}
    with engine._runtime.turn():
        engine._runtime.instance(instance["processInstanceId"]).terminate()
    return Job("retry-process-instance", instance, lambda: [len(engine.tasks(**instance))])


def retry_with_data(engine):
    instance = {"processInstanceId": engine.start("Fragile", {"order": 1})}
    mended = {"order": 1, "account": 4400}
    return Job(
        "retry-process-instance",
        instance | {"data": {"account": 4400}, "useLatestVersion": True},
        lambda: [sum(task["startToken"] == mended for task in engine.tasks(**instance))],
    )


def retry_several(engine):
    jobs = [retry(engine) for _ in range(2)]
    ids = [job.arguments["processInstanceId"] for job in jobs]
    return Job(
        "retry-process-instances", {"processInstanceIds": ids}, lambda: [job.counts()[0] for job in jobs]
    )


def new_task(engine, process):
    (task,) = engine.tasks(processInstanceId=engine.start(process))
    return task["flowNodeInstanceId"]


def approval(stack, user):
    """Rule 2: whatever became of the records on the way, the second decision is someone else's."""
    job = finish(stack.engine, "Invoice", {"correct": True})
    (step,) = stack.engine.steps(flowNodeInstanceId=job.arguments["taskId"])

    def is_barred_from_the_next():
        (task,) = stack.engine.tasks(processInstanceId=step["processInstanceId"])
        reply = user.call("finish-usertask", taskId=task["flowNodeInstanceId"], values={"released": True})
        assert reply.data.get("code") == "decided_before", reply.data

    return replace(job, check_afterwards=is_barred_from_the_next)


def hand_over(stack, user, process, to=None):
    """Only colleagues can tell who has a manual task, since the engine does not know."""
    task_id = new_task(stack.engine, process)
    receiver, bystander = stack.user("rita", "clerk"), stack.user("ben", "clerk")

    def has_it(colleague):
        return "error" not in colleague.call("get-usertask", taskId=task_id).data

    assert has_it(receiver)
    if to:
        arguments = {"taskIds": [task_id], "to": to}
        return Job(
            "hand-over-usertasks", arguments, lambda: [int(not has_it(bystander) and has_it(receiver))]
        )
    user.do("hand-over-usertasks", taskIds=[task_id], to=CLERK)
    assert not has_it(bystander)
    return Job("hand-over-usertasks", {"taskIds": [task_id]}, lambda: [int(has_it(bystander))])


def reservation(stack, user, release):
    task_id = new_task(stack.engine, "Order")
    if release:
        user.do("reserve-usertask", taskId=task_id)

    def counts():
        [task] = stack.engine.tasks(flowNodeInstanceId=task_id)
        return [int(bool(task.get("actualOwnerId")) != release)]

    return Job("reserve-usertask", {"taskId": task_id, "release": release}, counts)


def note(stack, user):
    task, reader = {"taskId": new_task(stack.engine, "Order")}, stack.user("ben", "clerk")
    return Job(
        "add-note",
        task | {"text": "Asked the supplier.", "followUpAt": "2099-01-01"},
        lambda: [len(reader.do("get-usertask", **task).get("notes", ()))],
    )


def withdrawal(stack, user):
    instance = {
        "processInstanceId": user.do("Order", payload={"mark": str(uuid.uuid4())})["processInstanceId"]
    }

    def shows_the_reason():
        assert user.do("get-process-instance", **instance).get("reason") == "Ordered twice."

    return Job(
        "terminate-process-instance",
        instance | {"reason": "Ordered twice."},
        lambda: [len(stack.engine.instances(**instance, state="terminated"))],
        shows_the_reason,
    )


JOBS = {
    "start": start,
    "start with correlationId": lambda engine: start(engine, correlationId="shared"),
    "start with requestId": lambda engine: start(engine, requestId=str(uuid.uuid4())),
    "start with hook": lambda engine: start(engine, "Hooked"),
    "finish": finish,
    "finish with hook": lambda engine: finish(engine, "Hooked", expected={"note": "fine (stamped)"}),
    "finish a manual task": lambda engine: finish(engine, "Packing", {}),
    "batch": batch,
    "message": message,
    "message to a step": lambda engine: message(engine, by_step=True),
    "terminate": terminate,
    "retry": retry,
    "retry with data": retry_with_data,
    "retry several": retry_several,
}
# The rules for people bind these, so their caller is no operator.
CLERK = "carl"
CLERKS_JOBS = {
    "approval": approval,
    "hand over": partial(hand_over, process="Order", to="rita"),
    "hand over a manual task": partial(hand_over, process="Packing", to="rita"),
    "hand back": partial(hand_over, process="Order"),
    "hand back a manual task": partial(hand_over, process="Packing"),
    "reserve": partial(reservation, release=False),
    "release": partial(reservation, release=True),
    "note": note,
    "withdrawal": withdrawal,
}
