"""How a case looks in results."""

import asyncio

from processcube_mcp.access.authorized_engine import AuthorizedEngine
from processcube_mcp.access.case import Case
from processcube_mcp.access.case_data import Followed
from processcube_mcp.access.people import name_of
from processcube_mcp.access.progress import Progress
from processcube_mcp.access.visible_data import subject_from
from processcube_mcp.engine.models import Instance
from processcube_mcp.forms.files import without_bytes
from processcube_mcp.json_values import Json, present
from processcube_mcp.tools.presentation.facts import show_progress, show_time, tell_barred
from processcube_mcp.tools.presentation.shortening import fit

# Characters for each of the waiting tasks, the payload and the result.
MAX_PART_CHARACTERS = 6_000


async def case_rows(found: list[Followed], engine: AuthorizedEngine) -> list[Json]:
    async def row(followed: Followed) -> Json:
        stands = followed.instance.state in ("running", "error")
        if not (stands and (progress := await followed.progress())):
            return await identify(followed.instance, followed.case, None, engine)
        where = present(fit(show_progress(progress, characters=0), MAX_PART_CHARACTERS))
        where |= present({"notForYou": tell_barred(progress)})
        return await identify(progress.instance, progress.case, progress, engine) | where

    return await asyncio.gather(*map(row, found))


async def identify(
    instance: Instance, case: Case, progress: Progress | None, engine: AuthorizedEngine
) -> Json:
    stopper, reason = case.stopped_by(instance)
    waits = (seen.step.started_at for seen in (progress.awaited if progress else ()))
    optional = {
        "subject": case.subject or await _subject(case, progress, engine),
        "startedBy": name_of(case.starter),
        "startedAt": show_time(instance.started_at),
        "waitingSince": show_time(min(filter(None, waits), default=None)),
        "endedAt": show_time(instance.ended_at),
        "endEvent": case.end_name(instance),
        "caught": instance.state == "error" and progress and progress.is_left_behind,
        "terminatedBy": name_of(stopper),
        "reason": reason,
        "parentProcessInstanceId": instance.parent_id,
    }
    ids = {"processInstanceId": instance.id, "processModelId": instance.process_id}
    return {**ids, "state": instance.state, **present(optional)}


async def _subject(case: Case, progress: Progress | None, engine: AuthorizedEngine) -> str | None:
    """From the first data that the caller may see."""
    if engine.caller.is_same(case.started_by) and case.id in case.instances:
        return subject_from(without_bytes(case.masked_payload), case)
    subjects = (seen.task.subject for seen in (progress.waiting if progress else ()) if seen.task)
    if subject := next(filter(None, subjects), None):
        return subject
    past = await engine.case_data.past(case, engine.cases)
    return next(filter(None, (subject_from(data, case) for data in past)), None)
