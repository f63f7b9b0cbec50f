"""Finding and describing processes, from the catalogue alone."""

from typing import Annotated

from pydantic import Field

from processcube_mcp.access.authorized_engine import AuthorizedEngine
from processcube_mcp.bpmn.model import CONTRACT
from processcube_mcp.catalog import names
from processcube_mcp.catalog.definitions import about, drawn_form
from processcube_mcp.catalog.entry import Entry
from processcube_mcp.json_values import Json, as_json, present
from processcube_mcp.language import say
from processcube_mcp.text import cut, tidy
from processcube_mcp.tools.base import (
    Session,
    builtin,
)
from processcube_mcp.tools.builtin.arguments import ProcessId
from processcube_mcp.tools.presentation.for_views import ForView, start_forms
from processcube_mcp.tools.presentation.shortening import fit
from processcube_mcp.tools.result import Result

DEFAULT_LIMIT = 10
# Characters for the documentation, and for the tasks' schemas together.
DOCUMENTATION = 8_000
SCHEMAS = 16_000


@builtin("search-processes", "Find a process", read_only=True, view=True)
async def search_processes(
    session: Session,
    text: Annotated[str | None, "Words from its name, purpose or tasks. Leave out to list all."] = None,
    limit: Annotated[int, Field(ge=1, le=40), f"Default {DEFAULT_LIMIT}."] = DEFAULT_LIMIT,
    offset: Annotated[int, Field(ge=0), "How many matches to skip."] = 0,
) -> Result:
    """Find the processes that the user may start, best match first. Many may have no tool of their own in
    this list: start those with start-process. Diagrams are often in German, so try German words too.
    """
    found = session.engine.processes.search(text)
    shown = [_summary(entry, session.engine) for entry in found[offset : offset + limit]]
    if not found:
        message = say(
            "Kein Prozess gefunden. Andere Wörter versuchen oder text weglassen; whoami nennt Ihre Lanes.",
            "No process was found. Try other words, or leave text out; whoami names your lanes.",
        )
    else:
        message = say(f"{len(shown)} von {len(found)} Prozessen.", f"{len(shown)} of {len(found)} processes.")
    return Result(message, {"processes": shown, "total": len(found)})


@builtin("describe-process", "Describe a process", read_only=True)
async def describe_process(
    session: Session,
    process_model_id: ProcessId,
    for_view: ForView = False,
    proposed: Annotated[Json | None, "Leave out."] = None,
) -> Result:
    """One process in full: its documentation, how to start it or why it cannot be started, and its tasks with
    their lanes and the schemas of their forms."""
    engine = session.engine
    entry = engine.processes.described(process_model_id)
    facts = _summary(entry, engine)
    facts.pop("summary", None)
    ids = {start.id for start in engine.caller.starts(entry)}
    events = [event for event in entry.process.start_events if event.id in ids]
    facts |= present({"documentation": cut(about(entry.process, events), DOCUMENTATION)})
    if reason := _why_closed(entry, engine):
        message = tell_why_closed(reason)
    else:
        message = say(
            "Der Prozess lässt sich mit start-process starten.", "start-process can start this process."
        )
        if not any(each.fields or each.sample or CONTRACT in each.properties for each in events):
            message += say(
                " Er sagt nicht, welche Daten er erwartet: die Person fragen.",
                " It does not say which data it expects: ask the user.",
            )
        facts["inputSchema"] = entry.start_definition(engine.caller.starts(entry))["inputSchema"]
    if for_view:
        forms = start_forms(entry.process, [] if reason else events, proposed or {})
        return Result(message, facts, meta=forms)
    return Result(message, facts | {"userTasks": fit(_tasks(entry, engine), SCHEMAS + 10_000)})


def _why_closed(entry: Entry, engine: AuthorizedEngine) -> str | None:
    return engine.caller.why_closed(entry) if engine.caller.starts(entry) else "other_lane"


def tell_why_closed(reason: str) -> str:
    if reason == "other_lane":
        return say("Starten kann ihn nur eine andere Lane.", "Only another lane can start it.")
    if reason == "read_only":
        return say("Sie dürfen nur lesen, nicht starten.", "You may only read, not start.")
    cause = {
        "no_plain_start": say(
            "Er hat kein einfaches Startereignis und startet nur durch Nachricht, Signal oder Zeit",
            "it has no plain start event, and starts only on a message, signal or timer",
        ),
        "cannot_start_in_portal": say(
            "Er ist mit cannot_start_in_portal markiert", "it is marked cannot_start_in_portal"
        ),
    }[reason]
    return say(
        f"Der Prozess lässt sich hier nicht starten: {cause}. Der Betrieb kann ihn in der Policy freigeben.",
        f"The process cannot be started here: {cause}. The operator can open it in the policy file.",
    )


def _summary(entry: Entry, engine: AuthorizedEngine) -> Json:
    ids = [start.id for start in engine.caller.starts(entry)]
    sample = next((e.sample for e in entry.process.start_events if [e.id] == ids), None)
    optional = {
        "name": cut(entry.row.name, 100),
        "summary": entry.row.summary,
        "examplePayload": cut(tidy(sample), 400),
        "startEventIds": ids[:10] if len(ids) > 1 else None,
    }
    return {
        "processModelId": entry.row.id,
        **present(optional),
        "startable": not _why_closed(entry, engine),
    }


def _tasks(entry: Entry, engine: AuthorizedEngine) -> list[Json]:
    """Forms only of the caller's own lanes, and only while there is room: a live task brings its own."""
    tools = {tool.node_id: engine.catalog.finish_name(tool) for tool in entry.finish_tools}
    tasks, room = [], SCHEMAS
    for task in entry.process.tasks:
        shown = {"name": task.name or task.id, **present({"lane": task.lane})}
        if engine.caller.holds_or_oversees(task.lane):
            shown |= present({"documentation": cut(task.documentation, 500)})
        if engine.caller.holds(task.lane):
            schema = drawn_form(entry.process, task).schema()
            room -= len(as_json(schema))
            shown |= {"tool": tools.get(task.id, names.FINISH)} | ({"schema": schema} if room >= 0 else {})
        tasks.append(shown)
    return tasks
