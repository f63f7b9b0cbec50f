"""Running many calls of one tool as a batch. Each passes the executor as a call of its own."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from processcube_mcp.errors import ToolError
from processcube_mcp.json_values import Json
from processcube_mcp.language import say
from processcube_mcp.limits import BATCH_LENGTH, PAGE_CHARACTERS
from processcube_mcp.tools.base import Answered, Arguments, BatchCall, Session, Tool, Write
from processcube_mcp.tools.confirmation import MAX_QUESTION_CHARACTERS, needs_confirmation
from processcube_mcp.tools.elicitation import Confirmation
from processcube_mcp.tools.presentation.shortening import fit
from processcube_mcp.tools.result import Outcome, Result


class Items:
    """A batch's calls. `refusal` tells of an item that must not run whatever its tool says."""

    def __init__(
        self,
        batch_name: str,
        tool: Tool,
        items: Sequence[Arguments],
        session: Session,
        refusal: Callable[[Arguments], ToolError | None] = lambda item: None,
    ) -> None:
        self._tool, self._items, self._refusal = tool, items, refusal
        # The items share the batch's id, and differ in their arguments.
        batch = BatchCall(batch_name, items)
        self._asking = replace(
            session.inner(), batch=batch, call_id=session.call_id, over_mcp=session.over_mcp
        )
        self.session = replace(self._asking, dialogue=replace(session.dialogue, can_ask=False, values={}))

    async def plans(self) -> list[Write | ToolError]:
        """Hooks do not run, since they may act."""
        return await asyncio.gather(*map(self._plan, self._items))

    async def run(self) -> list[Answered]:
        must_ask = self._asking.dialogue.can_ask and not self._asking.dialogue.confirmed
        settled = await self._ask_once_for_all() if must_ask else {}

        async def answer(number: int, item: Arguments) -> Answered:
            return settled.get(number) or await self._execute(item, self.session)

        return await asyncio.gather(*(answer(*each) for each in enumerate(self._items)))

    async def _ask_once_for_all(self) -> dict[int, Answered]:
        """Asks before any item is done, so that a no changes nothing. Gives answers that needed no yes."""
        plans = enumerate(await self.plans())
        marked = [
            n for n, plan in plans if isinstance(plan, Write) and needs_confirmation(plan, self._asking)
        ]
        asking = (self._execute(self._items[number], self._asking) for number in marked)
        stopped = await asyncio.gather(*asking, return_exceptions=True)
        if not (questions := [each for each in stopped if isinstance(each, Confirmation)]):
            return {n: each for n, each in zip(marked, stopped, strict=True) if isinstance(each, Answered)}
        message = "\n\n".join(dict.fromkeys(question.message for question in questions))
        if len(message) > MAX_QUESTION_CHARACTERS:
            raise ToolError(
                say(
                    "Das ist zu viel für eine Rückfrage. Es wurde nichts geändert. Weniger Aufgaben senden.",
                    "That is too much to confirm at once. Nothing was changed. Send fewer tasks.",
                )
            )
        raise Confirmation(message, [each for question in questions for each in question.fingerprints])

    async def _execute(self, item: Arguments, session: Session) -> Answered:
        return await session.execute(self._tool.name, item, replace(session, refusal=self._refusal(item)))

    async def _plan(self, item: Arguments) -> Write | ToolError:
        try:
            plan = self._refusal(item) or await self._tool.plan(item, self.session)
        except ToolError as error:
            return error
        assert isinstance(plan, Write | ToolError)
        return plan


async def for_each(
    batch_name: str,
    tool: Tool,
    items: list[Arguments],
    key: str,
    session: Session,
    done: Callable[[int, int], str],
) -> Result:
    """Runs the items, which `key` tells apart, and gives a row for each."""
    answers = await Items(batch_name, tool, items, session).run()
    rows = [
        row({key: item[key][:80]}, *answer, len(items)) for item, answer in zip(items, answers, strict=True)
    ]
    return Result(tell_outcomes(rows, key, done), {"results": rows})


def by_ids(batch_name: str, tool: Tool, key: str) -> Callable[[Arguments], list[tuple[str, Arguments]]]:
    """The `items` of a batch whose argument is a list of ids."""

    def items(arguments: Arguments) -> list[tuple[str, Arguments]]:
        ids = arguments.get(f"{key}s")
        fits = isinstance(ids, list) and 0 < len(ids) <= BATCH_LENGTH
        return [(tool.name, {key: id}) for id in ids] if ids and fits else [(batch_name, {})]

    return items


def row(identity: Json, outcome: str, result: Result, count: int) -> Json:
    """One of `count` results, within its share of a page."""
    # The error's text holds the faults, and the next tasks' forms would crowd the page.
    facts = {key: value for key, value in result.data.items() if key not in ("schema", "faults", "outcome")}
    if "next" in facts:
        facts["next"] = [
            {key: task[key] for key in ("taskId", "name", "lane") if key in task} for task in facts["next"]
        ]
    plain = outcome in (Outcome.DONE, Outcome.DUPLICATE, "ready")
    said = {} if plain else {"error" if result.is_error else "message": result.message}
    head = identity | {"outcome": str(outcome)}
    return head | dict(fit(said | facts, (PAGE_CHARACTERS - 1_000) // count - 200)) | head


def tell_outcomes(rows: list[Json], key: str, done: Callable[[int, int], str]) -> str:
    """Names every kind of outcome. `key` tells the items apart, and `done` words how many were done."""
    order = list(Outcome)
    # An item that is listed twice counts once, by its best outcome.
    best = {
        each[key] or n: each
        for n, each in sorted(enumerate(rows), key=lambda pair: -order.index(pair[1]["outcome"]))
    }
    counts = Counter(each["outcome"] for each in best.values())
    failed = sum(each.get("state") == "error" and "error" not in each for each in best.values())
    repeated = say("Schon vorher erledigt, nichts Neues getan", "Done before, so nothing new was done")
    others = {
        repeated: counts[Outcome.DUPLICATE],
        say("Abgelehnt", "Refused"): counts[Outcome.REFUSED],
        say("Ausgang unbekannt", "Outcome unknown"): counts[Outcome.UNKNOWN],
        say("Mittendrin abgebrochen", "Broke off midway"): counts[Outcome.INCOMPLETE],
        say("Von einem Hook beantwortet", "Answered by a hook"): counts[Outcome.ANSWERED_BY_HOOK],
        say("Danach fehlgeschlagene Fälle", "Cases that then failed"): failed,
        say("Mehrfach genannt", "Listed more than once"): len(rows) - len(best),
    }
    told = [f"{kind}: {count}." for kind, count in others.items() if count]
    if set(counts) == {Outcome.DUPLICATE}:
        lead = say("Es wurde nichts Neues getan.", "Nothing new was done.")
    elif not counts[Outcome.DONE] and (counts[Outcome.UNKNOWN] or counts[Outcome.DUPLICATE]):
        # "0 of 3" would deny what may have happened, or what happened before.
        lead = ""
    else:
        lead = done(counts[Outcome.DONE], len(best))
    return " ".join(filter(None, [lead, *told, say("Siehe results.", "See results.") if told else ""]))
