"""Reads and writes that share requests, so that fifty tasks cost few more round trips than one."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from contextlib import nullcontext, suppress
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)
Answer = TypeVar("Answer")

# Work that begins together reaches a request some turns of the event loop apart: one for each nested task.
GATHERING_TURNS = 5
# Two parts of one call, such as a briefing's tasks and its cases, should not wait for each other.
SIDE_BY_SIDE = 2


class Shared(Generic[Item, Answer]):
    """Items that come while requests are under way go together in the next. Make one for each call."""

    def __init__(
        self,
        send: Callable[[list[Item]], Awaitable[Sequence[Answer]]],
        most: int,
        *,
        drops_abandoned: bool = False,
    ) -> None:
        """`send` gives an answer for each item. Equal items are sent once."""
        self._send = send
        self._most = most
        self._drops_abandoned = drops_abandoned
        self._turns = asyncio.Semaphore(SIDE_BY_SIDE)
        self._waiting: dict[Item, list[asyncio.Future[Answer]]] = {}
        self._requests: list[asyncio.Task[None]] = []

    async def __call__(self, item: Item) -> Answer:
        return await self._ask(item)

    async def many(self, items: Iterable[Item]) -> list[Answer]:
        answers = list(map(self._ask, items))
        # `gather` would spend a callback on each, although a request's answers all come at once.
        try:
            return [await each for each in answers]
        finally:
            for each in answers:
                each.cancel()

    def _ask(self, item: Item) -> asyncio.Future[Answer]:
        if not 0 < len(self._waiting) < self._most:
            self._waiting = {}
            self._requests.append(asyncio.create_task(self._request(self._waiting)))
        answer: asyncio.Future[Answer] = asyncio.Future()
        self._waiting.setdefault(item, []).append(answer)
        return answer

    async def _request(self, waiting: dict[Item, list[asyncio.Future[Answer]]]) -> None:
        for _ in range(GATHERING_TURNS):
            await asyncio.sleep(0)
        # A full request gains nothing by waiting for more items.
        async with nullcontext() if len(waiting) >= self._most else self._turns:
            if self._waiting is waiting:
                self._waiting = {}
            if self._drops_abandoned:
                waiting = {item: asked for item, asked in waiting.items() if not all(f.done() for f in asked)}
            try:
                answers = list(zip(await self._send(list(waiting)), waiting.values(), strict=True))
            except Exception as error:
                for future in (f for futures in waiting.values() for f in futures if not f.done()):
                    future.set_exception(error)
            else:
                for answer, futures in answers:
                    for future in (f for f in futures if not f.done()):
                        future.set_result(answer)


class UnderWay:
    """Requests that cannot be shared. Those who wait for each other's go on together, and share the next."""

    def __init__(self) -> None:
        self._count = 0
        self._is_none = asyncio.Event()

    def __enter__(self) -> None:
        self._count += 1
        self._is_none.clear()

    def __exit__(self, *_: object) -> None:
        self._count -= 1
        if not self._count:
            self._is_none.set()

    async def wait(self, seconds: float) -> None:
        if self._count:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_none.wait(), seconds)


async def all_settled(*writes: Awaitable[object]) -> None:
    """Raises the first one's error only once all have ended, so that undoing them overtakes none."""
    for outcome in await asyncio.gather(*writes, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


def lookup(
    fetch: Callable[[list[str]], Awaitable[list[Answer]]], id_of: Callable[[Answer], str | None], most: int
) -> Shared[str, list[Answer]]:
    """Gives all that `fetch` finds for an id."""

    async def send(ids: list[str]) -> list[list[Answer]]:
        found: dict[str | None, list[Answer]] = {}
        for each in await fetch(sorted(ids)):
            found.setdefault(id_of(each), []).append(each)
        return [found.get(id, []) for id in ids]

    return Shared(send, most)
