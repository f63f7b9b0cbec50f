"""One process instance and its steps, from start to end."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

from .behaviour import perform
from .errors import Failure, Refusal
from .flow import Flow
from .javascript import JavaScript
from .model import Json, Model, Node, Scope, present
from .search import stored_text

if TYPE_CHECKING:
    from .runtime import Runtime

_STEPS_WITHOUT_WAITING = 500


class Step:
    """A flow node instance. `json` is what the REST API shows of it."""

    __slots__ = ("child", "id", "instance", "json", "node", "place", "token")

    def __init__(self, instance: "Instance", place: UUID, node: Node) -> None:
        self.id = instance.runtime.new_id()
        self.instance, self.place, self.node = instance, place, node
        self.token = instance.flow.token_at(place)
        self.child: Instance | None = None
        self.json = present(
            **instance.identity,
            flowNodeInstanceId=self.id,
            previousFlowNodeInstanceId=instance.flow.step_before(place),
            flowNodeId=node.id,
            flowNodeName=node.name,
            flowNodeType=node.type,
            flowNodeLane=None if instance.runtime.quirks.tasks_without_lane else node.lane,
            eventType=node.event_type,
            state="running",
            startedAt=instance.runtime.clock.stamp(),
            startToken=self.token,
        )
        instance.open[place] = self

    @property
    def is_open(self) -> bool:
        return self.instance.open.get(self.place) is self

    def suspend(self, **members: Any) -> None:
        runtime = self.instance.runtime
        aside = self.node.attached_to or self.node.kind.endswith("Gateway")
        state = "running" if aside and runtime.quirks.boundaries_and_joins_run else "suspended"
        self.json.update(present(**members), state=state)
        self._save()

    def cancel(self) -> None:
        if self.node.attached_to and self.instance.runtime.quirks.unfired_boundary_state == "finished":
            self.close("finished", endToken=self.token)
        else:
            self.close("canceled")

    def close(self, state: str, **members: Any) -> None:
        del self.instance.open[self.place]
        self.json.update(members, state=state, finishedAt=self.instance.runtime.clock.stamp())
        self._save()
        if self.child and self.child.state == "running":
            self.child.stop("terminated")

    def resume(self, token: Any) -> None:
        """Ends the wait, unless something else has, and lets the process run on."""
        if self.is_open:
            self.instance.finish_step(self, token)
            self.instance.run_on()

    def abort(self, failure: Failure) -> None:
        if self.is_open:
            self.instance.fail_step(self, failure)
            self.instance.run_on()

    def _save(self) -> None:
        self.instance.runtime.steps.save(self, {**self.json, "createdAt": self.json["startedAt"]})


class Instance:
    """A run of a process, or of a sub-process (`scope`) of one. `caller` is the step that waits for it."""

    def __init__(
        self,
        runtime: "Runtime",
        model: Model,
        scope: Scope,
        start: Node,
        token: Any,
        correlation_id: str | None = None,
        caller: Step | None = None,
        owner_id: str | None = None,
    ) -> None:
        self.id = runtime.new_id()
        self.runtime, self.model, self.scope, self.caller = runtime, model, scope, caller
        self.depth: int = caller.instance.depth + 1 if caller else 0
        self.open: dict[UUID, Step] = {}
        self.children: dict[UUID, Instance] = {}
        self.failed: Step | None = None
        outer = caller.instance if caller and scope is not model.scope else None
        self.data_objects: Json = outer.data_objects if outer else {}
        self.data_object_instances: list[Json] = []
        self._initial_data = scope.initial_data
        self._flow: Flow | None = Flow(
            scope, [start], token, dict(outer.flow.history if outer else {}), self.js
        )
        self._created = runtime.clock.now()
        self._ending: Json = {"endToken": token}
        self.identity: Json = present(
            processInstanceId=self.id,
            parentProcessInstanceId=caller.instance.id if caller else None,
            correlationId=correlation_id or runtime.new_id(),
            processDefinitionId=model.definition.id,
            processModelId=model.id,
            processModelName=model.name,
            embeddedProcessModelId=scope.id if outer else None,
            ownerId=caller.json["ownerId"] if caller else owner_id or runtime.quirks.service_user_id,
        )
        self.json = present(
            **self.identity,
            processModelVersion=model.version,
            hash=model.definition.hash,
            state="running",
            startedByRootAccessToken=False,
            createdAt=runtime.clock.stamp(),
            startEventId=start.id,
            startEventType=start.event_type,
            startToken=token,
            metadata={},
        )
        self._save()

    @property
    def state(self) -> str:
        return str(self.json["state"])

    @property
    def flow(self) -> Flow:
        assert self._flow, "a finished instance has no tokens"
        return self._flow

    def js(self, token: Any) -> JavaScript:
        now, owner = self.runtime.clock.now(), self.json["ownerId"]
        return JavaScript(token, self.flow.history, self.data_objects, now, owner)

    def run_on(self) -> None:
        self.runtime.clock.after(self.runtime.quirks.step_delay, self._advance)

    def finish_step(self, step: Step, token: Any) -> None:
        for name in step.node.data_outputs:
            self._write_data_object(name, token)
        try:
            self.flow.leave(step.place, step.id, token)
        except Failure as failure:
            self._fail(failure, step)
            return
        listens_on = step.node.attached_to and not step.node.interrupts and step.node.event != "timer"
        place = self.flow.listen_again(step.place) if listens_on else None
        if place and self.runtime.quirks.boundaries_and_joins_run:
            self.open[place] = self.open.pop(step.place)
            step.place = place
        else:
            step.close("finished", endToken=token)
        self._ending = {"endToken": token}
        if step.node.kind == "endEvent":
            self._ending |= present(endEventId=step.node.id, endEventType=step.node.event_type)
        self._cancel_left_steps()
        if step.node.event == "terminate":
            self._finish()

    def start_sub_process(self, node: Node, token: Any) -> None:
        """An event sub-process, which has no step until then."""
        self.flow.spawn(node, token, alone=node.own_starts[0].interrupts)
        self._cancel_left_steps()
        self.run_on()

    def _cancel_left_steps(self) -> None:
        for step in [step for step in self.open.values() if not self.flow.holds(step.place)]:
            step.cancel()

    def fail_step(self, step: Step, failure: Failure) -> None:
        for place, node in self.flow.places().items():
            catches = node.event == "error" and node.trigger in (None, failure.code)
            if catches and node.attached_to == step.node.id:
                step.close("error", error=failure.to_json())
                catcher = self.open.get(place) or Step(self, place, node)
                self.finish_step(catcher, {"code": failure.code, "message": str(failure)})
                return
        self._fail(failure, step)

    def stop(self, state: str, **members: Any) -> None:
        for step in list(self.open.values()):
            step.close("terminated")
        elapsed = round((self.runtime.clock.now() - self._created) * 1000)
        self.json.update(members, state=state, finishedAt=self.runtime.clock.stamp())
        self.json["durationInMilliseconds"] = elapsed
        self._save()

    def terminate(self, user_id: str | None = None) -> None:
        self.stop("terminated", terminatedByUserId=user_id or self.runtime.quirks.service_user_id)
        if self.caller:
            self.caller.abort(Failure(f"The child instance `{self.id}` was terminated."))

    def restart(self) -> None:
        """Every step that was open or failed is entered anew."""
        if self.failed:
            self.flow.rewind(self.failed.place)
        self.failed = None
        for member in ("error", "finishedAt", "durationInMilliseconds", "terminatedByUserId"):
            self.json.pop(member, None)
        self.json.update(state="running", restartedAt=self.runtime.clock.stamp())
        self._save()
        self.run_on()

    def plan_move(self, model: Model, scope: Scope) -> list[Callable[[], None]]:
        """What moves a stopped instance and its stopped children to `model`. A refusal moves nothing."""
        if self.failed:
            self.flow.rewind(self.failed.place)
        held = {place: node for place, node in self.flow.places().items() if not node.attached_to}
        if self.flow.waiting_joins() or any(node.repetition for node in held.values()):
            raise Refusal(400, "The local engine cannot move a waiting join or a loop to another version.")
        if missing := [node.id for node in held.values() if node.id not in scope.nodes]:
            raise Refusal(400, f"The latest version of `{model.id}` has no flow node `{missing[0]}`.")
        moves: list[Callable[[], None]] = [partial(self._move, model, scope, held)]
        for place, node in held.items():
            if (child := self.children.get(place)) and child.state in ("error", "terminated"):
                inner = scope.nodes[node.id].inner
                called = model if inner else self.runtime.deployments.model(child.model.id)
                moves += child.plan_move(called, inner or called.scope)
        return moves

    def _move(self, model: Model, scope: Scope, held: dict[UUID, Node]) -> None:
        old, children = self.flow, self.children
        was_at = {node.id: place for place, node in held.items()}
        self._flow = Flow(scope, [scope.nodes[node_id] for node_id in was_at], {}, old.history, self.js)
        self.model, self.scope, self.failed, self.children = model, scope, None, {}
        for place, node in self.flow.places().items():
            if node.id in was_at:
                self.flow.replaced_tokens[place] = old.token_at(was_at[node.id])
                if was_at[node.id] in children:
                    self.children[place] = children[was_at[node.id]]
        self.json.update(present(hash=model.definition.hash, processModelVersion=model.version))

    def _write_data_object(self, name: str, value: Any) -> None:
        self.data_objects[name] = value
        written = {"dataObjectId": name, "value": value, "createdAt": self.runtime.clock.stamp()}
        self.data_object_instances.append({"processInstanceId": self.id} | written)

    def _advance(self) -> None:
        if self.state != "running":
            return
        try:
            for name in self._initial_data.keys() - self.data_objects.keys():
                self._write_data_object(name, self.js({}).evaluate(self._initial_data[name]))
            self._enter_reached_steps()
        except Failure as failure:
            self._fail(failure, None)
        except RecursionError:
            self._fail(Failure("The instance has taken more steps than the local engine can follow."), None)

    def _enter_reached_steps(self) -> None:
        for _ in range(_STEPS_WITHOUT_WAITING):
            reached = self._reached()
            for place, node in reached:
                if self.state == "running" and self.flow.holds(place):
                    self._enter(Step(self, place, node))
            if self.state != "running":
                return None
            if not reached and self.flow.is_over():
                return self._finish()
            if not reached:
                return self._save() if self.runtime.quirks.steps_update_instance else None
        raise Failure(f"The instance took {_STEPS_WITHOUT_WAITING} steps without waiting: an endless loop?")

    def _reached(self) -> list[tuple[UUID, Node]]:
        places = self.flow.places()
        # Error boundary events and waiting joins do nothing, and have a step only with the quirk.
        idle = {place: node for place, node in places.items() if node.attached_to and node.event == "error"}
        if self.runtime.quirks.boundaries_and_joins_run:
            for place, node in (idle | self.flow.waiting_joins()).items():
                if place not in self.open:
                    Step(self, place, node).suspend()
        for place, node in places.items():
            if place in self.open and node.kind.endswith("Gateway"):
                self.open[place].cancel()  # the join has stopped waiting
        return [
            (place, node) for place, node in places.items() if place not in self.open and place not in idle
        ]

    def _enter(self, step: Step) -> None:
        try:
            perform(step)
        except Failure as failure:
            self.fail_step(step, failure)

    def _finish(self) -> None:
        self.stop("finished", **self._ending)
        self._flow = None  # nothing can follow, and it is most of an instance's memory
        if self.caller:
            self.runtime.clock.after(0, partial(self.caller.resume, self._ending["endToken"]))

    def _fail(self, failure: Failure, step: Step | None) -> None:
        self.failed = step
        if step:
            step.close("error", error=failure.to_json())
        self.stop("error", error=failure.to_json())
        if self.caller:
            self.runtime.clock.after(0, partial(self.caller.abort, failure))

    def _save(self) -> None:
        tokens = {
            name: stored_text(self.json[name]) for name in self.json.keys() & {"startToken", "endToken"}
        }
        unshown = {"processModelHash": self.json["hash"], "updatedAt": self.runtime.clock.stamp()}
        self.runtime.instances.save(self, self.json | tokens | unshown)
