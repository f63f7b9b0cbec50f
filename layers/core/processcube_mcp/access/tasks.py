"""The tasks that a caller may see, and what it may do to them."""

import asyncio
from collections.abc import Awaitable, Collection
from contextlib import aclosing
from dataclasses import replace
from datetime import tzinfo
from typing import Any, TypeVar
from urllib.parse import quote as url_quote

from processcube_mcp.access.acts import Overtaken
from processcube_mcp.access.caller import Caller, is_among
from processcube_mcp.access.case import Case
from processcube_mcp.access.cases import Cases
from processcube_mcp.access.earlier_values import with_earlier_values
from processcube_mcp.access.rules import (
    Access,
    Barred,
    Guard,
    access_from_outside,
    is_meant_for,
    needs_four_eyes,
)
from processcube_mcp.access.search import checked
from processcube_mcp.access.task import Task
from processcube_mcp.access.task_queries import TaskSteps
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.engine.client import IDS_PER_REQUEST, Engine
from processcube_mcp.engine.errors import NotDone, OutcomeUnknown
from processcube_mcp.engine.models import Step
from processcube_mcp.engine.paging import Page, Pages, Position
from processcube_mcp.errors import ToolError, Unavailable
from processcube_mcp.language import quote, say
from processcube_mcp.records.notes import Note, Notes

T = TypeVar("T")


