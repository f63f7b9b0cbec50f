"""Stopping a case, as an operator or as its starter, and retrying it."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from processcube_mcp.access.acts import Intent
from processcube_mcp.access.progress import Progress
from processcube_mcp.access.stops import STOPPED
from processcube_mcp.engine.errors import NotDone
from processcube_mcp.errors import ToolError
from processcube_mcp.forms.masking import masked_alone
from processcube_mcp.forms.payload import any_object
from processcube_mcp.json_values import Json, present
from processcube_mcp.language import quote, say
from processcube_mcp.limits import BATCH_LENGTH, REASON_CHARACTERS
from processcube_mcp.records.attempts import SETTLED_SECONDS, Attempt, Evidence, fingerprint
from processcube_mcp.tools.base import (
    Arguments,
    Batch,
    CaseWrite,
    Session,
    Write,
    builtin,
)
from processcube_mcp.tools.batching import by_ids, for_each
from processcube_mcp.tools.builtin.arguments import InstanceId, RequestId
from processcube_mcp.tools.confirmation import with_values
from processcube_mcp.tools.idempotency import LONG_WINDOW_SECONDS, Idempotency
from processcube_mcp.tools.presentation.facts import show_progress, tell_progress
from processcube_mcp.tools.presentation.shortening import refuse_shown
from processcube_mcp.tools.presentation.what_next import next_unknown, what_next
from processcube_mcp.tools.result import Outcome, Result

TERMINATE = "terminate-process-instance"
RETRY = "retry-process-instance"
RETRY_MANY = "retry-process-instances"


@dataclass(kw_only=True)
class Terminate(CaseWrite):
    progress: Progress

    async def send(self) -> None:
        await self.session.engine.instances.terminate(self.progress)

    async def verify(self, attempt: Attempt) -> dict[str, str] | None:
        now = await self.session.engine.instances.progress(self.progress.instance.id)
        return {} if now.instance.state == "terminated" else None

    def report(self, done: Attempt) -> Result:
        facts = {"processInstanceId": done.ids["processInstanceId"], "state": self.progress.instance.state}
        facts |= {"state": "terminated"} if done.evidence.run == self.confirmation_scope else {}
        return Result(
            say("Die Prozessinstanz wurde abgebrochen.", "The process instance was terminated."), facts
        )

    def question(self) -> str:
        instance, state = self.progress.instance, tell_progress(self.progress)
        return say(
            f"Instanz {instance.id} des Prozesses '{instance.process_id}' abbrechen? {state}",
            f"Terminate instance {instance.id} of '{instance.process_id}'? {state}",
        )


@builtin(TERMINATE, "Withdraw or terminate a case")
async def terminate_process_instance(
    session: Session,
    process_instance_id: InstanceId,
    reason: Annotated[str, Field(max_length=REASON_CHARACTERS)] = "",
) -> Write:
    """Withdraw the user's own case or, for operators, stop any. Only when asked for exactly that."""
    progress = await session.engine.instances.progress(process_instance_id)
    instance, run = progress.instance, str(progress.instance.restarted_at or "")

    async def runs_again(earlier: Attempt) -> bool:
        return instance.state == "running" and (earlier.evidence.run < run or earlier.age > SETTLED_SECONDS)

    only = say(
        "Nur eine laufende Instanz lässt sich abbrechen.", "Only a running instance can be terminated."
    )
    refusal = (
        None
        if instance.state == "running"
        else ToolError(f"{tell_progress(progress)} {only}", state=instance.state)
    )
    is_operator = session.engine.caller.operator
    if not is_operator:
        await session.engine.instances.check_withdrawal(progress)
    idempotency = Idempotency(
        f"{TERMINATE}#{instance.id}",
        [TERMINATE],
        evidence=Evidence(run=run),
        superseded=runs_again,
        how_to_do_again=only,
    )
    return Terminate(
        arguments={"processInstanceId": instance.id} | present({"reason": reason}),
        idempotency=replace(idempotency, conflict=lambda earlier: refusal or idempotency.conflict(earlier)),
        ids={"processModelId": instance.process_id, "processInstanceId": instance.id},
        precondition_error=refusal,
        ask="when possible",
        confirmation_scope=run,
        session=session,
        intent=Intent(progress.case, "terminate" if is_operator else "withdraw", reason=reason),
        progress=progress,
    )


