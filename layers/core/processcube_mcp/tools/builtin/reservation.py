"""Reserving a task, so that colleagues leave it alone."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Annotated

from processcube_mcp.access.acts import Intent
from processcube_mcp.access.rules import Access
from processcube_mcp.access.task import Task
from processcube_mcp.errors import ToolError, Unavailable
from processcube_mcp.json_values import present
from processcube_mcp.language import say
from processcube_mcp.records.attempts import SETTLED_SECONDS, Attempt, Evidence, fingerprint
from processcube_mcp.records.cases import Act, holder_key
from processcube_mcp.tools import failures
from processcube_mcp.tools.base import (
    Action,
    Arguments,
    CaseWrite,
    Inconclusive,
    Session,
    Tool,
    Write,
    builtin,
)
from processcube_mcp.tools.builtin.arguments import TaskId
from processcube_mcp.tools.idempotency import WINDOW_SECONDS, Idempotency
from processcube_mcp.tools.result import Result


@dataclass(kw_only=True)
class HolderChange(CaseWrite):
    """It is announced under the task's lock, so a finish that meets it can tell whether it is over."""

    task: Task
    # The report of a repeat says only what was done, since the task may have moved on.
    is_repeat: bool = field(default=True, init=False)

    @abstractmethod
    def is_as_wanted(self, task: Task) -> bool: ...

    @abstractmethod
    async def change(self) -> None: ...

    async def send(self) -> None:
        self.is_repeat = False
        await self.change()

    async def verify(self, attempt: Attempt) -> dict[str, str] | None:
        assert self.intent
        if not (now := await self.session.engine.tasks.as_it_is_now(self.task)):
            return None
        if self.is_as_wanted(now):
            return {}
        own = attempt.caller, self.intent.holder
        by_others = any((act.caller, act.holder) != own for act in changes_since(attempt, now))
        if by_others or fingerprint(now.holder or "") != attempt.evidence.sent:
            # It may have arrived, and sending it again would undo what came after it.
            raise Inconclusive
        return None

    async def follow_up(self, done: Attempt) -> Result:
        await self.session.engine.attempts.unlock(self.idempotency.lock_key, done)
        return Result()

    async def changed(self, arguments: Arguments, tool: Tool, session: Session) -> Action:
        action = await super().changed(arguments, tool, session)
        if not action.task or action.task.id != self.task.id:
            raise failures.hook_changed_target()
        return action


@dataclass(kw_only=True)
class Reserve(HolderChange):
    wanted: bool

    async def change(self) -> None:
        # The engine lets our service identity overwrite anyone's reservation, so look once more.
        tasks = self.session.engine.tasks
        if self.task.step.task_kind != "user":
            await self.session.engine.cases.records.read_again(self.task.case.id)
        now = await _own(self.session, self.task.id, release=not self.wanted)
        if not self.is_as_wanted(now):
            await (tasks.reserve(now) if self.wanted else tasks.release(now))

    def is_as_wanted(self, task: Task) -> bool:
        return (task.holder == self.session.engine.caller.engine_id) == self.wanted

    def report(self, done: Attempt) -> Result:
        name = self.task.name
        if self.is_repeat:
            reserved = say("wurde für Sie reserviert", "was reserved for you")
            released = say(
                "war danach nicht mehr für Sie reserviert", "was no longer reserved for you after that"
            )
        else:
            reserved = say("ist für Sie reserviert", "is reserved for you")
            # A personal or assigned task is not free then, but back with its people.
            released = say("ist nicht mehr für Sie reserviert", "is no longer reserved for you")
        state = reserved if self.wanted else released
        message = say(f"Die Aufgabe '{name}' {state}.", f"The task '{name}' {state}.")
        return Result(message, {"taskId": self.task.id, "reserved": self.wanted})

    async def follow_up(self, done: Attempt) -> Result:
        await super().follow_up(done)
        if not (self.is_repeat and await _is_otherwise(self.session, self.task, wanted=self.wanted)):
            return Result()
        message = say(
            "Das wurde inzwischen rückgängig gemacht. Ein neuer Aufruf tut es noch einmal.",
            "That has been undone since. A new call does it again.",
        )
        return Result(message, {"reserved": not self.wanted})


