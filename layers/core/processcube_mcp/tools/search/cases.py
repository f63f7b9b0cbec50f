"""Finding cases, and adding up a value of theirs."""

import math
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from processcube_mcp.access import search
from processcube_mcp.access.authorized_engine import AuthorizedEngine
from processcube_mcp.access.case_data import Followed
from processcube_mcp.access.cases import Cases
from processcube_mcp.access.history import InstanceFilter
from processcube_mcp.access.search import Found, checked, each_page, first
from processcube_mcp.access.text_search import TextSearch
from processcube_mcp.deadline import Deadline
from processcube_mcp.engine.paging import MAX_PAGE_SIZE, Position
from processcube_mcp.errors import ToolError
from processcube_mcp.language import quote, say
from processcube_mcp.tools.presentation.cursor import tell_incomplete
from processcube_mcp.tools.result import Result
from processcube_mcp.tools.search.sums import Sum
from processcube_mcp.tools.search.task_filter import tell_visible
from processcube_mcp.tools.search.words import Words

MAX_ENDS = 60


@asynccontextmanager
async def in_time(deadline: Deadline) -> AsyncIterator[None]:
    """A search that was merely repeated would run out of time again."""
    try:
        async with deadline.inner().timeout():
            yield
    except TimeoutError:
        raise ToolError(
            say(
                "Die Suche dauerte zu lange. Mit processModelId, since oder startedBefore eingrenzen, "
                "oder nach einem selteneren Wort suchen.",
                "The search took too long. Narrow it with processModelId, since or startedBefore, "
                "or search for a rarer word.",
            ),
            code="unavailable",
        ) from None


async def find_cases(
    engine: AuthorizedEngine,
    wanted: InstanceFilter,
    searches: Sequence[TextSearch | None],
    after: Position | None,
    limit: int,
) -> tuple[Found[Followed], bool]:
    """Tries the searches until one finds something. Also whether it left no older cases out."""
    for text in searches:
        pages = await engine.history.search(replace(wanted, text=text), after, 2 * limit + 10)
        count_to = 2 * limit if text else None
        found = await first(pages, limit, lambda each: each, count_to=count_to, may_stop=_may_stop(text))
        if not text or text.is_whole:
            return found, True
        if found.matches or found.rest:
            break
    return replace(found, total=None), False


def _may_stop(text: TextSearch | None) -> bool:
    """Where the engine looks into hidden data, stopping early would tell that it found much there."""
    return not (text and text.sought and text.in_payloads)


def searches_for(engine: AuthorizedEngine, words: Words | None, *, summed: bool) -> list[TextSearch | None]:
    """A list reads the older of the ended tasks only if nothing else fits. A sum needs them anyway."""
    if not words:
        return [None]
    tokens_until = Deadline.after(search.TOKEN_SECONDS)
    if summed:
        return [engine.text_search(words, search.SEARCH_SECONDS, tokens_until)]
    # The engine would find the second search nothing that the first has not dismissed.
    again = engine.text_search(words, search.SEARCH_SECONDS, Deadline.after(0))
    return [engine.text_search(words, 0, tokens_until), again]


def tell_older() -> str:
    return say(
        " Ältere Fälle wurden nur nach Betreff und Startdaten durchsucht, es kann also weitere geben.",
        " Older cases were searched only by their subject and start data, so there may be more.",
    )


async def sum_cases(
    engine: AuthorizedEngine, wanted: InstanceFilter, text: TextSearch | None, key: str
) -> Result:
    whole, by_end, counts = Sum(), defaultdict[str, Sum](Sum), Counter[str]()

    async def read(followed: Followed | None, cases: Cases) -> tuple[str, list[Any] | None] | None:
        if not followed:
            return None
        instance, case = followed.instance, followed.case
        cases.remember(instance)
        values = await engine.case_data.latest_values(followed, key, cases)
        return case.end_name(instance) or instance.state, values

    def take(rows: list[tuple[str, list[Any] | None]]) -> None:
        for end, values in rows:
            counts[end] += 1
            whole.add(values)
            by_end[end].add(values)

    pages = await engine.history.search(replace(wanted, text=text), None, MAX_PAGE_SIZE)
    is_whole = await each_page(
        checked(pages, read, engine.cases.anew()), take, None if _may_stop(text) else math.inf
    )
    is_whole &= not text or text.is_whole
    if is_whole and 0 < counts.total() == whole.without_key:
        raise ToolError(
            say(
                f"Keiner dieser Fälle hat {quote(key)} in Daten, die Sie sehen. "
                "query-userTasks zeigt die Schlüssel.",
                f"None of these cases has {quote(key)} in data that you may see. "
                "query-userTasks shows the keys.",
            ),
            code="no_such_key",
        )
    ends = [
        {"key": end, "count": count, **by_end[end].facts()} for end, count in counts.most_common(MAX_ENDS)
    ]
    facts = {"total": counts.total(), **whole.facts(), "byEnd": ends}
    told = say(f" Fälle insgesamt: {counts.total()}.", f" Cases in all: {counts.total()}.") + whole.tell(key)
    if whole.without_key:
        told += tell_visible() + say(
            " Was andere reserviert haben, sehen nur Vorgesetzte.",
            " Only overseers see what others have reserved.",
        )
    if is_whole:
        return Result(told, facts)
    # Under their usual names, a program would take these for the whole.
    return Result(tell_incomplete() + told, {"incomplete": True, "partial": facts})