@dataclass(kw_only=True)
class Retry(CaseWrite):
    progress: Progress

    async def send(self) -> None:
        instances = self.session.engine.instances
        # Another call may have held the lock, and the instance may have failed again since.
        if _has_moved(await instances.progress(self.progress.instance.id), self.confirmation_scope):
            raise NotDone(
                say(
                    "Dieser Fall wurde gerade schon wieder angestoßen, und nicht noch einmal.",
                    "This case has just been retried, and was not retried again.",
                )
            )
        data, latest = self.arguments.get("data"), self.arguments.get("useLatestVersion", False)
        await instances.retry(self.progress, data, latest)

    def question(self) -> str:
        instance, state = self.progress.instance, tell_progress(self.progress)
        lead = say(
            f"Instanz {instance.id} des Prozesses '{instance.process_id}' wieder anstoßen? {state}",
            f"Retry instance {instance.id} of '{instance.process_id}'? {state}",
        )
        options = {key: self.arguments[key] for key in ("data", "useLatestVersion") if key in self.arguments}
        return with_values([lead], masked_alone(options, self.progress.case.password_ids))

    async def verify(self, attempt: Attempt) -> dict[str, str] | None:
        now = await self.session.engine.instances.progress(attempt.ids["processInstanceId"])
        return {} if _has_moved(now, attempt.evidence.run) else None

    def report(self, done: Attempt) -> Result:
        message = say("Die Prozessinstanz wurde wieder angestoßen.", "The process instance was retried.")
        return Result(message, {"processInstanceId": done.ids["processInstanceId"]} | next_unknown())

    async def follow_up(self, done: Attempt) -> Result:
        def is_stale(seen: Progress) -> bool:
            return not _has_moved(seen, done.evidence.run)

        return await what_next(self.session, done.ids["processInstanceId"], since=done.at, is_stale=is_stale)


@builtin(RETRY, "Retry an instance", for_operators=True)
async def retry_process_instance(
    session: Session,
    process_instance_id: InstanceId,
    step_id: Annotated[str | None, "From failedStep."] = None,
    data: Annotated[Json | None, "Merged into the step's data."] = None,
    use_latest_version: bool = False,
    request_id: RequestId = None,
) -> Write:
    """Let a failed or terminated case go on from where it stopped."""
    refuse_shown(data)
    progress = await session.engine.instances.progress(process_instance_id)
    instance, run = progress.instance, _last_stop(progress)
    arguments = {"processInstanceId": instance.id} | present({"stepId": step_id, "requestId": request_id})
    arguments |= present({"data": any_object(data), "useLatestVersion": use_latest_version})
    return Retry(
        arguments=arguments,
        idempotency=_retry_idempotency(arguments, progress, session),
        ids={"processModelId": instance.process_id, "processInstanceId": instance.id},
        precondition_error=await _left_to_another_item(process_instance_id, progress, session)
        or _why_no_retry(progress, step_id, data),
        confirmation_scope=run,
        session=session,
        intent=Intent(progress.case, "retry"),
        progress=progress,
    )


@builtin(
    RETRY_MANY,
    "Retry several cases",
    for_operators=True,
    items=by_ids(RETRY_MANY, retry_process_instance, "processInstanceId"),
)
async def retry_process_instances(
    session: Session,
    process_instance_ids: Annotated[list[str], Field(min_length=1, max_length=BATCH_LENGTH)],
    request_id: RequestId = None,
) -> Batch:
    """Retry several failed cases."""

    def tell_done(done: int, total: int) -> str:
        return say(
            f"{done} von {total} Fällen wurden wieder angestoßen.", f"{done} of {total} cases were retried."
        )

    async def run() -> Result:
        # A requestId stands for one retry, so each item gets its own.
        items = [
            {"processInstanceId": id} | present({"requestId": request_id and fingerprint(request_id, id)})
            for id in process_instance_ids
        ]
        result = await for_each(
            RETRY_MANY, retry_process_instance, items, "processInstanceId", session, tell_done
        )
        again = say(
            "Um einen Fall absichtlich noch einmal anzustoßen, eine neue requestId senden.",
            "To retry a case again on purpose, send a new requestId.",
        )
        has_repeats = any(row["outcome"] == Outcome.DUPLICATE for row in result.data["results"])
        return result.followed_by(Result(again * has_repeats))

    return Batch(run=run)


