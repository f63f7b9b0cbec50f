"""The engine's state, and the commands that change it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from .clock import Clock
from .copies import Copy, Original, copied_id
from .deployments import Deployments
from .errors import Refusal
from .instance import Instance, Step
from .model import Model, Node, Scope
from .quirks import Quirks
from .table import Table

_KEYS = ("processInstanceId", "parentProcessInstanceId", "correlationId", "processModelId", "ownerId")
_TIMES = ("createdAt", "finishedAt")
_COLUMNS = ("processDefinitionId", "processModelName", "embeddedProcessModelId")


class Runtime:
    def __init__(self, quirks: Quirks) -> None:
        self.quirks = quirks
        self.clock = Clock()
        self.deployments = Deployments(self.clock)
        self.instances: Table[Instance | Copy] = Table(
            (*_KEYS, "processModelHash", "endEventId"),
            (*_TIMES, "updatedAt"),
            (
                *_COLUMNS,
                "processModelVersion",
                "startEventId",
                "terminatedByUserId",
                "startToken",
                "endToken",
            ),
        )
        self.steps: Table[Step | Copy] = Table(
            ("flowNodeInstanceId", *_KEYS, "flowNodeLane", "flowNodeId", "flowNodeType"),
            _TIMES,
            (*_COLUMNS, "flowNodeName", "eventType", "previousFlowNodeInstanceId"),
        )
        self.held_topics = ["no-worker*"]
        self.new_id: Callable[[], str] = _random_id
        self.has_skipped_a_service = False
        self._lock = threading.Lock()

    @contextmanager
    def turn(self, moment: float | None = None) -> Iterator[None]:
        """Every use of the runtime happens inside one. What it sets going has run when it ends."""
        with self._lock:
            self.clock.catch_up()
            with self.clock.pretending(moment):
                yield
            self.clock.catch_up()

    def instance(self, instance_id: str) -> Instance:
        self._run_if_copy(self.instances.get(instance_id))
        if not isinstance(instance := self.instances.get(instance_id), Instance):
            raise Refusal(404, f"Process instance with ID `{instance_id}` not found.")
        return instance

    def step(self, step_id: str) -> Step:
        self._run_if_copy(self.steps.get(step_id))
        if not isinstance(step := self.steps.get(step_id), Step):
            raise Refusal(404, f"Flow node instance with ID `{step_id}` not found.")
        return step

    def fill(self, model_id: str, count: int, token: Any, owner_id: str | None) -> None:
        """Runs one case to its first wait, and copies it until there are `count`."""
        original = Original(self.deployments.model(model_id), token, owner_id, self.clock.now(), [])
        self._run(original, iter(()), original.ids)
        tables: list[Table[Any]] = [self.instances, self.steps]
        for table in tables:
            for record in filter(None, map(table.get, original.ids)):
                shown = dict(record.json)
                copies = [Copy(original, record, shown, number) for number in range(1, count)]
                table.save_copies(record.id, copies, original.ids)

    def start(
        self,
        model_id: str,
        token: Any,
        start_event_id: str | None = None,
        correlation_id: str | None = None,
        caller: Step | None = None,
        owner_id: str | None = None,
    ) -> Instance:
        model = self.deployments.model(model_id)
        if not model.executable:
            raise Refusal(400, f"The process model `{model_id}` is not executable.")
        start = _start_event(model.scope, start_event_id)
        if model.singleton and self.instances.having(processModelId=model_id, state="running"):
            raise Refusal(409, f"The singleton `{model_id}` is already running.")
        return self._launch(model, model.scope, start, token, correlation_id, caller, owner_id)

    def start_child(self, caller: Step, token: Any) -> Instance:
        node, parent = caller.node, caller.instance
        correlation_id = None if self.quirks.children_with_own_correlation else parent.json["correlationId"]
        if node.inner:
            start = _start_event(node.inner, None)
            return self._launch(parent.model, node.inner, start, token, correlation_id, caller)
        called = parent.js(caller.token).text(node.attributes.get("calledElement", ""))
        return self.start(called, token, node.properties.get("startEventId"), correlation_id, caller)

    def open_task(self, task_id: str, *kinds: str, status_if_finished: int = 404) -> Step:
        step = self.step(task_id)
        if step.node.kind not in kinds:
            raise Refusal(404, f"Task with ID `{task_id}` not found.")
        if not step.is_open:
            status = status_if_finished if step.json["state"] == "finished" else 404
            raise Refusal(status, f"Task with ID `{task_id}` is not waiting.")
        return step

    def finish(self, task_id: str, result: Any, *kinds: str, user_id: str | None = None) -> None:
        step = self.open_task(task_id, *kinds, status_if_finished=self.quirks.finished_twice_status)
        if step.node.kind in ("manualTask", "task"):
            result = step.token
        elif self.quirks.finish_merges and isinstance(step.token, dict) and isinstance(result, dict):
            result = step.token | result
        if step.node.kind in ("userTask", "manualTask"):
            step.json["finishedByUserId"] = user_id or self.quirks.service_user_id
        if task := step.json.get("externalTaskData"):
            step.json["externalTaskData"] = task | {"state": "finished", "result": result}
        step.resume(result)

    def trigger(
        self,
        event: str,
        name: str,
        payload: Any,
        instance_id: str | None = None,
        correlation: str | None = None,
    ) -> None:
        """Delivers a message or signal to whatever waits for it now. That may be nothing."""
        where = {"processInstanceId": instance_id} if instance_id else {}
        waiting = self.steps.having(state="suspended", **where) + self.steps.having(state="running", **where)
        for step in waiting:
            shown = step.record if isinstance(step, Copy) else step
            if isinstance(shown, Step) and (shown.node.event, shown.node.trigger) == (event, name):
                self.step(step.id).resume(payload)
        for each in self.instances.having(state="running", **where):
            run = each.record if isinstance(each, Copy) else each
            if not isinstance(run, Instance) or each.json["state"] != "running":
                continue
            for node in run.scope.of_kind("subProcess"):
                if any((start.event, start.trigger) == (event, name) for start in node.own_starts):
                    self.instance(each.id).start_sub_process(node, payload)
        for model in [] if instance_id else self.deployments.models.values():
            for start in model.scope.of_kind("startEvent"):
                if (start.event, start.trigger) == (event, name):
                    with suppress(Refusal):  # disabled, or a singleton that runs
                        self.start(model.id, payload, start.id, correlation)

    def terminate(self, instance: Instance, user_id: str | None = None) -> None:
        if instance.state != "running":
            raise Refusal(400, f"The process instance `{instance.id}` is not running.")
        instance.terminate(user_id)

    def retry(self, instance: Instance, step_id: str | None, token: Any, to_latest: bool) -> None:
        """Resumes at the given step, else at the one that failed; `token` replaces what that step gets."""
        family = [instance]
        while caller := family[-1].caller:
            family.append(caller.instance)
        for member in family:
            if member.state not in ("error", "terminated"):
                raise Refusal(400, f"The process instance `{member.id}` is {member.state}: nothing to retry.")
        step = self._rewound(instance, step_id) if step_id else instance.failed
        while not step_id and step and step.child and step.child.failed:
            step = step.child.failed
        latest = self.deployments.model(family[-1].model.id) if to_latest else None
        moves = family[-1].plan_move(latest, latest.scope) if latest else []
        if step and token is not None:
            step.instance.flow.replaced_tokens[step.place] = token
        for move in moves:
            move()
        family[-1].restart()

    def delete_instances(self, definition_id: str) -> None:
        instances = self.instances.having(processDefinitionId=definition_id)
        for instance in instances:
            if isinstance(instance, Instance) and instance.state == "running":
                instance.terminate()
        for instance in instances:
            self.instances.remove(instance)
        for step in self.steps.having(processDefinitionId=definition_id):
            self.steps.remove(step)

    def _launch(
        self,
        model: Model,
        scope: Scope,
        start: Node,
        token: Any,
        correlation: str | None,
        caller: Step | None,
        owner_id: str | None = None,
    ) -> Instance:
        instance = Instance(self, model, scope, start, token, correlation, caller, owner_id)
        instance.run_on()
        return instance

    def _run_if_copy(self, record: object) -> None:
        """The real instances and steps get the copy's ids, and so take its place."""
        if isinstance(record, Copy):
            self._run(record.original, (copied_id(each, record.number) for each in record.original.ids), [])

    def _run(self, original: Original, given_ids: Iterator[str], drawn_ids: list[str]) -> None:
        def new_id() -> str:
            drawn_ids.append(next(given_ids, None) or _random_id())
            return drawn_ids[-1]

        model, self.new_id = original.model, new_id
        try:
            with self.clock.pretending(original.moment):
                start = _start_event(model.scope, None)
                self._launch(model, model.scope, start, original.token, None, None, original.owner_id)
                self.clock.catch_up()
        finally:
            self.new_id = _random_id

    def _rewound(self, instance: Instance, step_id: str) -> Step:
        step = self.step(step_id)
        if step.instance is not instance or not instance.flow.knows(step.place):
            raise Refusal(404, f"Flow node instance with ID `{step_id}` not found.")
        instance.flow.rewind(step.place)
        return step


def _random_id() -> str:
    return str(uuid4())


def _start_event(scope: Scope, wanted: str | None) -> Node:
    starts = [node for node in scope.of_kind("startEvent") if not wanted or node.id == wanted]
    if not starts:
        raise Refusal(404, f"Start event with ID `{wanted}` not found.")
    if len(starts) > 1:
        raise Refusal(400, f"`{scope.id}` has several start events: a startEventId is required.")
    return starts[0]
