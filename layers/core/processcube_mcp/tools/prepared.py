"""Marked actions that wait for a yes in the browser, because their client cannot ask for one.

Three records stand behind a `confirmUrl`: the prepared call, its one answer, and a pointer from equal calls.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

from processcube_mcp.errors import Unavailable
from processcube_mcp.json_values import Json, present
from processcube_mcp.language import say
from processcube_mcp.limits import LINK_BYTES, LINK_SECONDS
from processcube_mcp.records.attempts import fingerprint
from processcube_mcp.records.links import Links, TooLarge, new_id
from processcube_mcp.telemetry import log_failure
from processcube_mcp.tools.base import Arguments, Session, UnknownTool, Write
from processcube_mcp.tools.confirmation import Declined, cannot_ask, needs_confirmation, to_portal
from processcube_mcp.tools.custom.function import CustomCall
from processcube_mcp.tools.elicitation import Confirmation, Deferred, Dialogue
from processcube_mcp.tools.idempotency import WINDOW_SECONDS
from processcube_mcp.tools.presentation.for_views import NOT_DONE_KEY
from processcube_mcp.tools.presentation.size_limit import within_limit
from processcube_mcp.tools.result import Result

# The executor's `call` for one caller: it takes a tool's name, its arguments and members of Session.
Call = Callable[..., Awaitable[Result]]


@dataclass(frozen=True)
class Prepared:
    tool: str
    arguments: Arguments
    over_mcp: bool
    questions: list[str]
    fingerprints: list[str]


@dataclass(frozen=True)
class Answer:
    yes: bool
    # None while the action is under way.
    result: Result | None = None


@dataclass(frozen=True)
class Confirmations:
    """One caller's links for a yes: making them, reading them, and acting on their answers."""

    links: Links
    execute: Call
    portal_url: str

    async def call(
        self, tool: str, arguments: Arguments, dialogue: Dialogue, *, in_browser: bool, **options: Any
    ) -> Result:
        """Runs a call, and gives a link for what needs a yes. `in_browser` does so where it could ask too."""
        deferred = Deferred(tool, arguments)
        try:
            result = await self.execute(
                tool, arguments, dialogue=replace(dialogue, deferred=deferred), links=self.links, **options
            )
        except Confirmation as question:
            if not in_browser:
                raise
            deferred.questions.append(question)
            result = Result.failure(cannot_ask())
        rows = result.data.get("results") if deferred.questions else None
        waiting = [row for row in rows or () if isinstance(row, dict) and row.get("needsConfirmation")]
        # A hook may have answered in the refusal's place.
        if not (deferred.questions and (result.is_error or waiting)):
            return result
        advice = await self._advice(deferred, options.get("over_mcp", False))
        for row in waiting:
            row |= advice.data
        return result.followed_by(advice)

    async def read(self, id: str) -> tuple[Prepared | None, Answer | None]:
        prepared, answer = await asyncio.gather(self.links.get("prepared", id), _answer(self.links, id))
        return Prepared(**prepared) if prepared else None, answer

    async def answer(self, id: str, prepared: Prepared, *, yes: bool) -> Answer | None:
        """Carries the action out, or audits the no. Gives None if another answer came first."""
        tool, arguments = prepared.tool, prepared.arguments
        if yes:
            # Before it acts, so that no repeat can miss the yes.
            await self.links.put("latest", fingerprint(tool, arguments), {"id": id})
        if not await self.links.put_first("answer", id, {"yes": yes}):
            return None
        dialogue = Dialogue(confirmed=frozenset(prepared.fingerprints), from_browser=True)
        options = {"dialogue": dialogue, "call_id": id} if yes else {"refusal": Declined()}
        try:
            result = await self.execute(
                tool, arguments, over_mcp=prepared.over_mcp, links=self.links, **options
            )
        except UnknownTool as unknown:
            result = Result.failure(unknown)
        result = within_limit(result)
        try:
            if is_worth_retrying(result):
                await self.links.delete("answer", id)
            else:
                kept = {"message": result.message, "data": result.data, "is_error": result.is_error}
                kept["meta"] = present({NOT_DONE_KEY: result.meta.get(NOT_DONE_KEY)})
                await self.links.put("answer", id, {"yes": yes, "result": kept})
        except (Unavailable, TooLarge) as error:
            log_failure("the outcome of a confirmation was not stored", error)
        return Answer(yes, result)

    async def _advice(self, deferred: Deferred, over_mcp: bool) -> Result:
        questions = list(dict.fromkeys(each.message for each in deferred.questions))
        fingerprints = sorted({one for each in deferred.questions for one in each.fingerprints})
        try:
            id, earlier = await self._store(
                Prepared(deferred.tool, deferred.arguments, over_mcp, questions, fingerprints)
            )
        except TooLarge:
            size = f"{LINK_BYTES // 1000} KB"
            cause = say(
                f"Im Browser lassen sich höchstens {size} bestätigen.",
                f"No more than {size} can be confirmed in the browser.",
            )
            return Result(cause, {"code": "too_large_to_confirm"}).followed_by(to_portal(self.portal_url))
        except Unavailable as error:
            log_failure("an action could not be prepared", error, cause=error.message)
            return Result(error.message, {"code": "unavailable"})
        url = self.links.url("confirm", id)
        declined = say("Die Person hat das zuvor abgelehnt. ", "The person said no to this before. ")
        advice = say(
            f"Der Person diesen Link geben; ihr Ja dort führt es aus: {url} "
            "Danach liefert derselbe Aufruf das Ergebnis.",
            f"Give the person this link, where their yes carries it out: {url} "
            "After that, the same call gives the result.",
        )
        return Result((declined if earlier and not earlier.yes else "") + advice, {"confirmUrl": url})

    async def _store(self, prepared: Prepared) -> tuple[str, Answer | None]:
        """An equal call that still waits shares its link, so that nobody says yes to it twice."""
        call, earlier = fingerprint(prepared.tool, prepared.arguments), None
        if latest := await self.links.get("latest", call):
            waiting, earlier = await self.read(latest["id"])
            if waiting and not earlier and waiting.fingerprints == prepared.fingerprints:
                return latest["id"], None
        await self.links.put("prepared", id := new_id(), asdict(prepared))
        await self.links.put("latest", call, {"id": id})
        return id, earlier


