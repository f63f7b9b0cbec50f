"""The instances that a caller may follow, and what it may do to them."""

import asyncio
from functools import partial
from typing import Any, NamedTuple

from processcube_mcp.access.acts import TooLateToWithdraw
from processcube_mcp.access.arrivals import has_others_message
from processcube_mcp.access.caller import Caller
from processcube_mcp.access.case import Case
from processcube_mcp.access.cases import Cases
from processcube_mcp.access.progress import Progress, SeenStep, course_of
from processcube_mcp.access.rules import Access, may_follow, may_send_to
from processcube_mcp.access.stops import STOPPED, is_left_behind
from processcube_mcp.access.tasks import Tasks
from processcube_mcp.access.visible_data import needs_history, result_for
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.errors import NotDone
from processcube_mcp.engine.models import Instance, Step
from processcube_mcp.engine.reading import TOO_DEEP
from processcube_mcp.errors import ToolError
from processcube_mcp.forms import masked
from processcube_mcp.forms.masking import keyed, masked_token, with_copied_keys
from processcube_mcp.json_values import Json, as_json
from processcube_mcp.language import quote, say
from processcube_mcp.limits import CLOCK_SLACK_SECONDS


class OwnData(NamedTuple):
    payload: Any
    result: Any


class Instances:
    def __init__(self, caller: Caller, catalog: Catalog, engine: Engine, cases: Cases, tasks: Tasks) -> None:
        self._caller = caller
        self._catalog = catalog
        self._engine = engine
        self._cases = cases
        self._tasks = tasks
        # By case id, whether the caller has a task there, as far as following it depended on that.
        self._has_task: dict[str, bool] = {}

    async def progress(
        self, instance_id: str, *, history: bool = False, cases: Cases | None = None
    ) -> Progress:
        cases = cases or self._cases
        steps_of = self._engine.steps_of if history else self._engine.unfinished_steps_of
        instance, (_, steps), _ = await asyncio.gather(
            cases.instance(instance_id), cases.family(instance_id, steps_of), cases.read_ahead(instance_id)
        )
        if not (instance and (case := await self.followed(instance, cases))):
            raise NoSuchInstance(instance_id)
        if instance.sub_process_id and instance.parent_id:
            # To a person, a sub-process is part of its process, although its tasks bear an id of its own.
            return await self.progress(instance.parent_id, history=history, cases=cases)
        known = course_of([step for step in steps if self._caller.may_know(step.process_id)])
        waiting = [step for step in known if step.waiting and step.task_kind]
        tasks = await asyncio.gather(*(self._tasks.seen(step, cases) for step in waiting))
        by_id = {task.id: task for task in tasks if task}
        finishers = (
            {each.step_id: each.person for each in await cases.finishes(case, known)} if history else {}
        )
        seen = [
            SeenStep(
                step, case.lane_of(step), by_id.get(step.id), None if step.waiting else finishers.get(step.id)
            )
            for step in known
        ]
        if self._caller.operator and any(step.error for step in known):
            # A failure's cause may quote a password.
            case = await cases.with_past_passwords(case)
        return Progress(instance, seen, case, self._caller, await self.is_left_behind(instance, case))

    async def is_left_behind(self, instance: Instance, case: Case) -> bool:
        if instance.state not in STOPPED:
            return False
        failed = (each.id for each in case.above(instance.id) if each.state == "error")
        steps = await self._engine.unfinished_steps_of.many(failed)
        return is_left_behind(instance, [step for each in steps for step in each], case)

    async def course(self, instance: Instance, case: Case, *, history: bool) -> list[tuple[Step, str | None]]:
        """The steps so far, with their lanes, of a followed instance and of those below it."""
        steps_of = self._engine.steps_of if history else self._engine.unfinished_steps_of
        steps = [
            s for each in await asyncio.gather(*map(steps_of, case.family_of(instance.id))) for s in each
        ]
        is_live = instance.state == "running"
        known = (
            s for s in course_of(steps) if self._caller.may_know(s.process_id) and (is_live or not s.waiting)
        )
        return [(step, case.lane_of(step)) for step in known]

    async def followed(self, instance: Instance, cases: Cases) -> Case | None:
        """Its case, if the caller may follow it."""
        if not self._caller.may_know(instance.process_id):
            return None
        cases.remember(instance)
        case = await cases.of(instance.id, instance.process_id)
        follows = partial(may_follow, self._caller, case, instance.id, self._catalog)
        if follows(has_task=False):
            return case
        if not follows(has_task=True):
            return None
        has_task = self._has_task[case.id] = await self._has_personal_task(case, cases)
        return case if has_task else None

    async def _has_personal_task(self, case: Case, cases: Cases) -> bool:
        """Such as an assignee has, or a colleague to whom it was handed."""
        ids = [
            id
            for id, process in case.diagrams.items()
            if id in case.instances
            and case.instances[id].state == "running"
            and (not process or any(case.is_personal(case.lane_at(id, task.lane)) for task in process.tasks))
        ]
        steps = (
            s for each in await asyncio.gather(*map(self._engine.unfinished_steps_of, ids)) for s in each
        )
        personal = (step for step in steps if step.waiting and case.is_personal(case.lane_of(step)))
        tasks = await asyncio.gather(*(self._tasks.seen(step, cases) for step in personal))
        return any(task and task.access == Access.WORK for task in tasks)

    def outermost(self, case: Case, instance_id: str, *, has_task: bool = False) -> str:
        """The highest instance above one that the caller may follow."""
        has_task = has_task or self._has_task.get(case.id, False)
        followed = (
            each
            for each in case.above(instance_id)
            if may_follow(self._caller, case, each.id, self._catalog, has_task=has_task)
        )
        return [instance_id, *(each.id for each in followed)][-1]

    async def family_ids(self, instance_id: str) -> set[str]:
        """For narrowing a search whose results the gate checks one by one."""
        return (await self._cases.family(instance_id))[0]

    async def own_data(self, instance: Instance, case: Case, cases: Cases | None = None) -> OwnData | None:
        """Its start payload and its result, which only its starter sees."""
        if instance.id != case.id or not self._caller.is_same(case.started_by):
            return None
        if instance.is_abridged:
            instance = await self._engine.instance(instance.id) or instance
        needed = instance.result and needs_history(case)
        finished = await (cases or self._cases).finished_tasks(case) if needed else []
        result = result_for(self._caller, case, instance, finished)
        case = await (cases or self._cases).with_past_passwords(case) if result else case
        tokens = [instance.payload, keyed(instance.result)]
        hidden = with_copied_keys(case.password_ids, tokens, case.past_passwords)
        return OwnData(masked(instance.payload, hidden), masked_token(result, hidden))

    async def diagram(self, instance: Instance) -> str | None:
        """The BPMN file of the version that it runs. It holds scripts and defaults: pass on only shapes."""
        definition = await self._engine.definition_run_by(instance.id)
        return definition.xml if definition else None

    async def awaiting_messages(self, instance_id: str) -> list[Step]:
        """The steps that wait for a message which the caller may send."""
        _, steps = await self._cases.family(instance_id, self._engine.unfinished_steps_of)
        awaiting = [step for step in steps if step.awaited_message]
        # The engine hands a message to every step of the instance that waits for its name.
        closed = {
            (step.instance_id, step.awaited_message)
            for step in awaiting
            if not may_send_to(self._caller, await self._cases.of_step(step), step)
        }
        return [step for step in awaiting if (step.instance_id, step.awaited_message) not in closed]

    async def send_message(self, awaiting: Step, payload: Any) -> None:
        await self._engine.send_message(awaiting.awaited_message or "", awaiting.instance_id, payload)

    async def received(self, step_id: str) -> Step | None:
        """A step that waited for a message, once it has got one."""
        step = await self._engine.step(step_id)
        if step and step.is_boundary_event and step.state == "finished":
            course = course_of(await self._engine.steps_of(step.instance_id))
            return step if any(each.id == step_id for each in course) else None
        return step if step and step.state == "finished" else None

    async def shows_no_message_since(self, step_id: str, since: float) -> bool:
        """Whether a step certainly still waits for its first message after that time."""
        if not ((step := await self._engine.step(step_id)) and step.waiting):
            return False
        # A boundary event that does not interrupt goes on waiting, so any new step may be its doing.
        others = await self._engine.steps_of(step.instance_id) if step.is_boundary_event else []
        earliest = since - CLOCK_SLACK_SECONDS
        later = (each for each in others if not each.started_at or each.started_at.timestamp() > earliest)
        return all(each.id == step_id or each.previous_id not in (None, step_id) for each in later)

    async def has_ended(self, step_id: str) -> bool:
        step = await self._engine.step(step_id)
        return step is not None and step.state not in ("running", "suspended")

    async def check_withdrawal(self, progress: Progress) -> None:
        """Rule 8. Raises ToolError."""
        case, caller = progress.case, self._caller
        if progress.instance.id != case.id or not caller.is_same(case.starter):
            raise ToolError(
                say(
                    "Nur wer einen Fall gestartet hat, kann ihn zurückziehen, "
                    "und nur der Betrieb ihn abbrechen.",
                    "Only its starter can withdraw a case, and only an operator can terminate it.",
                ),
                code="not_your_case",
            )
        if progress.instance.state != "running":
            return
        # Steps of hidden processes count too.
        _, steps = await self._cases.family(case.id, self._engine.steps_of)
        finishes = await self._cases.finishes(case, steps)
        if has_others_message(caller, case, steps) or not all(
            caller.is_same(each.person) for each in finishes
        ):
            raise TooLateToWithdraw
        others = (s for s in progress.awaited if not (s.step.task_kind or s.step.awaited_message))
        is_busy = any(seen.step.type.endswith("ServiceTask") for seen in others) or not progress.is_at_rest
        if is_busy or not any(seen.step.task_kind or seen.step.awaited_message for seen in progress.awaited):
            raise ToolError(
                say(
                    "Ein Fall lässt sich nur zurückziehen, "
                    "während er auf eine Aufgabe oder Nachricht wartet.",
                    "A case can be withdrawn only while it waits at a task or a message.",
                ),
                code="case_is_busy",
            )

    async def terminate(self, progress: Progress) -> None:
        if not self._caller.operator:
            # Time may have passed over a question, and the portal does not announce what it does.
            await self.check_withdrawal(await self.progress(progress.instance.id))
        await self._engine.terminate(progress.instance.id)

    async def retry(self, progress: Progress, data: Json | None, latest_version: bool) -> None:
        if not self._caller.operator:
            raise NoSuchInstance(progress.instance.id)
        if not (data and progress.failed):
            await self._engine.retry(progress.instance.id, latest_version=latest_version)
            return
        step = await self._engine.step(progress.failed.step.id)
        if not (step and isinstance(step.data, dict | None)) or TOO_DEEP in as_json(step.data):
            raise NotDone(
                say(
                    "Die Daten des Schritts lassen sich nicht ohne Verlust ergänzen. "
                    "Es wurde nichts geändert.",
                    "The step's data cannot be added to without loss. Nothing was changed.",
                )
            )
        token = _merged(step.data or {}, data)
        await self._engine.retry(
            step.instance_id, step_id=step.id, token=token, latest_version=latest_version
        )


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


class NoSuchInstance(ToolError):
    def __init__(self, instance_id: str) -> None:
        super().__init__(
            say(
                f"Es gibt keine Prozessinstanz {quote(instance_id)}. query-process-instances nennt alle.",
                f"There is no process instance {quote(instance_id)}. query-process-instances lists yours.",
            ),
            code="no_such_case",
        )
