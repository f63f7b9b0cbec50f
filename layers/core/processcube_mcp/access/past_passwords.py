"""The passwords that a case has held. Their copies may stay in its data long after they have left it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.models import Instance, Step
from processcube_mcp.forms.masking import KeyedText, Past, keyed, passwords_in, quoting, shown_texts
from processcube_mcp.json_values import abridged, levels


class _Known(NamedTuple):
    past: Past
    # How far the case had come.
    states: list[Any]
    step_ids: set[str]


class PastPasswords:
    """Serves one request, and reads a case anew only once it has moved on."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._ahead: dict[str, list[Step]] = {}
        self._known: dict[str, _Known] = {}
        self._reading = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def read_ahead(self, instance_ids: Sequence[str]) -> None:
        self._ahead |= zip(instance_ids, await self._engine.steps_of.many(instance_ids), strict=True)

    async def of(self, instances: dict[str, Instance], ids: frozenset[str], step: Step | None) -> Past:
        """Up to `step` at least. The outermost instance comes first."""
        if not instances:
            return Past()
        root = next(iter(instances.values()))
        states = [ids, *((each.id, each.state, each.ended_at) for each in instances.values())]
        # All tasks of a case ask at once, and the first one's answer serves the others.
        async with self._reading[root.id]:
            known = self._known.get(root.id)
            if not (known and known.states == states and (not step or step.id in known.step_ids)):
                steps = await self._with_whole_passwords(await self._steps(list(instances), step), ids)
                known = _Known(_past_of(root.payload, steps, ids), states, {each.id for each in steps})
                self._known[root.id] = known
            return known.past

    async def _steps(self, instance_ids: list[str], reached: Step | None) -> list[Step]:
        """What was read ahead serves once, and only if it shows the step that the case has reached."""
        ahead = {id: self._ahead.pop(id) for id in instance_ids if id in self._ahead}
        if not (reached and any(each.id == reached.id for each in ahead.get(reached.instance_id, ()))):
            ahead = {}
        read = await self._engine.steps_of.many(id for id in instance_ids if id not in ahead)
        return [step for steps in (*ahead.values(), *read) for step in steps]

    async def _with_whole_passwords(self, steps: list[Step], ids: frozenset[str]) -> list[Step]:
        cut = {each.id for each in steps if each.is_abridged and _may_lack_some(each.data, ids)}
        whole = await asyncio.gather(*map(self._engine.step, cut)) if cut else []
        return [*(each for each in steps if each.id not in cut), *filter(None, whole)]


def _may_lack_some(data: Any, ids: frozenset[str]) -> bool:
    """Whether abridging may have cut a password, or a list of them."""
    lists = (item for level in levels(data, None) for item in level if isinstance(item, list))
    holders: list[Any] = [*passwords_in(data, ids), *(each for each in lists if passwords_in(each, ids))]
    # One that would not grow by doubling is as long as abridging lets it be.
    return any(len(abridged(each * 2)) == len(each) for each in holders)


def _past_of(payload: Any, steps: list[Step], ids: frozenset[str]) -> Past:
    """Each text is judged where it first appears, by the passwords that the case had held until then."""
    passwords = passwords_in(payload, ids)
    originals, copies = set[KeyedText](), set[KeyedText]()

    def judge(texts: set[KeyedText]) -> None:
        new = texts - originals - copies
        copies.update(quoting(new, passwords))
        originals.update(new - copies)

    judge(shown_texts(keyed(payload), ids))
    for together in _in_order(steps):
        passwords |= passwords_in([step.data for step in together], ids)
        for step in together:
            judge(texts := shown_texts(keyed(step.data), ids))
            if typed := typed_answers(step):
                # An answer under a copy's key may be that copy, edited.
                copied_keys = {key for key, _ in texts & copies}
                answers = {each for each in shown_texts(typed, ids) if each[0] not in copied_keys}
                originals.update(answers - quoting(answers, passwords_in([step.data, typed], ids)))
    return Past(frozenset(passwords | passwords_in([step.result for step in steps], ids)), originals)


def _in_order(steps: list[Step]) -> Iterable[list[Step]]:
    """Steps whose order cannot be told come together."""
    if not all(step.started_at for step in steps):
        return [steps]
    ordered = sorted(steps, key=lambda step: step.started_at or 0)
    return (list(same) for _, same in groupby(ordered, lambda step: step.started_at))


def typed_answers(step: Step) -> dict[str, Any]:
    """Without the fields that an expression had filled in."""
    ids = {field.id for field in step.form_fields if field.is_typed_in and not field.computed}
    return {key: value for key, value in keyed(step.result).items() if key in ids}