def _retry_idempotency(arguments: Arguments, progress: Progress, session: Session) -> Idempotency:
    instance_id, failed = progress.instance.id, progress.failed
    again = say("eine neue requestId senden.", "send a new requestId.")
    if failed and failed.step.id != arguments.get("stepId"):
        again = say(f"stepId '{failed.step.id}' oder ", f"give stepId '{failed.step.id}' or ") + again
    options: dict[str, Any] = {
        "evidence": Evidence(run=_last_stop(progress)),
        # A retry restarts the instances above and below it too.
        "lock_key": f"retrying#{progress.case.id}",
        "how_to_do_again": say("Um es absichtlich noch einmal zu tun, ", "To do it again on purpose, ")
        + again,
    }
    if (step_id := arguments.get("stepId")) and "requestId" not in arguments:
        key = f"retry#{fingerprint(instance_id, step_id)}"
        return Idempotency(key, [fingerprint(arguments)], LONG_WINDOW_SECONDS, **options)

    async def has_terminated_it_since(earlier: Attempt) -> bool:
        acts = progress.case.record.acts
        return any((a.caller, a.kind) == (earlier.caller, "terminate") and a.at > earlier.at for a in acts)

    superseded = has_terminated_it_since if session.over_mcp else None
    rules = Idempotency.of_call("retry", session.engine.caller, arguments, superseded=superseded, **options)
    if len(arguments) > 1:
        return rules
    # Format 1 kept one record for all callers, under the instance's id.
    return replace(rules, fingerprints=[*rules.fingerprints, RETRY], aliases=(f"{RETRY}#{instance_id}",))


async def _left_to_another_item(instance_id: str, progress: Progress, session: Session) -> ToolError | None:
    """Of a case's instances in a batch always the same one acts, or a resent batch would retry it again."""
    if not (session.batch and session.batch.tool_name == RETRY_MANY):
        return None
    case, caller = progress.case, session.engine.caller
    named = (case.instances.get(item["processInstanceId"]) for item in session.batch.items)
    known = [each for each in named if each and caller.may_know(each.process_id)]
    ids = [each.id for each in known if not await session.engine.instances.is_left_behind(each, case)]
    chosen = min(ids, key=lambda id: (len(list(case.above(id))), id), default=instance_id)
    if chosen == instance_id or progress.is_left_behind:
        return None
    return ToolError(
        say(
            f"Sie gehört zum selben Fall wie {quote(chosen)}, und wird nicht eigens wieder angestoßen.",
            f"It belongs to the same case as {quote(chosen)}, and is not retried on its own.",
        )
    )


def _why_no_retry(progress: Progress, step_id: str | None, data: Json | None) -> ToolError | None:
    if progress.instance.state not in STOPPED:
        cause = say(
            "Nur eine fehlgeschlagene oder abgebrochene Instanz lässt sich wieder anstoßen.",
            "Only a failed or terminated instance can be retried.",
        )
    elif progress.is_left_behind:
        cause = say(
            "Der Prozess, der sie aufgerufen hat, ist ohne sie weitergelaufen. Es wurde nichts geändert.",
            "The process that called it has gone on without it. Nothing was changed.",
        )
    elif step_id and not (progress.failed and progress.failed.step.id == step_id):
        cause = say(
            f"Sie steht nicht mehr bei Schritt {quote(step_id)}. Es wurde nichts geändert.",
            f"It is not stopped at the step {quote(step_id)}. Nothing was changed.",
        )
    elif data and not progress.failed:
        cause = say("data geht nur mit einem fehlgeschlagenen Schritt.", "data needs a step that has failed.")
    elif data and progress.failed and progress.failed.step.child_instance_id:
        cause = say(
            "Gescheitert ist der dort aufgerufene Prozess, und data käme bei ihm nicht an. "
            "Es wurde nichts geändert.",
            "It is the process called there that has stopped, and data would not reach it. "
            "Nothing was changed.",
        )
    else:
        return None
    facts = present({"failedStep": show_progress(progress, characters=0).get("failedStep")})
    return ToolError(f"{tell_progress(progress)} {cause}", state=progress.instance.state, **facts)


def _has_moved(progress: Progress, run: str) -> bool:
    return progress.instance.state not in STOPPED or _last_stop(progress) > run


def _last_stop(progress: Progress) -> str:
    """Tells one failure from the next, and sorts them."""
    instance, failed = progress.instance, progress.failed
    times = (instance.started_at, instance.ended_at, instance.restarted_at, failed and failed.step.started_at)
    return f"{max((time.timestamp() for time in times if time), default=0):018.6f}"
