"""The one way to a tool. MCP, the OpenAI routes, batches and a deployer's own code all come through here.

A call is planned, claimed, passed through the hooks, confirmed, sent, followed up and audited, in that order.
"""

import asyncio
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from aws_lambda_powertools.metrics import MetricUnit

from processcube_mcp.access.authorized_engine import Backends
from processcube_mcp.access.caller import Caller
from processcube_mcp.catalog.current import CurrentCatalog
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.deadline import REQUEST_DEADLINE
from processcube_mcp.engine.errors import OutcomeUnknown
from processcube_mcp.errors import ToolError, Unavailable
from processcube_mcp.forms import FormError
from processcube_mcp.json_values import as_plain
from processcube_mcp.language import say
from processcube_mcp.records.attempts import Attempt, fingerprint
from processcube_mcp.telemetry import log, log_failure, measure
from processcube_mcp.text import cut
from processcube_mcp.tools import failures
from processcube_mcp.tools.base import (
    Action,
    Answered,
    Arguments,
    Batch,
    Read,
    Session,
    Tool,
    UnknownTool,
    Write,
)
from processcube_mcp.tools.confirmation import needs_confirmation, require_confirmation
from processcube_mcp.tools.custom.context import Context, StepFailed
from processcube_mcp.tools.custom.function import CustomCall, CustomRead
from processcube_mcp.tools.hooks import Call, Hook, is_unchanged
from processcube_mcp.tools.idempotency import Claim
from processcube_mcp.tools.prepared import call_id_of
from processcube_mcp.tools.presentation.facts import show_time
from processcube_mcp.tools.presentation.for_views import NOT_DONE_KEY
from processcube_mcp.tools.registry import Registry
from processcube_mcp.tools.result import Outcome, Result

AUDITED_IDS = ("processModelId", "processInstanceId", "taskId")
# So long at most, an item of a batch waits for the engine to answer the others.
SIBLING_SECONDS = 0.1


@dataclass(frozen=True)
class Executor:
    registry: Registry
    hooks: Sequence[Hook]
    catalog: CurrentCatalog
    backends: Backends
    portal_url: str

    async def call(self, name: str, arguments: Arguments, caller: Caller, **options: Any) -> Result:
        """The options are members of Session. Raises UnknownTool and Question; other failures are results."""
        try:
            catalog = await self.catalog.get()
        except Unavailable as error:
            catalog, options["refusal"] = Catalog([]), options.get("refusal") or error
        if cause := self.backends.people.why_blocks_are_unknown:
            # The caller may be blocked.
            options["refusal"] = options.get("refusal") or Unavailable(cause)
        session = Session(
            self.backends.for_caller(caller, catalog), REQUEST_DEADLINE.get(), self.execute, **options
        )
        outcome = "asked"
        try:
            outcome, result = await self.execute(name, arguments, session)
        except UnknownTool:
            outcome = Outcome.REFUSED
            raise
        finally:
            waited = round(session.engine.seconds_waited * 1000, 1)
            measure("EngineWait", waited, MetricUnit.Milliseconds, str(outcome), tool=cut(name, 200))
        return result

    async def execute(self, name: str, arguments: Arguments, session: Session) -> Answered:
        return await Execution(self, name, arguments, replace(session, writes=[], repeats=[]), session).run()


