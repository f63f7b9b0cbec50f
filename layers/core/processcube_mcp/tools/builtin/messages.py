"""Sending a message to an instance that waits for it. The engine reports success even if none does."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from processcube_mcp.access.acts import Intent
from processcube_mcp.engine.errors import NotDone
from processcube_mcp.engine.models import Step
from processcube_mcp.errors import ToolError
from processcube_mcp.forms.masking import masked_alone
from processcube_mcp.forms.payload import any_object
from processcube_mcp.json_values import Json, present
from processcube_mcp.language import quote, say
from processcube_mcp.records.attempts import SETTLED_SECONDS, Attempt, Evidence, fingerprint
from processcube_mcp.tools.base import (
    Arguments,
    CaseWrite,
    Inconclusive,
    Session,
    Write,
    builtin,
)
from processcube_mcp.tools.builtin.arguments import InstanceId, RequestId
from processcube_mcp.tools.confirmation import with_values
from processcube_mcp.tools.idempotency import LONG_WINDOW_SECONDS, Idempotency, came_second
from processcube_mcp.tools.presentation.shortening import refuse_shown
from processcube_mcp.tools.presentation.what_next import look_ahead, next_unknown, still_waits
from processcube_mcp.tools.result import Result


@dataclass(kw_only=True)
class SendMessage(CaseWrite):
    async def send(self) -> None:
        assert self.intent and self.intent.step
        instances, receiver = self.session.engine.instances, self.intent.step
        # Had another sender just ended the step, this message would pass whichever step waits next.
        if receiver.id not in {step.id for step in await instances.awaiting_messages(receiver.instance_id)}:
            raise NotDone(_nobody_waits(self.arguments["processInstanceId"], self.arguments["messageName"]))
        await instances.send_message(receiver, self.arguments["payload"])

    async def verify(self, attempt: Attempt) -> dict[str, str] | None:
        instances, step_id = self.session.engine.instances, attempt.evidence.step_id
        step = await instances.received(step_id)
        took_another = step and self._took_another(step, attempt)
        ended_late = step and step.ended_at and step.ended_at.timestamp() > attempt.at + SETTLED_SECONDS
        # What came when ours no longer could is another's. A boundary event may end long after its message.
        if step and ended_late and (took_another or not step.is_boundary_event):
            return None
        if step and not took_another:
            return {}
        # Other data may be ours as a script has left it.
        if step or not await instances.shows_no_message_since(step_id, attempt.at):
            raise Inconclusive
        return None

    def report(self, done: Attempt) -> Result:
        name = self.arguments["messageName"]
        message = say(f"Die Nachricht '{name}' wurde gesendet.", f"The message '{name}' was sent.")
        return Result(message, {"processInstanceId": done.ids["processInstanceId"]} | next_unknown())

    async def follow_up(self, done: Attempt) -> Result:
        step_id, instance_id = done.evidence.step_id, done.ids["processInstanceId"]
        ahead, progress = await look_ahead(
            self.session, instance_id, since=done.at, is_stale=still_waits(step_id)
        )
        with suppress(ToolError):
            ahead.data |= present({"warning": await self._warning(done, moved_on=progress is not None)})
        return ahead

    def question(self) -> str:
        assert self.intent
        name, instance_id = self.arguments["messageName"], self.arguments["processInstanceId"]
        lead = say(
            f"Nachricht '{name}' an {instance_id} senden?", f"Send the message '{name}' to {instance_id}?"
        )
        return with_values([lead], masked_alone(self.arguments["payload"], self.intent.case.password_ids))

    async def _warning(self, done: Attempt, *, moved_on: bool) -> str | None:
        instances = self.session.engine.instances
        # Asked first, so that a step which takes the message in between does not seem to have missed it.
        ended = await instances.has_ended(done.evidence.step_id)
        step = await instances.received(done.evidence.step_id)
        if step and self._took_another(step, done):
            return say(
                "Der Schritt ging mit anderen Daten weiter: Wohl kam eine andere Nachricht dieser zuvor.",
                "The step went on with other data: another message probably arrived before this one.",
            )
        if not step and ended:
            return say(
                "Der Schritt wartet nicht mehr, aber nichts zeigt, dass er die Nachricht erhalten hat.",
                "The step no longer waits, but nothing shows that it received the message.",
            )
        still_waiting = say(
            "Der Prozess wartet weiter auf die Nachricht. Vielleicht verlangt er einen Wert in payload.",
            "The process still waits for the message. It may demand a certain value in the payload.",
        )
        return None if step or moved_on else still_waiting

    def _took_another(self, step: Step, attempt: Attempt) -> bool:
        """A result that is missing, or only the data from before, says nothing about the sender."""
        telling = step.result not in (None, step.data)
        return telling and not attempt.has_sent(step.result, self.arguments["payload"])


@builtin("send-message", "Send a message")
async def send_message(
    session: Session,
    process_instance_id: InstanceId,
    message_name: Annotated[str, "As in `waitingFor`."],
    payload: Annotated[
        Json | None, "The message's data, which the next step gets in place of the earlier."
    ] = None,
    step_id: Annotated[
        str | None, "From `waitingFor`. With it, that step gets the message at most once."
    ] = None,
    request_id: RequestId = None,
) -> Write:
    """Send a BPMN message to one process instance that waits for it. Without stepId, an equal call within 10
    minutes sends nothing new."""
    refuse_shown(payload)
    arguments = {
        "processInstanceId": process_instance_id,
        "messageName": message_name,
        "payload": any_object(payload),
    }
    arguments |= present({"stepId": step_id, "requestId": request_id})
    awaiting = await session.engine.instances.awaiting_messages(process_instance_id)
    receivers = [step for step in awaiting if (step.awaited_message or "").strip() == message_name]
    receivers = [step for step in receivers if step_id in (None, step.id)]
    # Named itself, an instance goes before its sub-processes.
    receivers = [step for step in receivers if step.instance_id == process_instance_id] or receivers
    receiver = receivers[0] if receivers else None
    intent = None
    if receiver:
        reached = (
            s
            for s in awaiting
            if (s.instance_id, s.event_name) == (receiver.instance_id, receiver.event_name)
        )
        others = [step for step in reached if step.id != receiver.id]
        intent = Intent(await session.engine.cases.of_step(receiver), "message", receiver, others=others)
    refusal = _precondition_error(arguments, awaiting, receivers)
    return SendMessage(
        arguments=arguments,
        idempotency=_idempotency(arguments, receiver, refusal, session),
        ids={"processInstanceId": process_instance_id}
        | ({"processModelId": receiver.process_id} if receiver else {}),
        precondition_error=refusal,
        confirmation_scope=receiver.id if receiver else "",
        session=session,
        intent=intent,
    )


def _idempotency(
    arguments: Arguments, receiver: Step | None, refusal: ToolError | None, session: Session
) -> Idempotency:
    def conflict(earlier: Attempt) -> ToolError:
        """Someone else's message must not tell of a step that the caller may not know."""
        return refusal if refusal and earlier.caller != session.engine.caller.id else came_second(earlier)

    evidence = Evidence(sent=fingerprint(arguments["payload"]), step_id=receiver.id if receiver else "")
    options: dict[str, Any] = {"evidence": evidence, "lock_key": receiver and f"receiver#{receiver.id}"}
    if step_id := arguments.get("stepId"):
        same = [fingerprint(arguments["processInstanceId"], arguments["messageName"], arguments["payload"])]
        again = say(
            "Ein Schritt erhält nur eine Nachricht; ein späterer hat eine eigene stepId.",
            "A step gets only one message; to send it again on purpose, give a later step's stepId.",
        )
        # The step's alone, since it is also reached through each instance above its own.
        key = f"message#{fingerprint(step_id)}"
        options |= {"how_to_do_again": again, "conflict": conflict}
        return Idempotency(key, same, LONG_WINDOW_SECONDS, **options)
    if receiver:
        options["how_to_do_again"] = say(
            "Für den Schritt, der jetzt wartet, "
            f"mit stepId '{receiver.id}' oder einer neuen requestId senden.",
            "To send it again on purpose, to the step that waits now, "
            f"give stepId '{receiver.id}' or a new requestId.",
        )
    return Idempotency.of_call("message", session.engine.caller, arguments, **options)


