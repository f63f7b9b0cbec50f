"""Reading a list that the engine cannot filter by rights or text, for a bounded time."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from processcube_mcp.access.cases import Cases
from processcube_mcp.deadline import Deadline
from processcube_mcp.engine.paging import MAX_PAGE_SIZE, Page, Pages

Item = TypeVar("Item")
Match = TypeVar("Match")

# A page has a cursor with which to go on. A count or an order has none, so it may take longer.
SEARCH_SECONDS = 5.0
COUNT_SECONDS = 15.0
# For all that the engine finds in tokens, which a second search has to fit after.
TOKEN_SECONDS = 12.0


@dataclass
class Found(Generic[Match]):
    # Each with its place in the list, which is what a cursor holds.
    matches: list[tuple[Any, Match]] = field(default_factory=list)
    # Where to go on; None when the list was read to its end.
    rest: Any = None
    out_of_time: bool = False
    total: int | None = None


async def checked(
    pages: Pages[Item],
    check: Callable[[Item, Cases], Awaitable[Match | None]],
    cases: Cases,
    read_for: Callable[[list[Item], Cases], Awaitable[None]] | None = None,
) -> Pages[Match | None]:
    """A page's items are checked together, so that their cases are read in one request.

    `read_for` reads for a whole page what its checks will need, which costs less than each asking for itself.
    """
    async with aclosing(_read_ahead(pages)) as ahead:
        async for page in ahead:
            if read_for:
                await read_for([item for _, item in page.items], cases)
            results = await asyncio.gather(*(check(item, cases) for _, item in page.items))
            yield Page(
                [(each[0], result) for each, result in zip(page.items, results, strict=True)], page.last
            )
            cases = cases.anew()


async def _read_ahead(pages: Pages[Item]) -> Pages[Item]:
    """In a long read, the engine works on the next page while this one is checked."""
    async with aclosing(pages):
        page = await anext(pages, None)
        while page:
            is_long = not page.last and len(page.items) > MAX_PAGE_SIZE // 2
            coming = asyncio.ensure_future(anext(pages, None)) if is_long else None
            try:
                yield page
                del page
                page = await (coming or anext(pages, None))
            finally:
                if coming:
                    # A list cannot be closed while it is being read.
                    coming.cancel()
                    await asyncio.gather(coming, return_exceptions=True)


async def until(deadline: Deadline, pages: Pages[Item]) -> Pages[Item]:
    """The list ends where the time is over."""
    async with aclosing(pages):
        while True:
            page = Page[Any]([], last=True)
            with suppress(TimeoutError):
                async with deadline.timeout():
                    page = await anext(pages)
            yield page
            if page.last:
                return


async def first(
    pages: Pages[Item | None],
    limit: int,
    show: Callable[[Item], Match],
    is_wanted: Callable[[Item], bool] = lambda item: True,
    *,
    count_to: int | None = None,
    may_stop: bool = True,
) -> Found[Match]:
    """There is a rest only after a further match, so it tells nothing of what the caller may not see.

    With `count_to`, neither does the total: it is given up to that number, wherever the engine's pages end.
    """
    found, count, reached, stop_at = Found[Match](), 0, None, None
    latest_start = time.monotonic() + COUNT_SECONDS
    async with aclosing(pages):
        async for page in pages:
            for reached, item in page.items:
                if item is not None and is_wanted(item) and (count := count + 1) <= limit:
                    found.matches.append((reached, show(item)))
            found.total = count if page.last and count <= (count_to or count) else None
            found.rest = found.matches[-1][0] if count > limit else None
            # Items of one time all have to be read before the first is given. That must not use up the time.
            stop_at = stop_at or (reached and min(time.monotonic(), latest_start) + SEARCH_SECONDS)
            if count > (count_to or limit):
                break
            if may_stop and not page.last and stop_at and time.monotonic() > stop_at:
                found.rest, found.out_of_time = found.rest or reached, not found.rest
                break
    return found


async def each_page(
    pages: Pages[Item | None], take: Callable[[list[Item]], None], seconds: float | None = None
) -> bool:
    """Whether the list was read to its end."""
    stop_at = time.monotonic() + (COUNT_SECONDS if seconds is None else seconds)
    async with aclosing(pages):
        async for page in pages:
            take([item for _, item in page.items if item is not None])
            if not page.last and time.monotonic() > stop_at:
                return False
    return True
