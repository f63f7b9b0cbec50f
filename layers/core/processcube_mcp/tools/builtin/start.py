"""Starting a process, through `start-process` or the process's own tool."""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from processcube_mcp.access.authorized_engine import AuthorizedEngine
from processcube_mcp.access.rules import without_approver
from processcube_mcp.catalog import names
from processcube_mcp.catalog.definitions import CORRELATION_ID, PAYLOAD, START_EVENT_ID
from processcube_mcp.catalog.entry import Entry, Start, needs_confirmation
from processcube_mcp.engine.errors import EngineRefusal, NotDone
from processcube_mcp.errors import ToolError
from processcube_mcp.forms import Answer, FieldError, FormError
from processcube_mcp.forms.masking import masked_alone
from processcube_mcp.forms.payload import Payload, payload_schema
from processcube_mcp.json_values import Json, present
from processcube_mcp.language import quote, say
from processcube_mcp.limits import CLOCK_SLACK_SECONDS
from processcube_mcp.records.attempts import SETTLED_SECONDS, Attempt, Evidence, fingerprint
from processcube_mcp.telemetry import log_failure
from processcube_mcp.tools.base import (
    Action,
    Arguments,
    Inconclusive,
    Session,
    Tool,
    UnknownTool,
    Write,
    builtin,
)
from processcube_mcp.tools.builtin.arguments import ProcessId, RequestId
from processcube_mcp.tools.builtin.processes import tell_why_closed
from processcube_mcp.tools.confirmation import with_values
from processcube_mcp.tools.idempotency import Idempotency
from processcube_mcp.tools.presentation.facts import MAX_LISTED_CHARACTERS
from processcube_mcp.tools.presentation.shortening import fit_each, refuse_shown
from processcube_mcp.tools.presentation.what_next import next_unknown, what_next
from processcube_mcp.tools.result import Result

MAX_CORRELATION_ID_LENGTH = 200


@dataclass(kw_only=True)
class StartProcess(Write):
    session: Session
    # None where the precondition fails.
    target: tuple[Entry, Start] | None
    # What hooks have added to the payload, which its form need not have.
    added_keys: frozenset[str]

    async def prepare(self, attempt: Attempt) -> None:
        await self.session.engine.cases.records.lists.announce_start(attempt)

    async def undo_prepare(self, attempt: Attempt) -> None:
        await self.session.engine.cases.records.lists.withdraw_start(attempt)

    async def send(self) -> dict[str, str]:
        assert self.target
        payload, correlation_id = self.arguments["payload"], self.ids["correlationId"]
        try:
            instance_id = await self.session.engine.processes.start(*self.target, correlation_id, payload)
        except EngineRefusal as refusal:
            raise NotDone(
                f"{refusal.message} {_likely_cause(refusal.status)}".strip(), **refusal.details
            ) from None
        return {"processInstanceId": instance_id}

    async def verify(self, attempt: Attempt) -> dict[str, str] | None:
        made = await self.session.engine.cases.made_by(attempt)
        if len(made) > 1:
            raise Inconclusive
        return {"processInstanceId": made[0]} if made else None

    def report(self, done: Attempt) -> Result:
        # A hook may have turned the first call to another process.
        name = _title(self.session.engine, done.ids["processModelId"])
        message = say(f"Der Prozess '{name}' wurde gestartet.", f"The process '{name}' was started.")
        facts = {"processInstanceId": done.ids["processInstanceId"], "state": "running"}
        return Result(message, facts | next_unknown())

    async def follow_up(self, done: Attempt) -> Result:
        # A repeat runs no hooks, so only the attempt tells which lock it took.
        instance_id, lock_key = done.ids["processInstanceId"], _lock_key(done.ids, done.evidence)
        failure, ahead = await asyncio.gather(
            self.session.engine.cases.records.confirm_start(instance_id, done, lock_key),
            what_next(self.session, instance_id, since=done.at),
            return_exceptions=True,
        )
        if failure:
            # The announcement still says whose case it is, until its starter's list confirms it.
            log_failure("a start could not be confirmed", failure)
        if isinstance(ahead, BaseException):
            raise ahead
        warning = await self._warning()
        # `followed_by` would use up the marks for the facts that the report has to drop.
        return Result(f"{ahead.message} {warning.message}".strip(), ahead.data | warning.data)

    async def _warning(self) -> Result:
        engine = self.session.engine
        if not self.target or engine.caller.lanes is None:
            return Result()
        people = await engine.people.directory()
        entry, start = self.target
        if not (tasks := without_approver(entry, start.lane, engine.caller, people, engine.catalog)):
            return Result()
        named = ", ".join(
            f"'{task.name or task.id}'" + (f" ({task.lane})" if task.lane else "") for task in tasks[:3]
        )
        message = say(
            f"Außer Ihnen ist hier noch niemand bekannt, der {named} erledigen dürfte. "
            "Der Fall wartet darauf.",
            f"No known user other than you could approve {named} yet. The case will wait for one.",
        )
        return Result(message, {"noApproverFor": [task.name or task.id for task in tasks[:3]]})

    def question(self) -> str:
        assert self.target
        engine, (entry, start) = self.session.engine, self.target
        title = _title(engine, entry.row.id)
        event = {"startEventId": start.id} if len(entry.starts) > 1 else {}
        label = present({"correlationId": self.arguments.get("correlationId")})
        lead = with_values(
            [say(f"Prozess '{title}' starten?", f"Start the process '{title}'?")], event | label
        )
        return with_values(
            lead.split("\n"),
            masked_alone(self.arguments["payload"], engine.catalog.password_ids(entry.row.id)),
        )

    async def changed(self, arguments: Arguments, tool: Tool, session: Session) -> Action:
        before, now = self.arguments["payload"], arguments.get("payload")
        added = self.added_keys.union(now if isinstance(now, dict) else ()) - (
            before.keys() - self.added_keys
        )
        action = _plan(tool.check(arguments), session, added)
        listed = self.notes.get("defaults", {})
        kept = {
            key: value
            for key, value in listed.items()
            if before.get(key) == action.arguments["payload"].get(key)
        }
        return replace(action, notes=present({"defaults": kept | action.notes.get("defaults", {})}))