@dataclass
class Execution:
    """One call. Only this class decides its outcome."""

    executor: Executor
    name: str
    arguments: Arguments
    session: Session
    # The session of the call around this one, which learns what was changed and what was a repeat.
    outer: Session

    outcome: Outcome = Outcome.REFUSED
    tool: Tool | None = None
    # As the hooks have left it so far.
    action: Action | None = None
    claim: Claim | None = None
    # Set as soon as the write is known to have happened. No later failure takes it back.
    receipt: Result | None = None
    ids: dict[str, str] = field(default_factory=dict)
    unknown_cause: str = ""

    async def run(self) -> Answered:
        """Raises only UnknownTool and Question, both before anything has changed."""
        try:
            async with self.session.deadline.timeout():
                result = await self._perform()
        except UnknownTool:
            self._audit()
            raise UnknownTool(self.executor.registry.tell_unknown(self.name, self.session.engine)) from None
        except Exception as error:
            result = self._result_after_error(error)
        finally:
            if self.claim:
                broke_off = self.outcome is Outcome.INCOMPLETE and isinstance(self.action, CustomCall)
                await self.claim.release(succeeded=bool(self.receipt), changed_something=broke_off)
        if self.outcome is Outcome.REFUSED and not result.is_error:
            self.outcome = Outcome.ANSWERED_BY_HOOK
        if isinstance(self.action, Write) and not result.is_error:
            result.data |= self.action.notes
            if not self.receipt:
                result.meta[NOT_DONE_KEY] = True
            if self.session.repeats:
                # A deployer's code may report success without looking at `duplicate`.
                result.data.setdefault("warning", failures.repeated_steps(self.session.repeats))
        self._audit()
        return Answered(self.outcome, result)

    async def _perform(self) -> Result:
        session, caller = self.session, self.session.engine.caller
        self.tool = self.executor.registry.find(self.name, session.engine)
        if session.refusal:
            raise session.refusal
        if not self.tool:
            raise UnknownTool
        if session.read_only and not self.tool.read_only:
            raise failures.read_only(self.name)
        action = self.action = await self.tool.plan(self.arguments, session)
        hooks = [hook for hook in self.executor.hooks if hook not in session.calling_hooks]
        if isinstance(action, Write):
            # Before the hooks, so that a repeat runs none of them again, whatever they would change.
            call_id = await call_id_of(action, session)
            call = None if call_id is None else fingerprint(caller.id, call_id, self.name, self.arguments)
            self.claim = Claim(action, session, call)
            is_held_up = any(hook.wraps(action) for hook in hooks) or needs_confirmation(action, session)
            if earlier := await self.claim.acquire(send_next=not is_held_up):
                return await self._report(action, earlier, Outcome.DUPLICATE)
        return await self._run_hooks(hooks, action)

    async def _run_hooks(self, hooks: list[Hook], action: Action) -> Result:
        if not (hook := next((hook for hook in hooks if hook.wraps(action)), None)):
            return await self._act(action)
        # All the others, since a start that is turned to another process meets the hooks there.
        others = [other for other in hooks if other is not hook]

        async def proceed(call: Call) -> Result:
            if self.receipt:
                return self.receipt
            same = is_unchanged(action.arguments, call.arguments)
            self.action = action if same else await self._plan_again(action, call.arguments)
            return await self._run_hooks(others, self.action)

        # Only this hook is spared its own calls: a guard further out still sees them.
        own = replace(self.session, calling_hooks=(*self.session.calling_hooks, hook))
        call = Call(action.names[0], deepcopy(action.arguments), action.task, Context.of(own))
        return await hook.run(call, proceed)

    async def _plan_again(self, action: Action, arguments: Arguments) -> Action:
        assert self.tool
        # A hook may put a date or a Decimal into what goes to the engine.
        arguments = arguments if isinstance(action, CustomCall | CustomRead) else as_plain(arguments)
        # What the person entered is in the arguments by now, and must not undo what a hook changes.
        dialogue = replace(self.session.dialogue, values={}, may_ask_for_values=False)
        try:
            tool, session = self.tool.generic or self.tool, replace(self.session, dialogue=dialogue)
            changed = await action.changed(arguments, tool, session)
            if isinstance(action, Write) and isinstance(changed, Write):
                if not action.idempotency.made_of and changed.idempotency.key != action.idempotency.key:
                    # The record is the task's or the step's, so a repeat would act on yet another.
                    raise failures.hook_changed_target()
                if changed.precondition_error:
                    raise changed.precondition_error
        except FormError as error:
            log_failure("a hook made arguments invalid", error, tool=self.name)
            raise failures.hook_error(" ".join(map(str, error.faults[:20]))) from None
        return changed

    async def _act(self, action: Action) -> Result:
        if isinstance(action, Read | Batch):
            result = await action.run()
            self.outcome = Outcome.DONE
            self.receipt = result if isinstance(action, Batch) else None
            return result
        assert isinstance(action, Write)
        if self.outcome is Outcome.UNKNOWN:
            raise self._unknown()
        if action.unresolved_error:
            raise action.unresolved_error
        require_confirmation(action, self.session, self.executor.portal_url)
        if self.session.deadline.is_near:
            raise TimeoutError
        return await self._report(action, await self._send(action), Outcome.DONE)

    async def _send(self, write: Write) -> Attempt:
        assert self.claim
        await self.claim.before_sending(write)
        self.outcome = Outcome.UNKNOWN
        try:
            with self.session.sending:
                return self.claim.completed(await write.send() or {})
        except OutcomeUnknown as lost:
            self.unknown_cause = lost.cause
            await self.claim.mark_lost()
            if done := await self.claim.verify():
                return done
            raise self._unknown() from None
        except Exception as error:
            # Only a ToolError of the write's own promises that nothing has changed.
            if isinstance(error, ToolError) and not isinstance(error, StepFailed):
                self.outcome, self.claim.pending = Outcome.REFUSED, None
            elif isinstance(write, CustomCall):
                self.outcome, self.claim.pending = Outcome.INCOMPLETE, None
            raise

    async def _report(self, write: Write, done: Attempt, outcome: Outcome) -> Result:
        assert self.claim
        self.outcome, self.ids = outcome, done.ids
        self.receipt = report = write.report(done)
        if not isinstance(write, CustomCall) or outcome is Outcome.DUPLICATE:
            report = report.followed_by(Result(data={"duplicate": outcome is Outcome.DUPLICATE}))
        if outcome is Outcome.DUPLICATE:
            report = failures.nothing_new(show_time(datetime.fromtimestamp(done.at, UTC))).followed_by(report)
        ending = Result(write.idempotency.how_to_do_again if outcome is Outcome.DUPLICATE else "")
        self.receipt = report.followed_by(ending)
        await self.session.sending.wait(SIBLING_SECONDS)
        after = await asyncio.gather(
            self.claim.store_completion(), write.follow_up(done), return_exceptions=True
        )
        for each in after:
            if isinstance(each, Result):
                self.receipt = report.followed_by(each).followed_by(ending)
            elif each:
                log_failure("a step after the write failed", each)
        return self.receipt

    def _result_after_error(self, error: Exception) -> Result:
        """What is true of the write, whatever failed around it."""
        # A deployer's code may raise a TimeoutError of its own, long before the deadline.
        timed_out = isinstance(error, TimeoutError) and self.session.deadline.is_near
        if not isinstance(error, ToolError):
            log_failure("a tool failed", error, tool=self.name)
        elif isinstance(error, Unavailable):
            log_failure("a service failed", error, tool=self.name, cause=error.message)
        failure = error if isinstance(error, ToolError) else failures.unexpected(timed_out=timed_out)
        if self.receipt:
            return self.receipt.followed_by(Result(data={} if timed_out else {"warning": failure.message}))
        if self.claim and self.claim.pending:
            self.unknown_cause = error.cause if isinstance(error, OutcomeUnknown) else self.unknown_cause
            self.outcome, failure = Outcome.UNKNOWN, self._unknown()
        elif self.session.writes or self.outcome is Outcome.INCOMPLETE:
            self.outcome, failure = Outcome.INCOMPLETE, failures.incomplete(failure, self.session.writes)
        else:
            self.outcome = Outcome.REFUSED
        return Result.failure(failure)

    def _unknown(self) -> ToolError:
        assert self.claim and self.claim.pending and isinstance(self.action, Write)
        self.ids = self.claim.pending.ids
        if isinstance(self.action, CustomCall):
            return failures.unknown_for_custom_tool(self.session.writes)
        cause = self.unknown_cause or say("die Zeit lief ab", "time ran out")
        return failures.unknown(cause, self.ids)

    def _audit(self) -> None:
        """One line for each change that was asked for. A batch that ran has left those of its items."""
        tool, caller = self.tool, self.session.engine.caller
        if tool and (tool.read_only or (isinstance(self.action, Batch) and self.receipt)):
            return
        known = (self.action.ids | self.ids) if isinstance(self.action, Write) else {}
        asked = tool.items(self.arguments) if tool and tool.items else [(self.name, self.arguments | known)]
        for name, facts in asked:
            ids = {key: cut(value, 200) for key in AUDITED_IDS if isinstance(value := facts.get(key), str)}
            log(
                "audit",
                user=caller.id,
                user_name=caller.name,
                tool=cut(name, 200),
                **ids,
                outcome=self.outcome.value,
            )
            step = {"tool": name, **ids, "outcome": self.outcome.value}
            if self.outcome in (Outcome.DONE, Outcome.UNKNOWN, Outcome.INCOMPLETE):
                self.outer.writes.append(step)
            elif self.outcome is Outcome.DUPLICATE:
                self.outer.repeats.append(step)
