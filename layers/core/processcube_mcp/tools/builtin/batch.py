"""Finishing many tasks in one call."""

from collections import defaultdict
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field, GetJsonSchemaHandler

from processcube_mcp.catalog import names
from processcube_mcp.errors import ToolError
from processcube_mcp.forms.convert import truth_of
from processcube_mcp.forms.errors import InvalidValue
from processcube_mcp.forms.files import without_bytes
from processcube_mcp.forms.structures import to_list, to_object
from processcube_mcp.json_values import Json, present
from processcube_mcp.language import say
from processcube_mcp.limits import BATCH_LENGTH
from processcube_mcp.records.attempts import fingerprint
from processcube_mcp.tools.base import Arguments, Batch, Session, Write, builtin
from processcube_mcp.tools.batching import Items, row, tell_outcomes
from processcube_mcp.tools.builtin.finish import FinishTask, finish_user_task
from processcube_mcp.tools.confirmation import needs_confirmation
from processcube_mcp.tools.result import Outcome, Result

NAME = "finish-usertasks"


class _Item:
    """Published like one finish's arguments, but checked only then, so that a bad item spoils no other."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Json:
        return {**finish_user_task.definition["inputSchema"], "unchecked": True}


def _asked_for(arguments: Arguments) -> list[tuple[str, Arguments]]:
    if truth_of(arguments.get("preview")):
        return []
    with suppress(InvalidValue):
        if 0 < len(tasks := to_list(arguments.get("tasks"))) <= BATCH_LENGTH:
            return [(names.FINISH, _as_arguments(item)) for item in tasks]
    return [(NAME, {})]


@builtin(NAME, "Finish several tasks", items=_asked_for)
async def finish_user_tasks(
    session: Session,
    tasks: Annotated[
        list[Annotated[Any, _Item()]],
        Field(min_length=1, max_length=BATCH_LENGTH),
        "Each as for finish-usertask.",
    ],
    preview: Annotated[bool, "Only check."] = False,
) -> Batch:
    """Finish up to 50 open tasks at once, with one outcome for each; one that fails does not stop the others.
    With preview true nothing changes: it shows what would be sent, and any faults.
    """
    given = list(map(_as_arguments, tasks))
    answers = defaultdict(set)
    for item in given:
        answers[_task_id(item)].add(fingerprint(item.get("values") or None, item.get("clear") or None))

    def contradiction(item: Arguments) -> ToolError | None:
        message = say(
            "Diese taskId steht mit verschiedenen Werten mehrfach in der Liste und bleibt offen.",
            "This taskId is in the list more than once, with different values. It was not finished.",
        )
        return ToolError(message) if _task_id(item) and len(answers[_task_id(item)]) > 1 else None

    async def run() -> Result:
        items = Items(NAME, finish_user_task, given, session, contradiction)
        results = (
            [_previewed(plan, items.session) for plan in await items.plans()]
            if preview
            else await items.run()
        )
        rows = [
            row({"taskId": _task_id(item)[:80]}, outcome, result, len(given))
            for item, (outcome, result) in zip(given, results, strict=True)
        ]
        return Result(
            _tell_preview(rows) if preview else tell_outcomes(rows, "taskId", _tell_done), {"results": rows}
        )

    return Batch(run=run)


def _previewed(plan: Write | ToolError, session: Session) -> tuple[str, Result]:
    if isinstance(plan, ToolError) or plan.precondition_error:
        error = plan if isinstance(plan, ToolError) else plan.precondition_error
        assert error
        return Outcome.REFUSED, Result.failure(error)
    assert isinstance(plan, FinishTask)
    values = without_bytes(plan.shown_values)
    asks = present({"needsConfirmation": needs_confirmation(plan, session)})
    return "ready", Result(data={"name": plan.task.name, "values": values, **plan.notes, **asks})


def _as_arguments(item: object) -> Arguments:
    try:
        return to_object(item)
    except InvalidValue:
        return {}


def _task_id(item: Arguments) -> str:
    return str(item.get("taskId") or "").strip()


def _tell_done(done: int, total: int) -> str:
    return say(f"{done} von {total} Aufgaben wurden abgeschlossen.", f"{done} of {total} tasks are finished.")


def _tell_preview(rows: list[Json]) -> str:
    ready = len({each["taskId"] for each in rows if each["outcome"] == "ready"})
    total = ready + sum(each["outcome"] != "ready" for each in rows)
    return say(
        f"Vorschau, nichts wurde geändert: {ready} von {total} Aufgaben sind bereit.",
        f"Preview, nothing was changed: {ready} of {total} tasks are ready.",
    )