@builtin(names.START, "Start a process")
async def start_process(
    session: Session,
    process_model_id: ProcessId,
    payload: Annotated[Json | None, PAYLOAD] = None,
    correlation_id: Annotated[str | None, Field(max_length=MAX_CORRELATION_ID_LENGTH), CORRELATION_ID] = None,
    start_event_id: Annotated[str | None, START_EVENT_ID] = None,
    request_id: RequestId = None,
) -> Write:
    """Start any process by its id; search-processes finds the id and any example payload. The result says
    what the process waits for next, and with whom. An equal call within 10 minutes starts nothing new.
    """
    options = {"correlationId": correlation_id, "startEventId": start_event_id, "requestId": request_id}
    return _plan({"processModelId": process_model_id, "payload": payload or {}, **present(options)}, session)


def generated_start(name: str) -> Tool:
    """A repeat is answered also once the caller may no longer start the process, or it has gone."""

    async def plan(arguments: Arguments, session: Session) -> Action:
        entry = session.engine.catalog.by_tool_name(name)
        starts = session.engine.caller.starts(entry) if entry else []
        process_id = entry.row.id if entry else name
        try:
            if arguments.get("processModelId") not in (None, process_id):
                message = say(
                    "Unbekannt: Das Werkzeug bestimmt den Prozess.", "Unknown: the tool names the process."
                )
                raise FormError([FieldError("processModelId", message)])
            action = await start_process.plan(arguments | {"processModelId": process_id}, session)
        except FormError as error:
            if not (entry and starts):
                raise UnknownTool from None
            error.details["schema"] = entry.start_definition(starts)["inputSchema"]
            raise
        assert isinstance(action, Write)
        return action if starts else replace(action, precondition_error=UnknownTool())

    return Tool(name, plan, generic=start_process)


def _plan(given: Arguments, session: Session, added_keys: frozenset[str] = frozenset()) -> StartProcess:
    engine, arguments = session.engine, {"payload": {}, **given}
    target, refusal, unresolved, answer = None, None, None, Answer(arguments["payload"], {}, set())
    try:
        entry, start = _permitted(given, engine)
        arguments |= {"processModelId": entry.row.id, "startEventId": start.id}
        answer, unresolved = _checked(entry, start, arguments["payload"], added_keys)
        target = entry, start
    except ToolError as error:
        # It may have been allowed when an earlier, equal call was made.
        refusal = error
    process_id, label = arguments["processModelId"], arguments.get("correlationId")
    evidence = Evidence(sent=fingerprint(answer.values), shared_correlation=True) if label else Evidence()
    ids = {"processModelId": process_id, "correlationId": label or str(uuid.uuid4())}
    idempotency = replace(
        _idempotency(arguments, "startEventId" in given, evidence, session),
        lock_key=_lock_key(ids, evidence),
        lock_seconds=SETTLED_SECONDS + CLOCK_SLACK_SECONDS,
        follow_up_unlocks=True,
    )
    return StartProcess(
        arguments=arguments | {"payload": answer.values},
        names=names.of_start(process_id),
        idempotency=idempotency,
        ids=ids,
        precondition_error=refusal,
        unresolved_error=unresolved,
        notes=present({"defaults": fit_each(answer.defaults, MAX_LISTED_CHARACTERS)}),
        ask="always" if target and needs_confirmation(target[0].process) else None,
        session=session,
        target=target,
        added_keys=added_keys,
    )


