"""Following instances: what was started, where it stands, and what failed."""

from collections import Counter
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field

from processcube_mcp.access.history import InstanceFilter
from processcube_mcp.access.progress import Progress, SeenStep
from processcube_mcp.forms.files import without_bytes
from processcube_mcp.json_values import Json, present
from processcube_mcp.language import say
from processcube_mcp.tools.base import Session, builtin
from processcube_mcp.tools.builtin.arguments import InstanceId, Instant
from processcube_mcp.tools.presentation.case_facts import MAX_PART_CHARACTERS, case_rows, identify
from processcube_mcp.tools.presentation.cursor import DEFAULT_LIMIT, Limit, Pager, tell_rest
from processcube_mcp.tools.presentation.facts import show_progress, show_step, show_time, tell_progress
from processcube_mcp.tools.presentation.for_views import ForView, picture_of
from processcube_mcp.tools.presentation.shortening import fit
from processcube_mcp.tools.result import Result
from processcube_mcp.tools.search.cases import find_cases, in_time, searches_for, sum_cases, tell_older
from processcube_mcp.tools.search.task_filter import Hours, Text, tell_visible
from processcube_mcp.tools.search.words import Words

State = Literal["running", "finished", "error", "terminated"]
MAX_STEPS = 60


@builtin("query-process-instances", "Find cases", read_only=True, view=True)
async def query_process_instances(
    session: Session,
    text: Annotated[Text, "Whole words or numbers in its data or starter, such as an invoice number."] = "",
    started_by_me: bool = False,
    state: State | None = None,
    process_model_id: str | None = None,
    correlation_id: str | None = None,
    within_hours: Annotated[Hours, Field(ge=1), "As since, back from now."] = None,
    since: Annotated[
        Instant, "ISO, today or this month. Started after this; with an ended state, ended."
    ] = None,
    started_before: Instant = None,
    ended_before: Instant = None,
    changed_since: Annotated[Instant, "Moved on or ended after this."] = None,
    sum: Annotated[Text | None, "A data key. Counts and adds up all that match, also by end event."] = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: str | None = None,
) -> Result:
    """Find cases (process instances), newest first, each with what it waits for, how it ended or where it
    failed; for operators also why."""
    engine = session.engine
    bounds = (since, datetime.now(UTC) - timedelta(hours=within_hours) if within_hours else None)
    since = max(filter(None, bounds), default=None)
    words = Words(text, engine.zone) if text.strip() else None
    ended = state not in (None, "running") or ended_before
    wanted = InstanceFilter(
        process_id=engine.processes.id_meant_by(process_model_id),
        correlation_id=correlation_id,
        state=state,
        started_after=None if ended else since,
        started_before=started_before,
        ended_after=since if ended else None,
        ended_before=ended_before,
        changed_after=changed_since,
        started_by_me=started_by_me,
        whole_cases=bool(words or sum),
    )
    pager = Pager(engine, "cases", cursor)
    searches = searches_for(engine, words, summed=bool(sum))
    async with in_time(session.deadline) if words else nullcontext():
        found, is_whole = await find_cases(engine, wanted, searches, await pager.position(), limit)
        summed = await sum_cases(engine, wanted, searches[-1], sum) if sum and not cursor else None
    facts = await pager.page(
        "processInstances", await case_rows([each for _, each in found.matches], engine), found
    )
    count = len(facts["processInstances"])
    message = say(f"Prozessinstanzen auf dieser Seite: {count}.", f"Process instances on this page: {count}.")
    message += _tell_failures(facts["processInstances"])
    if words and not count:
        message += (
            say(" Gesucht wird nach ganzen Wörtern.", " The search is for whole words.") + tell_visible()
        )
    message += tell_rest(facts)
    if summed:
        message, facts = message + summed.message, facts | summed.data
    elif not is_whole:
        message, facts = message + tell_older(), facts | {"olderCasesLeftOut": True}
    return Result(message, facts)


def _tell_failures(rows: list[Json]) -> str:
    standing, told = [row for row in rows if "caught" not in row], ""
    if caught := len(rows) - len(standing):
        told += say(
            f" Davon abgefangen und nicht einzeln wieder anzustoßen: {caught}.",
            f" Of these, caught and not to be retried on their own: {caught}.",
        )
    causes = filter(None, (row.get("failedStep", {}).get("cause") for row in standing))
    if len(counts := Counter((each.get("class"), each.get("code")) for each in causes)) > 1:
        kinds = " + ".join(map(str, counts.values()))
        told += say(f" Fehler nach class und code: {kinds}.", f" Failures by class and code: {kinds}.")
    return told


@builtin("get-process-instance", "One case", read_only=True, view=True)
async def get_process_instance(
    session: Session, process_instance_id: InstanceId, for_view: ForView = False
) -> Result:
    """One case: where it waits, who did which step, and for its starter the payload and result."""
    engine = session.engine
    progress = await engine.instances.progress(process_instance_id, history=True)
    facts = await identify(progress.instance, progress.case, progress, engine)
    facts |= show_progress(progress, characters=MAX_PART_CHARACTERS) | _steps(progress)
    if own := await engine.instances.own_data(progress.instance, progress.case):
        facts["payload"] = fit(without_bytes(own.payload), MAX_PART_CHARACTERS)
        if progress.instance.state == "finished":
            facts["result"] = fit(without_bytes(own.result), MAX_PART_CHARACTERS)
    picture = await picture_of(progress, engine) if for_view else {}
    return Result(tell_progress(progress), facts, meta=picture)


def _steps(progress: Progress) -> Json:
    """Gateways and events without a name mean nothing to a reader."""
    told = [
        seen for seen in progress.steps if seen.step.name or seen.step.task_kind or seen.step.state == "error"
    ]
    earlier = present({"earlierSteps": max(0, len(told) - MAX_STEPS)})
    return {"steps": [_step(seen) for seen in told[-MAX_STEPS:]], **earlier}


def _step(seen: SeenStep) -> Json:
    step = seen.step
    state = "waiting" if step.waiting else step.state
    return show_step(seen) | present({"state": state, "at": show_time(step.ended_at or step.started_at)})