@builtin("reserve-usertask", "Reserve a task", destructive=False)
async def reserve_user_task(
    session: Session,
    task_id: TaskId,
    release: Annotated[bool, "True gives the task back."] = False,
) -> Write:
    """Reserve an open task for the user, which hides it from colleagues, or release it again. Finishing needs
    no reservation.
    """
    holder = "" if release else session.engine.caller.engine_id
    try:
        task, refusal = await _own(session, task_id, release=release), None
    except ToolError as error:
        if not release:
            raise
        task, refusal = await given_away(session, task_id, holder, error), error
    if task.step.task_kind != "user" and not release:
        raise ToolError(
            say(
                "Die Engine reserviert nur Benutzeraufgaben. "
                "Um diese zu übernehmen, hand-over-usertasks mit dem eigenen Namen aufrufen.",
                "The engine reserves only user tasks. "
                "To take this one, call hand-over-usertasks with your own name.",
            )
        )

    async def is_undone(earlier: Attempt) -> bool:
        """Then it acts again, since it takes the task from nobody else."""
        is_over = earlier.stage == "done" or earlier.age > SETTLED_SECONDS
        return not refusal and is_over and await _is_otherwise(session, task, wanted=not release)

    return Reserve(
        task=task,
        idempotency=replace(once("reserve", task, holder, None, session, is_undone), how_to_do_again=""),
        precondition_error=refusal,
        ids=task.ids,
        session=session,
        intent=Intent(task.case, "reserve", task.step, holder),
        wanted=not release,
    )


async def _is_otherwise(session: Session, task: Task, *, wanted: bool) -> bool:
    """Whether the caller lacks a task that they wanted, or holds one that they did not."""
    me = session.engine.caller.engine_id
    if (task.holder == me) == wanted:
        return False
    # The task may have been read before an equal call acted.
    now = await session.engine.tasks.as_it_is_now(task)
    return now is not None and (now.holder == me) != wanted


async def _own(session: Session, task_id: str, *, release: bool) -> Task:
    """Someone whom rule 2 or 3 has come to bar for good may still give a task back."""
    tasks = session.engine.tasks
    task = await tasks.find(task_id) if release else None
    if task and task.step.waiting and (task.access == Access.WORK or (task.bar and not task.reserved_by)):
        return task
    return await tasks.waiting(task_id)


async def given_away(session: Session, task_id: str, holder: str, refusal: ToolError) -> Task:
    """Whoever gave a task away may no longer see it, yet a repeat must not deny what was done."""
    if isinstance(refusal, Unavailable) or not (task := await session.engine.tasks.given_to(task_id, holder)):
        raise refusal
    return task


def once(
    kind: str,
    task: Task,
    holder: str,
    request_id: str | None,
    session: Session,
    is_new: Callable[[Attempt], Awaitable[bool]],
) -> Idempotency:
    """`is_new` tells whether what has happened since an equal call makes this one no repeat."""

    async def is_superseded(earlier: Attempt) -> bool:
        return (earlier.stage != "done" and earlier.age > WINDOW_SECONDS) or await is_new(earlier)

    return Idempotency.of_call(
        f"{kind}#{task.id}",
        session.engine.caller,
        {"holder": holder} | present({"requestId": request_id}),
        evidence=Evidence(sent=fingerprint(task.holder or "")),
        lock_key=holder_key(task.id),
        follow_up_unlocks=True,
        superseded=is_superseded,
    )


def changes_since(attempt: Attempt, task: Task) -> list[Act]:
    changes = (act for act in task.case.record.acts if (act.kind, act.step_id) == ("reserve", task.id))
    return [act for act in changes if act.at > attempt.at]