def _lock_key(ids: dict[str, str], evidence: Evidence) -> str | None:
    """Only the time tells apart the instances of equal starts that are not confirmed."""
    if not evidence.shared_correlation:
        return None
    return f"starting-now#{fingerprint(ids['processModelId'], ids['correlationId'], evidence.sent)}"


def _permitted(arguments: Arguments, engine: AuthorizedEngine) -> tuple[Entry, Start]:
    entry = engine.processes.get(arguments["processModelId"])
    if reason := engine.caller.why_closed(entry):
        raise ToolError(tell_why_closed(reason))
    refuse_shown(arguments)
    return entry, _chosen(engine.caller.starts(entry), arguments.get("startEventId"))


def _checked(
    entry: Entry, start: Start, payload: Arguments, added_keys: frozenset[str]
) -> tuple[Answer, FormError | None]:
    """Keys that the form lacks are refused only after the hooks, which may read them and take them out."""
    [event] = (event for event in entry.process.start_events if event.id == start.id)
    form = Payload(entry.process, event)
    try:
        return form.check(payload, added_keys), None
    except FormError as error:
        error.details["schema"] = payload_schema([form])
        with suppress(FormError):
            return form.check(payload, payload.keys()), error
        raise


def _idempotency(
    arguments: Arguments, names_event: bool, evidence: Evidence, session: Session
) -> Idempotency:
    """A start is known by its payload as sent, since a redeploy may change what the form makes of it."""
    engine, caller = session.engine, session.engine.caller

    async def has_acted_on_it(earlier: Attempt) -> bool:
        known = [earlier.ids["processInstanceId"]] if earlier.stage == "done" else []
        ids = await engine.cases.made_by(earlier) if earlier.stage in ("sent", "lost") else known
        return len(ids) == 1 and any(
            act.caller == caller.id for act in (await engine.cases.records.get(ids[0])).acts
        )

    # Id and tool name both lead to the tool name, also once the process has gone.
    entry = engine.catalog.find(arguments["processModelId"])
    process = entry.row.tool if entry else arguments["processModelId"]
    named = arguments | {
        "processModelId": process if names.is_reserved(process) else names.start_name(process)
    }
    unnamed = {key: value for key, value in named.items() if key != "startEventId"}
    # A program that is run again acts on the case again too, so there that shows nothing.
    options = {"evidence": evidence, "superseded": has_acted_on_it if session.over_mcp else None}
    main, other = (Idempotency.of_call("start", caller, each, **options) for each in (named, unnamed))
    events = [start.id for start in entry.starts if caller.holds(start.lane)] if entry else []
    if arguments.get("startEventId") in events[:1]:
        # The first start event counts as unnamed, since a redeploy may give it another id.
        main, other = replace(other, fingerprints=other.fingerprints + main.fingerprints), main
    # A redeploy may also have changed which one is the first.
    return (
        replace(main, aliases=(other.key,)) if names_event and other.key and other.key != main.key else main
    )


def _chosen(starts: list[Start], wanted: str | None) -> Start:
    chosen = [start for start in starts if wanted in (None, start.id)]
    if len(chosen) == 1:
        return chosen[0]
    allowed = ", ".join(start.id for start in starts)
    if wanted is None:
        fault = say("Der Prozess hat mehrere Startereignisse.", "The process has several start events.")
    else:
        fault = say(
            f"Es gibt kein Startereignis {quote(wanted)}.", f"There is no start event {quote(wanted)}."
        )
    raise ToolError(
        fault + say(f" Als startEventId erlaubt: {allowed}.", f" Allowed as startEventId: {allowed}.")
    )


def _title(engine: AuthorizedEngine, process_id: str) -> str:
    entry = engine.catalog.entries.get(process_id)
    return (entry.row.name if entry and engine.caller.starts(entry) else "") or process_id


def _likely_cause(status: int) -> str:
    if status == 409:
        return say(
            "Der Prozess läuft wohl schon und darf nur einmal zugleich laufen.",
            "The process is probably running already, and may run only once at a time.",
        )
    changed = say(
        "Der Prozess wurde wohl gerade deaktiviert, geändert oder entfernt.",
        "The process has probably just been disabled, changed or removed.",
    )
    return changed if status in (400, 404) else ""