def _nobody_waits(instance_id: str, name: str) -> str:
    return say(
        f"Keine Instanz {quote(instance_id)} wartet auf {quote(name)}, oder Sie dürfen diese Nachricht "
        "nicht senden. Nichts wurde gesendet.",
        f"No instance {quote(instance_id)} waits for the message {quote(name)}, or it is not yours to send. "
        "Nothing was sent.",
    )


def _precondition_error(
    arguments: Arguments, awaiting: list[Step], receivers: list[Step]
) -> ToolError | None:
    if not receivers:
        message = _nobody_waits(arguments["processInstanceId"], arguments["messageName"])
        if step_id := arguments.get("stepId"):
            message = say(
                f"Kein Schritt {quote(step_id)} wartet auf diese Nachricht, oder Sie dürfen sie nicht "
                "senden. Nichts wurde gesendet.",
                f"No step {quote(step_id)} waits for this message, or it is not yours to send. "
                "Nothing was sent.",
            )
        return ToolError(message, awaitedMessages=sorted({step.awaited_message or "" for step in awaiting}))
    if len(instances := sorted({step.instance_id for step in receivers})) > 1:
        return ToolError(
            say(
                "Mehrere Unterprozesse warten auf diese Nachricht. Einen davon als processInstanceId nennen.",
                "Several sub-processes wait for this message. Name one of them as processInstanceId.",
            ),
            processInstanceIds=instances[:50],
        )
    return None
