"""Drafts: what an assistant proposes for a form, kept behind a link that opens the form filled in."""

from dataclasses import replace

from processcube_mcp.access.task import Task
from processcube_mcp.errors import Unavailable
from processcube_mcp.json_values import Json
from processcube_mcp.language import say
from processcube_mcp.limits import LINK_BYTES
from processcube_mcp.records.links import TooLarge, new_id
from processcube_mcp.telemetry import log_failure
from processcube_mcp.tools.base import Session
from processcube_mcp.tools.presentation.for_views import form_of, usable_in
from processcube_mcp.tools.result import Result


async def with_draft(
    result: Result, task: Task, session: Session, proposed: Json | None, draft_id: str | None, for_view: bool
) -> Result:
    """Adds a link to what is proposed, or fills the form from such a link. A view only checks its values."""
    if not (links := session.links):
        return result
    if draft_id and not proposed:
        draft = await links.get("draft", draft_id)
        if not (draft and draft["taskId"] == task.id):
            return result.followed_by(Result(data={"draftExpired": True}))
        return replace(result, meta=result.meta | form_of(task, draft["values"]))
    if for_view or not (proposed and (values := usable_in(proposed, task))):
        return result
    try:
        await links.put("draft", id := new_id(), {"taskId": task.id, "values": values})
    except (TooLarge, Unavailable) as error:
        if isinstance(error, Unavailable):
            log_failure("a draft was not stored", error, cause=error.message)
        size = f"{LINK_BYTES // 1000} KB"
        too_large = say(f"Der Vorschlag hat mehr als {size}.", f"The proposal has more than {size}.")
        cause = error.message if isinstance(error, Unavailable) else too_large
        empty = say(
            "link öffnet das Formular ohne den Vorschlag.", "link opens the form without the proposal."
        )
        return result.followed_by(Result(f"{empty} {cause}", {"link": links.url("t", task.id)}))
    filled = say(
        "link öffnet das Formular eine Stunde lang ausgefüllt, ohne Passwörter.",
        "For an hour, link opens the form filled in, without passwords.",
    )
    return result.followed_by(Result(filled, {"link": f"{links.url('t', task.id)}?p={id}"}))
