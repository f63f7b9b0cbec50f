"""Notes on a task, for whoever works on it next."""

import time
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from processcube_mcp.access.rules import Access
from processcube_mcp.access.task import Task
from processcube_mcp.errors import ToolError, Unavailable
from processcube_mcp.forms import FieldError, FormError
from processcube_mcp.forms.errors import InvalidValue
from processcube_mcp.json_values import present
from processcube_mcp.language import say
from processcube_mcp.limits import NOTE_CHARACTERS, NOTES_PER_TASK
from processcube_mcp.records.attempts import Attempt, Evidence, fingerprint
from processcube_mcp.records.notes import Note
from processcube_mcp.tools.base import Session, Write, builtin
from processcube_mcp.tools.builtin.arguments import TaskId
from processcube_mcp.tools.idempotency import LONG_WINDOW_SECONDS, WINDOW_SECONDS, Idempotency
from processcube_mcp.tools.presentation.facts import show_time
from processcube_mcp.tools.result import Result
from processcube_mcp.tools.search.days import reminder_at


@dataclass(kw_only=True)
class AddNote(Write):
    session: Session
    note: Note

    async def send(self) -> None:
        assert self.task
        if not await self.session.engine.tasks.add_note(self.task, self.note, NOTES_PER_TASK):
            raise ToolError(
                say(
                    f"Eine Aufgabe hat höchstens {NOTES_PER_TASK} Notizen. Diese wurde nicht gespeichert.",
                    f"A task has at most {NOTES_PER_TASK} notes. This one was not saved.",
                ),
                code="too_many_notes",
            )

    async def verify(self, attempt: Attempt) -> dict[str, str] | None:
        notes = await self.session.engine.tasks.own_notes(self.ids["taskId"])
        return {} if attempt.evidence in map(_evidence, notes) else None

    def report(self, done: Attempt) -> Result:
        task, facts = self.task, {"taskId": done.ids["taskId"]}
        if not task:
            return Result(say("Die Notiz wurde gespeichert.", "The note was saved."), facts)
        message = say(
            f"Die Notiz steht an der Aufgabe '{task.name}'.", f"The note is on the task '{task.name}'."
        )
        shown = {"subject": task.subject, "followUpAt": self.arguments.get("followUpAt")}
        result = Result(message, facts | present(shown))
        if done.evidence == _evidence(self.note) or not _overridden_by(self.note, task):
            return result
        moved = say("Eine spätere Notiz hat ein anderes Datum gesetzt.", "A later note has set another date.")
        return result.followed_by(Result(moved, {"followUpAt": show_time(task.follow_up_at)}))


@builtin("add-note", "Add a note", destructive=False)
async def add_note(
    session: Session,
    task_id: TaskId,
    text: Annotated[str, Field(max_length=NOTE_CHARACTERS)] = "",
    follow_up_at: Annotated[str | None, "A date, to be reminded in the briefing."] = None,
) -> Write:
    """Put a remark on a task, which its lane sees."""
    engine = session.engine
    try:
        follow_up = reminder_at(follow_up_at, engine.zone) if follow_up_at else None
    except InvalidValue as invalid:
        raise FormError([FieldError("followUpAt", invalid.sentence)]) from None
    if not (text.strip() or follow_up):
        raise ToolError(say("Bitte text oder followUpAt angeben.", "Give text or followUpAt."))
    try:
        task, refusal = await engine.tasks.waiting(task_id, Access.READ), None
    except Unavailable:
        raise
    except ToolError as error:
        # The caller may have seen it when an earlier, equal call was made.
        task, refusal = None, error
    ids = task.ids if task else {"taskId": task_id}
    arguments = {"taskId": ids["taskId"], "text": text} | present({"followUpAt": show_time(follow_up)})
    # Its content is its id, so however late a repeat comes, there is one note.
    id = fingerprint(engine.caller.id, arguments)
    note = Note(id, engine.caller.id, time.time(), text, follow_up.timestamp() if follow_up else None)

    async def was_moved_since(earlier: Attempt) -> bool:
        """A call that may merely be resent leaves a colleague's date alone."""
        if not (task and earlier.stage == "done" and (later := _overridden_by(note, task))):
            return False
        return later.caller == note.caller or earlier.age > WINDOW_SECONDS

    return AddNote(
        arguments=arguments,
        task=task,
        idempotency=Idempotency(
            f"note#{id}",
            ttl_seconds=LONG_WINDOW_SECONDS,
            evidence=_evidence(note),
            superseded=was_moved_since,
            how_to_do_again=say(
                "Eine neue Notiz braucht einen anderen Text.", "A new note needs another text."
            ),
            made_of="arguments",
        ),
        ids=ids,
        precondition_error=refusal,
        session=session,
        note=note,
    )


def _evidence(note: Note) -> Evidence:
    """Only its time tells a note that sets a date again from the equal one that it replaces."""
    return Evidence(sent=fingerprint(note.id, note.at))


def _overridden_by(note: Note, task: Task) -> Note | None:
    """The note whose date counts now, if this one is on the task and has another."""
    dated = [each for each in task.notes if each.follow_up_at]
    is_there = any(each.id == note.id for each in dated)
    return dated[-1] if is_there and dated[-1].follow_up_at != note.follow_up_at else None