class Tasks:
    def __init__(
        self,
        caller: Caller,
        catalog: Catalog,
        engine: Engine,
        cases: Cases,
        notes: Notes,
        zone: tzinfo,
        page_url: str,
    ) -> None:
        self._caller = caller
        self._catalog = catalog
        self._engine = engine
        self._steps = TaskSteps(caller, catalog, engine)
        self._cases = cases
        self._notes = notes
        self._zone = zone
        self._page_url = page_url

    async def find(self, task_id: str, *, for_others: bool = False) -> Task | None:
        """A task in any state, with whatever access the caller has. `for_others` is as in `seen`."""
        step = await self._engine.step(task_id)
        return await self.seen(step, for_others=for_others, to_send=True) if step else None

    async def get(self, task_id: str, access: Access = Access.WORK, *, for_others: bool = False) -> Task:
        task = await self.find(task_id, for_others=for_others)
        if task and task.access >= access:
            return task
        if task and task.bar:
            raise Barred(task.bar)
        raise NotYours(task) if task else NoSuchTask(task_id)

    async def waiting(self, task_id: str, access: Access = Access.WORK, *, for_others: bool = False) -> Task:
        if not (task := await self.get(task_id, access, for_others=for_others)).step.waiting:
            raise NoSuchTask(task_id)
        return task

    async def seen(
        self, step: Step, cases: Cases | None = None, *, for_others: bool = False, to_send: bool = False
    ) -> Task | None:
        """None where the caller may not know of it. `for_others` also reads who else may take it."""
        caller, cases = self._caller, cases or self._cases
        if not (step.task_kind and self._may_see(step, team=True)):
            return None
        case = await cases.of_step(step, with_history=self._may_be_guarded(step))
        guard = Guard(case, step, self._catalog)
        # Only the history tells whether a colleague who holds it is barred.
        is_meant = is_meant_for(caller, case, step, holder_is_barred=guard.applies)
        access = access_from_outside(caller, step, guard.lane)
        if not (is_meant or access):
            return None
        is_settled = caller.lanes is None or (step.waiting and guard.bar(caller, ()))
        needs_history = guard.applies and (
            for_others or case.holder_of(step) or (is_meant and not is_settled)
        )
        noting = asyncio.ensure_future(self._notes.of(step.id)) if step.id in case.record.noted else None
        try:
            finishes = await cases.finishes(case) if needs_history else []
        finally:
            notes = await noting if noting else []
        is_meant = is_meant_for(caller, case, step, holder_is_barred=guard.bars_holder(finishes))
        if not (is_meant or access):
            return None
        bar = guard.bar(caller, finishes) if is_meant else None
        access = Access.WORK if is_meant and not bar else access
        task = self._task(
            step, case, access, bar=bar, finishes=finishes, notes=notes * (access >= Access.READ)
        )
        return await with_earlier_values(task, self._engine, to_send=to_send)

    async def open(
        self,
        after: Position | None,
        size: int,
        *,
        team: bool = False,
        process_ids: Collection[str] | None = None,
        instance_ids: Collection[str] | None = None,
    ) -> Pages[Task | None]:
        """Oldest first: those that the caller may work on, or with `team` also those that it oversees."""

        def is_candidate(step: Step) -> bool:
            is_asked_for = (process_ids is None or step.process_id in process_ids) and (
                instance_ids is None or step.instance_id in instance_ids
            )
            return step.waiting and is_asked_for and self._may_see(step, team=team)

        async def read_for(steps: list[Step], cases: Cases) -> None:
            await cases.read_for(filter(is_candidate, steps), self._may_be_guarded)

        async def check(step: Step, cases: Cases) -> Task | None:
            if not is_candidate(step):
                return None
            task = await self.seen(step, cases, for_others=team and self._caller.operator)
            return task if task and task.access >= (Access.LIST if team else Access.WORK) else None

        steps = self._steps.open(after, size, team, process_ids, instance_ids)
        async with aclosing(checked(steps, check, self._cases, read_for)) as pages:
            async for page in pages:
                yield page

    async def past(self, case: Case, cases: Cases) -> list[Task]:
        """Rule 9: a case's ended tasks that the caller may work on or oversees."""
        tasks = await asyncio.gather(*(self.seen(step, cases) for step in await cases.ended_tasks(case)))
        return [task for task in tasks if task and task.access >= Access.READ]

    def finished(self, after: Position | None) -> Pages[Task | None]:
        """Those that the caller finished through this server, newest first."""
        seen: set[str] = set()

        async def check(task_id: str, cases: Cases) -> Task | None:
            # A finish that never arrived, and its repeat, are both listed.
            is_new = task_id not in seen
            seen.add(task_id)
            step = await self._engine.step(task_id) if is_new else None
            if not (step and step.state == "finished" and self._caller.may_know(step.process_id)):
                return None
            finish = (await cases.finishes(case := await cases.of_step(step), [step]))[0]
            return self._task(step, case, Access.READ) if self._caller.is_same(finish.person) else None

        return checked(self._finished_ids(after), check, self._cases)

    def has_tool(self, name: str) -> bool:
        """Whether the catalogue has a task of the caller's that answers to a tool name."""
        return any(
            name in (tool.plain_name, tool.hashed_name) and self._caller.may_act_in(entry.row.id, tool.lane)
            for entry in self._catalog.entries.values()
            for tool in entry.finish_tools
        )

    async def finish(self, task: Task, values: dict[str, Any]) -> None:
        if await self._was_taken(task):
            raise Overtaken
        await self._engine.finish(task.step, values)
        self._cases.remember_finish(task.step, self._caller.id)

    async def _was_taken(self, task: Task) -> bool:
        """Since the gate let the caller pass. What comes after the finish was announced yields to that."""
        records, harmless = self._cases.records, (self._caller.engine_id, task.holder)
        rivals = {a.id for a in records.rivals(task.id) if a.holder and a.holder not in harmless}
        if not rivals:
            return False
        # Acts tell neither whether they arrived nor in which order. Once they are over, the task does.
        latest = await records.holder_change(task.id)
        if latest and latest.writer in rivals:
            return True
        now = await self.as_it_is_now(task)
        return now is not None and now.holder not in harmless

    async def reserve(self, task: Task) -> None:
        await self._engine.reserve(task.id, self._caller.engine_id)

    async def release(self, task: Task) -> None:
        if task.step.task_kind == "user":
            await self._engine.cancel_reservation(task.id)
        else:
            await _or_unknown(self._cases.records.hand_over(task.case.id, task.id, None))

    async def hand_over(self, task: Task, holder: str) -> None:
        """To an engine user, or with an empty one to the whole lane. The engine reserves only user tasks."""
        if task.step.task_kind == "user" and holder:
            # A needless request that got no answer would seem done, and could still undo a later one.
            if task.holder != holder:
                await self._engine.reserve(task.id, holder)
            return
        # The record comes first: it changes nothing while the task is reserved, so its holder can
        # repeat this.
        records = self._cases.records
        noted = await _or_unknown(records.hand_over(task.case.id, task.id, holder))
        if task.step.reserved_by:
            try:
                await self._engine.cancel_reservation(task.id)
            except NotDone:
                await _or_unknown(records.withdraw(task.case.id, noted))
                raise

    async def given_to(self, task_id: str, holder: str) -> Task | None:
        """A task that the caller set out to give to this engine user, or to free, and may no longer see."""
        if not ((step := await self._engine.step(task_id)) and self._caller.may_know(step.process_id)):
            return None
        case = await self._cases.of_step(step)
        own = (a for a in case.record.acts if (a.caller, a.kind) == (self._caller.id, "reserve"))
        was_given = any(act.step_id == step.id and act.holder == holder for act in own)
        return self._task(step, case, Access.NONE) if was_given else None

    async def as_it_is_now(self, task: Task) -> Task | None:
        """Also where the caller has just given it away."""
        step, record = await asyncio.gather(
            self._engine.step(task.id), self._cases.records.read_again(task.case.id)
        )
        return replace(task, step=step, case=replace(task.case, record=record)) if step else None

    async def add_note(self, task: Task, note: Note, most: int) -> bool:
        await self._cases.records.mark_noted(task.case.id, task.id)
        return await _or_unknown(self._notes.add(task.id, note, most))

    async def own_notes(self, task_id: str) -> list[Note]:
        return [note for note in await self._notes.of(task_id) if note.caller == self._caller.id]

    def _task(self, step: Step, case: Case, access: Access, **more: Any) -> Task:
        link = self._page_url and f"{self._page_url}/t/{url_quote(step.id, safe='')}"
        facts = (step.id, step.name or step.node_id, case.lane_of(step), step.process_id, step.instance_id)
        return Task(*facts, step, self._catalog, case, self._zone, link, access, **more)

    def _may_see(self, step: Step, *, team: bool) -> bool:
        """As far as the step itself tells, which costs no request."""
        caller = self._caller
        # Rule 2 or 3 may bar its holder, also by a version that only its case can name.
        may_be_free = (
            step.reserved_by in (None, "", caller.engine_id)
            or step.process_id in self._catalog.with_earlier_versions
            or self._may_be_guarded(step)
        )
        from_outside = caller.operator or (caller.overseen and caller.holds_or_oversees(step.lane))
        return caller.may_know(step.process_id) and bool(
            (caller.holds(step.lane) and may_be_free) or (team and from_outside)
        )

    def _may_be_guarded(self, step: Step) -> bool:
        """Whether rule 2 or 3 is likely to apply, as far as is known before the case is read."""
        drawn = self._catalog.task(step.process_id, step.node_id)
        if drawn and needs_four_eyes(step.process_id, drawn, self._caller.policy):
            return True
        may_decide = any(field.is_yes_no or field.is_choice for field in step.form_fields)
        entry = self._catalog.entries.get(step.process_id)
        # A called process's own start lane is not the case's.
        starts = entry.starts if entry and not step.parent_instance_id else ()
        return may_decide and not (starts and all(is_among(step.lane, [start.lane]) for start in starts))

    async def _finished_ids(self, after: Position | None) -> Pages[str]:
        before = (-after.time, after.id) if after else None
        while True:
            listed = await self._cases.records.lists.newest_finishes(self._caller.id, before, IDS_PER_REQUEST)
            last = len(listed) < IDS_PER_REQUEST
            yield Page([(Position(-each.at, each.id, 0), each.task_id) for each in listed], last)
            if last:
                return
            before = listed[-1][:2]


async def _or_unknown(write: Awaitable[T]) -> T:
    """A write to the table that fails may have arrived."""
    try:
        return await write
    except Unavailable as error:
        raise OutcomeUnknown(error.message) from None


class NotYours(ToolError):
    """For someone who sees a task from outside."""

    def __init__(self, task: Task) -> None:
        super().__init__(
            say(
                f"Sie sehen die Aufgabe '{task.name}', dürfen sie aber nicht bearbeiten. Es wurde nichts "
                "geändert. hand-over-usertasks gibt sie jemandem in ihrer Lane.",
                f"You see the task '{task.name}', but may not work on it. Nothing was changed. "
                "hand-over-usertasks gives it to someone in its lane.",
            ),
            code="not_yours",
        )


class NoSuchTask(ToolError):
    def __init__(self, task_id: str) -> None:
        super().__init__(
            say(
                f"Es gibt keine offene Aufgabe mit der taskId {quote(task_id)}. query-userTasks nennt alle.",
                f"There is no open task with the taskId {quote(task_id)}. "
                "query-userTasks lists the open ones.",
            ),
            code="no_such_task",
        )
