"""Finishing a task, through `finish-usertask` or the task's own tool."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from processcube_mcp.access.acts import Intent
from processcube_mcp.access.progress import Progress
from processcube_mcp.access.task import Task
from processcube_mcp.access.tasks import NoSuchTask
from processcube_mcp.catalog import names
from processcube_mcp.catalog.definitions import CLEAR
from processcube_mcp.engine.errors import EngineRefusal
from processcube_mcp.engine.reading import TOO_DEEP
from processcube_mcp.errors import ToolError
from processcube_mcp.forms import Answer, FormError, masked
from processcube_mcp.forms.files import with_bytes
from processcube_mcp.forms.masking import holds_mask
from processcube_mcp.json_values import Json, as_json, present
from processcube_mcp.language import say
from processcube_mcp.records.attempts import SETTLED_SECONDS, Attempt, Evidence, fingerprint
from processcube_mcp.records.cases import finish_key
from processcube_mcp.text import cut, tidy
from processcube_mcp.tools.base import (
    Action,
    Arguments,
    CaseWrite,
    Inconclusive,
    Session,
    Tool,
    UnknownTool,
    Write,
    builtin,
)
from processcube_mcp.tools.builtin.arguments import TaskId
from processcube_mcp.tools.builtin.reservation import reserve_user_task
from processcube_mcp.tools.confirmation import with_values
from processcube_mcp.tools.elicitation import Dialogue, ask_for_missing
from processcube_mcp.tools.hooks import is_unchanged
from processcube_mcp.tools.idempotency import Idempotency
from processcube_mcp.tools.presentation.facts import MAX_LISTED_CHARACTERS
from processcube_mcp.tools.presentation.shortening import fit_each, refuse_cut
from processcube_mcp.tools.presentation.what_next import look_ahead, next_unknown, still_waits
from processcube_mcp.tools.result import Result

# So much of a form's own text helps to tell tasks of one name apart in a question.
CONTEXT_CHARACTERS = 500


@dataclass(kw_only=True)
class FinishTask(CaseWrite):
    task: Task
    left_out: Collection[str]
    # The keys of the passwords that the caller gave, and of their copies.
    given_password_ids: frozenset[str]

    async def send(self) -> None:
        tasks = self.session.engine.tasks
        try:
            await tasks.finish(self.task, self.arguments["values"])
        except EngineRefusal:
            # Engines differ in the status for a task that has just ended, so ask.
            now = await tasks.find(self.task.id)
            if now and now.step.waiting:
                raise
            raise (_is_over(now) if now else NoSuchTask(self.task.id)) from None

    async def verify(self, attempt: Attempt) -> dict[str, str] | None:
        if not (now := await self.session.engine.tasks.find(self.task.id)):
            raise Inconclusive
        step, values = now.step, self.arguments["values"]
        if step.state != "finished":
            return None
        # Someone in the portal may have finished it instead. Without values, the data passes through.
        says_nothing = not values and (step.task_kind != "user" or step.result == step.data)
        if says_nothing or attempt.has_sent(*masked([step.result, values], now.lasting_password_ids(values))):
            return {}
        raise Inconclusive

    def report(self, done: Attempt) -> Result:
        name = self.task.name
        message = say(f"Die Aufgabe '{name}' wurde abgeschlossen.", f"The task '{name}' was finished.")
        facts = {"taskId": self.task.id, "processInstanceId": self.task.instance_id}
        facts |= present(
            {
                "subject": self.task.subject,
                "finishedMessage": cut(self.task.finished_message, MAX_LISTED_CHARACTERS),
            }
        )
        return Result(message, facts | next_unknown())

    async def follow_up(self, done: Attempt) -> Result:
        instance_id = self.session.engine.instances.outermost(
            self.task.case, self.task.instance_id, has_task=True
        )
        look = partial(
            look_ahead, self.session, instance_id, since=done.at, is_stale=still_waits(self.task.id)
        )
        ahead, progress = await look()
        if progress and await self._release_barred(progress):
            ahead, _ = await look()
        return replace(ahead, data={"processInstanceId": instance_id} | ahead.data)

    async def _release_barred(self, progress: Progress) -> bool:
        """A reserved task that this finish has closed to its holder would stay theirs in the portal."""
        barred = [s.task for s in progress.waiting if s.task and s.task.bar and s.task.holder]
        inner = replace(self.session.inner(), dialogue=Dialogue())
        for task in barred:
            await inner.execute(reserve_user_task.name, {"taskId": task.id, "release": True}, inner)
        return bool(barred)

    def question(self) -> str:
        task = self.task
        lines = [
            say(f"Aufgabe '{task.name}' abschließen?", f"Finish the task '{task.name}'?"),
            say(
                f"Prozess {task.process_id}, Aufgabe {task.id}", f"Process {task.process_id}, task {task.id}"
            ),
        ]
        if task.subject:
            lines.append(say("Vorgang: ", "Case: ") + as_json(task.subject))
        if context := cut(tidy(" ".join(task.form.instructions)), CONTEXT_CHARACTERS):
            lines.append(say("Im Formular steht: ", "The form says: ") + as_json(context))
        if cleared := self.arguments.get("clear"):
            lines.append(say("Wird geleert: ", "To be emptied: ") + as_json(cleared))
        return with_values(lines, self.shown_values, task.form.fields)

    @property
    def shown_values(self) -> Json:
        shown: Json = masked(
            masked(self.arguments["values"], self.given_password_ids), self.task.password_ids
        )
        return shown

    async def changed(self, arguments: Arguments, tool: Tool, session: Session) -> Action:
        """Defaults that a hook left alone are left out again, so that they stay unconverted and listed."""
        before, arguments = self.arguments["values"], tool.check(arguments)
        named = {
            key: value
            for key, value in arguments.get("values", {}).items()
            if key not in self.left_out or not is_unchanged(before[key], value)
        }
        known = self.task.form.by_name
        clear = [key for key in arguments.get("clear", ()) if key not in known or known[key].id not in named]
        return await tool.plan(arguments | {"values": named, "clear": clear}, session)


@builtin(names.FINISH, "Finish a task")
async def finish_user_task(
    session: Session,
    task_id: TaskId,
    values: Annotated[Json | None, "The answers, by field id."] = None,
    clear: Annotated[list[str] | None, CLEAR] = None,
) -> Write:
    """Finish any open task with the values of its form, as query-userTasks describes it. Send only what the
    user said or agreed to; never guess a decision. The result says what comes next. It cannot be undone.
    """
    return _plan(await session.engine.tasks.get(task_id), values or {}, clear or [], session)


def generated_finish(name: str) -> Tool:
    """The task decides, so the name need not be in the catalogue: old instances keep old tasks."""

    async def plan(arguments: Arguments, session: Session) -> Action:
        try:
            checked = finish_user_task.check(arguments)
            task = await session.engine.tasks.get(checked["taskId"])
        except (FormError, NoSuchTask):
            if session.engine.tasks.has_tool(name):
                raise
            raise UnknownTool from None
        if not task.answers_to(name):
            raise ToolError(
                say(
                    f"Diese taskId gehört zur Aufgabe '{task.name}', nicht zu diesem Werkzeug. "
                    f"Es wurde nichts geändert. Ist sie gemeint, {task.tool} benutzen.",
                    f"This taskId belongs to the task '{task.name}', not to this tool. "
                    f"Nothing was changed. If that is the task you mean, use {task.tool}.",
                ),
                tool=task.tool,
            )
        return _plan(task, checked.get("values", {}), checked.get("clear", []), session)

    return Tool(name, plan, generic=finish_user_task)


def _plan(task: Task, given: Arguments, clear: list[str], session: Session) -> FinishTask:
    given = with_bytes(given, task.step.data) | session.dialogue.values
    refuse_cut(given)
    answer = _checked(task, given, clear, session)
    if TOO_DEEP in as_json(answer.values):
        raise ToolError(
            say(
                "Ein Wert der Aufgabe ist zu tief verschachtelt, um ihn unverändert weiterzugeben. "
                "Bitte im Portal abschließen.",
                "A value of this task is nested too deeply to pass on unchanged. Finish it in the portal.",
            )
        )
    return FinishTask(
        arguments={"taskId": task.id, "values": answer.values} | present({"clear": clear}),
        names=task.names,
        task=task,
        idempotency=_idempotency(task, given, clear, answer),
        ids=task.ids,
        precondition_error=None if task.step.waiting else _is_over(task),
        notes=present({"defaults": fit_each(answer.defaults, MAX_LISTED_CHARACTERS)}),
        ask="always" if task.is_marked else None,
        session=session,
        intent=Intent(task.case, "finish", task.step),
        left_out=answer.left_out,
        given_password_ids=task.password_ids_among(given),
    )


def _checked(task: Task, given: Arguments, clear: list[str], session: Session) -> Answer:
    try:
        return task.form.check(given, clear)
    except FormError as error:
        if not task.step.waiting:
            return Answer(given, {}, set())
        ask_for_missing(task, error, session.dialogue)
        error.details["schema"] = task.form.schema()
        raise


def _idempotency(task: Task, given: Arguments, clear: list[str], answer: Answer) -> Idempotency:
    def conflict(earlier: Attempt) -> ToolError:
        if earlier.stage == "done" or not task.step.waiting:
            return _first_answer_stands(task) if task.step.waiting else _is_over(task)
        return ToolError(
            say(
                "Eine andere Antwort ist schon unterwegs, und die erste Antwort gilt. Diese wurde nicht "
                "gesendet. Ist die Aufgabe in einer Minute noch offen, erneut senden.",
                "Another answer is already on its way, and the first answer stands. This one was not sent. "
                "If the task is still open in a minute, send it again.",
            ),
            code="answer_under_way",
        )

    async def is_open_again(earlier: Attempt) -> bool:
        return task.step.waiting and earlier.age > SETTLED_SECONDS

    # The record lasts for good, so it holds not even a password's hash. The engine's copy tells one apart.
    hidden = task.lasting_password_ids(given)
    values, as_given = masked(answer.values, task.lasting_password_ids(answer.values)), masked(given, hidden)
    held = task.step.result if isinstance(task.step.result, dict) else {}
    passwords = (
        (key, value) for key, value in given.items() if value != as_given[key] and not holds_mask(value)
    )
    # As given too, in case the engine keeps no form for a finished task.
    fingerprints = [fingerprint(task.id, values), fingerprint(task.id, "given", as_given, *clear)]
    return Idempotency(
        finish_key(task.id),
        fingerprints if all(held.get(key, value) == value for key, value in passwords) else [],
        ttl_seconds=None,
        evidence=Evidence(sent=fingerprint(values)),
        superseded=is_open_again,
        conflict=conflict,
        how_to_do_again=say(
            "Eine Aufgabe lässt sich nur einmal abschließen.", "A task cannot be finished again."
        ),
    )


def _is_over(task: Task) -> ToolError:
    if task.step.state == "finished":
        return _first_answer_stands(task)
    return ToolError(
        say(
            f"Die Aufgabe '{task.name}' ist nicht mehr offen. Es wurde nichts geändert.",
            f"The task '{task.name}' is no longer open. Nothing was changed.",
        ),
        code="task_closed",
    )


def _first_answer_stands(task: Task) -> ToolError:
    return ToolError(
        say(
            f"Die Aufgabe '{task.name}' war schon abgeschlossen. Die erste Antwort gilt, diese nicht.",
            f"The task '{task.name}' was already finished. The first answer stands; this one was not used.",
        ),
        code="task_closed",
    )
