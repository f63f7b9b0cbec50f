"""The passwords that a case has held. Their copies may stay in its data long after they have left it."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.models import Instance, Step
from processcube_mcp.forms.masking import Past, keyed, other_texts, passwords_in, with_copied_keys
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

    async def read_ahead(self, instance_ids: Sequence[str]) -> None:
        self._ahead |= zip(instance_ids, await self._engine.steps_of.many(instance_ids), strict=True)

    async def of(self, instances: dict[str, Instance], ids: frozenset[str], step: Step | None) -> Past:
        """Up to `step` at least. The outermost instance comes first."""
        if not instances:
            return Past()
        root = next(iter(instances.values()))
        states = [ids, *((each.id, each.state, each.ended_at) for each in instances.values())]
        known = self._known.get(root.id)
        if known and known.states == states and (not step or step.id in known.step_ids):
            return known.past
        is_recent = step and any(each.id == step.id for each in self._ahead.get(step.instance_id, ()))
        if unread := [id for id in instances if known or not is_recent or id not in self._ahead]:
            await self.read_ahead(unread)
        steps = [each for id in instances for each in self._ahead[id]]
        if cut := [each.id for each in steps if each.is_abridged and _may_lack_some(each.data, ids)]:
            steps = [each for each in steps if each.id not in cut]
            steps += filter(None, await asyncio.gather(*map(self._engine.step, cut)))
        past = _past_of(root.payload, steps, ids)
        self._known[root.id] = _Known(past, states, {each.id for each in steps})
        return past


def _may_lack_some(data: Any, ids: frozenset[str]) -> bool:
    """Whether abridging may have cut a password, or a list of them."""
    lists = (item for level in levels(data, None) for item in level if isinstance(item, list))
    holders: list[Any] = [*passwords_in(data, ids), *(each for each in lists if passwords_in(each, ids))]
    return any(len(abridged(each * 2)) == len(each) for each in holders)


def _past_of(payload: Any, steps: list[Step], ids: frozenset[str]) -> Past:
    originals = set(other_texts(keyed(payload), with_copied_keys(ids, keyed(payload))))
    past = Past(frozenset(passwords_in(payload, ids)), originals)
    for together in _in_order(steps):
        held = passwords_in([step.data for step in together], ids)
        past = replace(past, passwords=past.passwords | held)
        for step in together:
            hidden = with_copied_keys(ids, keyed(step.data), past)
            originals.update(other_texts(keyed(step.data), hidden))
            typed = typed_answers(step)
            originals.update(other_texts(typed, hidden | with_copied_keys(ids, [step.data, typed])))
    return replace(past, passwords=past.passwords | passwords_in([step.result for step in steps], ids))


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