def is_worth_retrying(result: Result) -> bool:
    """Whether nothing happened for a cause that passes, which does not use up a link."""
    passes = result.data.get("code") in ("unavailable", "rate_limit")
    return result.is_error and passes and "outcome" not in result.data


async def call_id_of(write: Write, session: Session) -> str | None:
    """The call's id or, for the repeat of a write without a record of its own, that of its yes.

    It also extends the window of a write that got its yes in the browser: the assistant learns of it late.
    """
    rules, deferred, links = write.idempotency, session.dialogue.deferred, session.links
    if session.dialogue.from_browser and rules.ttl_seconds:
        write.idempotency = replace(rules, ttl_seconds=max(rules.ttl_seconds, LINK_SECONDS))
    if (
        rules.key
        or session.dialogue.confirmed
        or not (deferred and links and needs_confirmation(write, session))
    ):
        return session.call_id
    latest = await links.get("latest", call := fingerprint(deferred.tool, deferred.arguments))
    if not (latest and (answer := await _answer(links, latest["id"])) and answer.yes):
        return session.call_id
    if answer.result and not answer.result.is_error:
        if isinstance(write, CustomCall):
            write.result = answer.result
        again = say(
            "Um es absichtlich noch einmal zu tun, in zehn Minuten erneut aufrufen.",
            "To do it again on purpose, call it again in ten minutes.",
        )
        write.idempotency = replace(rules, how_to_do_again=again)
    if answer.result and "reported" not in latest:
        await links.put("latest", call, latest | {"reported": True}, WINDOW_SECONDS)
    return str(latest["id"])


async def _answer(links: Links, id: str) -> Answer | None:
    stored: Json | None = await links.get("answer", id)
    return (
        Answer(stored["yes"], Result(**stored["result"]) if "result" in stored else None) if stored else None
    )
