"""Handing tasks to a colleague, or back to their lane."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from processcube_mcp.access.acts import Intent, Overtaken
from processcube_mcp.access.caller import Caller
from processcube_mcp.access.people import Directory, name_of
from processcube_mcp.access.rules import Access
from processcube_mcp.access.task import Task
from processcube_mcp.errors import ToolError
from processcube_mcp.json_values import Json, present
from processcube_mcp.language import quote, say
from processcube_mcp.limits import BATCH_LENGTH
from processcube_mcp.records.attempts import Attempt
from processcube_mcp.tools.base import Arguments, Batch, Session, Write, builtin
from processcube_mcp.tools.batching import by_ids, for_each
from processcube_mcp.tools.builtin.arguments import RequestId
from processcube_mcp.tools.builtin.reservation import HolderChange, changes_since, given_away, once
from processcube_mcp.tools.result import Outcome, Result

NAME = "hand-over-usertasks"
SUGGESTED = 5


@dataclass(kw_only=True)
class HandOver(HolderChange):
    # None is the whole lane.
    receiver: Caller | None

    @property
    def _holder(self) -> str:
        return _engine_id(self.receiver)

    async def change(self) -> None:
        # The engine lets our identity overwrite any reservation, so look once more.
        tasks = self.session.engine.tasks
        now = await tasks.as_it_is_now(self.task)
        if not (now and now.step.waiting) or now.holder not in (self.task.holder, self._holder or None):
            raise Overtaken
        await tasks.hand_over(now, self._holder)

    def is_as_wanted(self, task: Task) -> bool:
        return bool(self._holder or task.id in task.case.record.freed) and (task.holder or "") == self._holder

    def report(self, done: Attempt) -> Result:
        name, whom = self.task.name, name_of(self.receiver) or say("der ganzen Lane", "its whole lane")
        if self.is_repeat:
            message = say(
                f"Die Aufgabe '{name}' wurde {whom} gegeben.", f"The task '{name}' was handed to {whom}."
            )
            return Result(message, {"taskId": self.task.id, "name": name})
        message = say(
            f"Die Aufgabe '{name}' liegt jetzt bei {whom}.", f"The task '{name}' is now with {whom}."
        )
        facts = present({"subject": self.task.subject, "reservedBy": name_of(self.receiver)})
        return Result(message, {"taskId": self.task.id, "name": name} | facts)

    def question(self) -> str:
        name, whom = self.task.name, name_of(self.receiver) or say("die ganze Lane", "its whole lane")
        return say(
            f"Aufgabe '{name}' ({self.task.id}) an {whom} geben?",
            f"Hand the task '{name}' ({self.task.id}) to {whom}?",
        )


@builtin("hand-over-usertask", "Hand over a task", destructive=False, listed=False)
async def hand_over_user_task(
    session: Session, task_id: str, to: str | None = None, request_id: str | None = None
) -> Write:
    """One item of hand-over-usertasks."""
    engine = session.engine
    try:
        task, gone = await engine.tasks.waiting(task_id, Access.LIST, for_others=True), None
        receiver = _receiver(to, task, await engine.people.directory()) if to else None
    except ToolError as error:
        named = (await engine.people.directory()).named(to) if to else []
        if to and len(named) != 1:
            raise
        receiver = named[0] if to else None
        task, gone = await given_away(session, task_id, _engine_id(receiver), error), error
    holder = _engine_id(receiver)

    async def was_moved_by_caller(earlier: Attempt) -> bool:
        """That shows that the reply arrived. A program that is rerun makes its later changes again too."""
        own = (act for act in changes_since(earlier, task) if act.caller == earlier.caller)
        return session.over_mcp and any(act.holder != holder for act in own)

    return HandOver(
        task=task,
        idempotency=once("hand-over", task, holder, request_id, session, was_moved_by_caller),
        precondition_error=gone,
        ids=task.ids,
        confirmation_scope=receiver.id if receiver else "",
        session=session,
        intent=Intent(task.case, "reserve", task.step, holder),
        receiver=receiver,
    )


@builtin(NAME, "Hand over tasks", destructive=False, items=by_ids(NAME, hand_over_user_task, "taskId"))
async def hand_over_user_tasks(
    session: Session,
    task_ids: Annotated[list[str], Field(min_length=1, max_length=BATCH_LENGTH)],
    to: Annotated[str | None, "A colleague's name. Left out: back to the lane."] = None,
    request_id: RequestId = None,
) -> Batch:
    """Give tasks to a colleague, or free them."""

    async def run() -> Result:
        if to:
            # Their groups may have changed, or they may have come a moment ago.
            await session.engine.people.directory(fresh=True)
        items: list[Arguments] = [
            {"taskId": id} | present({"to": to, "requestId": request_id}) for id in task_ids
        ]
        result = await for_each(NAME, hand_over_user_task, items, "taskId", session, _tell_done)
        return result.followed_by(Result(_advice(result.data["results"])))

    return Batch(run=run)


def _engine_id(receiver: Caller | None) -> str:
    return receiver.engine_id if receiver else ""


def _receiver(name: str, task: Task, people: Directory) -> Caller:
    named, holders = {each.id for each in people.named(name)}, people.holders(task.lane)
    meant = [each for each in holders if each.id in named and task.could_take(each)]
    if len(named) == len(meant) == 1:
        return meant[0]
    if meant:
        others = [f"{name_of(each)} ({each.id})" for each in meant[:SUGGESTED]]
        raise ToolError(
            say(
                f"Mehrere heißen {quote(name)}. Als to die Kennung senden: {', '.join(others)}.",
                f"Several people are called {quote(name)}. Send the id as to: {', '.join(others)}.",
            ),
            code="ambiguous_name",
            candidates=others,
        )
    able = [each for each in holders if not each.machine and task.could_take(each)]
    # A first name alone is never taken, but puts its bearers first.
    likely = sorted(able, key=lambda each: name.casefold() not in each.name.casefold())
    others = list(dict.fromkeys(name_of(each) or "" for each in likely if each.engine_id != task.holder))[
        :SUGGESTED
    ]
    listed = ", ".join(others) or say("niemand, der hier bekannt ist", "nobody who is known here")
    raise ToolError(
        say(
            f"Niemand mit diesem Namen kann die Aufgabe übernehmen. Infrage kommt: {listed}.",
            f"Nobody of that name can take this task. Who could: {listed}.",
        ),
        code="cannot_take",
        candidates=others,
    )


def _advice(rows: list[Json]) -> str:
    done, repeated, unknown = (
        {row["taskId"] for row in rows if row["outcome"] == outcome}
        for outcome in (Outcome.DONE, Outcome.DUPLICATE, Outcome.UNKNOWN)
    )
    if_unknown = say(
        "Bleibt ein Ausgang auch nach einer Minute unbekannt, kann die Aufgabe inzwischen woanders liegen. "
        "Dann nicht weiter wiederholen, sondern nachsehen, und nur bei Bedarf eine neue requestId senden.",
        "If an outcome is still unknown after a minute, the task may have moved on. "
        "Then stop repeating: look it up, and send a new requestId only if it should still move.",
    )
    if_repeated = say(
        "Eine schon übergebene Aufgabe kann inzwischen woanders liegen. "
        "Um sie absichtlich noch einmal zu übergeben, eine neue requestId senden.",
        "A task that was handed over before may have moved on. "
        "To hand it over again on purpose, send a new requestId.",
    )
    return " ".join(text for text, ids in ((if_unknown, unknown), (if_repeated, repeated - done)) if ids)


def _tell_done(done: int, total: int) -> str:
    return say(f"{done} von {total} Aufgaben wurden übergeben.", f"{done} of {total} tasks were handed over.")
