"""Which tasks a question is about, and what a key means on each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from processcube_mcp.access.authorized_engine import AuthorizedEngine
from processcube_mcp.access.caller import comparable, is_among
from processcube_mcp.access.task import Task
from processcube_mcp.engine.paging import Pages, Position
from processcube_mcp.errors import ToolError
from processcube_mcp.forms import MASK
from processcube_mcp.forms.errors import nearest
from processcube_mcp.json_values import values_at
from processcube_mcp.language import quote, say
from processcube_mcp.text import caseless, cut
from processcube_mcp.tools.presentation.facts import show_time
from processcube_mcp.tools.search.conditions import Condition
from processcube_mcp.tools.search.words import Words

MAX_HOURS = 1_000_000
Text = Annotated[str, Field(max_length=500)]
Where = Annotated[list[Text] | None, Field(max_length=20)]
Hours = Annotated[int | None, Field(ge=0, le=MAX_HOURS)]
Whose = Literal["mine", "team"]
State = Literal["open", "finished"]
MAX_NAMED_KEYS = 40


def values_of(task: Task, key: str) -> list[Any]:
    """What a key means on a task: its data, else what results call so."""
    if key.casefold() == "startedby":
        # A payload must not pass its case off as someone else's.
        return [task.started_by] if task.started_by else []
    own, data = own_values(task), task.shown_data
    if own and isinstance(data, dict):
        # What the answer emptied, at any depth, does not come back from the data before it.
        data = data | own
    if values := values_at(own, key) or values_at(data, key):
        return [value for value in values if value != MASK]
    match key.casefold():
        case "due" | "dueat":
            value = show_time(task.due_at)
        case "followupat":
            value = show_time(task.follow_up_at)
        case "since":
            value = show_time(task.step.started_at)
        case "finishedat":
            value = show_time(task.step.ended_at)
        case "subject":
            value = task.subject
        case "task":
            value = task.name
        case _:
            value = None
    return [value] if value else []


def own_values(task: Task) -> Any:
    return None if task.step.waiting else task.values


@dataclass(frozen=True)
class Filters:
    """The arguments that choose tasks."""

    process_model_id: Annotated[str | None, "With the processes that it calls."] = None
    process_instance_id: str | None = None
    text: Annotated[Text, "Whole words or numbers in name or data."] = ""
    where: Annotated[
        Where,
        "On data keys, task (its name), due, followUpAt, finishedAt or startedBy: "
        '["amount < 500", "supplier ~ Meier", "due <= today"]. '
        "Also = != > >=; ~ means has these whole words. An unknown key returns the real ones.",
    ] = None
    lane: str | None = None
    whose: Annotated[Whose, "team: all that the user oversees."] = "mine"
    state: Annotated[State, "finished: the user's own only."] = "open"
    reserved_by: Annotated[str | None, "A name."] = None
    reserved_by_me: bool = False
    older_than_hours: Annotated[Hours, "Since it opened, or was finished."] = None
    newer_than_hours: Annotated[Hours, Field(ge=1)] = None


@dataclass
class TaskFilter:
    engine: AuthorizedEngine
    asked: Filters = field(default_factory=Filters)
    # The keys to sort, group or sum by, which some task has to have.
    other_keys: Sequence[str] = ()

    # How many tasks had a value that could not be compared.
    incomparable: int = field(default=0, init=False)
    _found_keys: set[str] = field(default_factory=set, init=False)
    _existing_keys: dict[str, None] = field(default_factory=dict, init=False)
    _has_met_a_task: bool = field(default=False, init=False)

    async def pages(self, after: Position | None, size: int) -> Pages[Task | None]:
        """They hold all that the caller may see of a process or instance. `passes` does the rest."""
        engine, caller = self.engine, self.engine.caller
        if self.asked.whose == "team" and not (caller.overseen or caller.operator):
            raise ToolError(
                say(
                    "whose team ist für Vorgesetzte und den Betrieb. whoami sagt, was Sie beaufsichtigen.",
                    "whose team is for overseers and operators. whoami says what you oversee.",
                )
            )
        if self.asked.whose == "team" and self.asked.state == "finished":
            raise ToolError(
                say(
                    "state finished nennt nur Ihre eigenen Aufgaben. "
                    "query-process-instances zählt und summiert beendete Fälle.",
                    "state finished lists only your own tasks. "
                    "query-process-instances counts and adds up ended cases.",
                )
            )
        self._check_lane()
        self._conditions  # noqa: B018
        self._process_id = engine.processes.id_meant_by(self.asked.process_model_id)
        self._instance_ids = (
            await engine.instances.family_ids(self.asked.process_instance_id)
            if self.asked.process_instance_id
            else None
        )
        if self.asked.state == "finished":
            return engine.tasks.finished(after)
        process_ids = (
            {self._process_id, *engine.catalog.below(self._process_id)} if self._process_id else None
        )
        team = self.asked.whose == "team"
        return engine.tasks.open(
            after, size, team=team, process_ids=process_ids, instance_ids=self._instance_ids
        )

    def passes(self, task: Task) -> bool:
        above = [task.process_id, *(each.process_id for each in task.case.above(task.instance_id))]
        if self._process_id not in (None, *above) or not (
            self._instance_ids is None or task.instance_id in self._instance_ids
        ):
            return False
        if self.asked.lane and not is_among(task.lane, [self.asked.lane]):
            return False
        self._note_keys(task)
        if not (self._is_in_time(task) and self._is_held_as_asked(task)):
            return False
        results = [
            None if _is_unknown(task, each.key) else each.holds(values_of(task, each.key), task.case)
            for each in self._conditions
        ]
        if False in results or not self._has_words(task):
            return False
        self.incomparable += None in results
        return None not in results

    def check_keys(self) -> None:
        """After all tasks were read. A mistyped key must not pass for "there are none"."""
        if self._has_met_a_task and (missing := [key for key in self._keys if key not in self._found_keys]):
            keys = [cut(key, 60) for key in self._existing_keys][:MAX_NAMED_KEYS]
            meant = nearest(missing[0], {key.casefold(): key for key in keys})
            raise ToolError(
                say(
                    f"Keine dieser Aufgaben hat {quote(missing[0])}.{meant} Vorhanden: "
                    f"{', '.join(keys) or 'nichts'}.",
                    f"None of these tasks has {quote(missing[0])}.{meant} They have: "
                    f"{', '.join(keys) or 'no data'}.",
                ),
                code="no_such_key",
                keys=keys,
            )

    def tell_scope(self) -> str:
        """Which tasks a reader may miss. It gives no count, which would tell of them."""
        if self.asked.state == "finished":
            return say(
                " Was im Portal abgeschlossen wurde, fehlt hier.",
                " What was finished in the portal is not included.",
            )
        caller = self.engine.caller
        if self.asked.whose == "team" and caller.operator:
            # An operator sees all tasks, but not their data.
            return tell_visible() * bool(self.asked.text.strip() or self._keys)
        if self.asked.whose == "team":
            lanes = [self.asked.lane] if self.asked.lane else self.engine.catalog.lanes
            return say(
                " In Lanes, die Sie nicht beaufsichtigen, fehlt, was andere reserviert haben, "
                "und was Sie nicht selbst entscheiden dürfen.",
                " Of lanes that you do not oversee, this lacks what others have reserved, "
                "and what you may not decide yourself.",
            ) * any(caller.holds(lane) and not caller.oversees(lane) for lane in lanes)
        return say(
            " Nicht dabei ist, was andere reserviert haben, und was Sie nicht selbst entscheiden dürfen.",
            " Not included is what others have reserved, and what you may not decide yourself.",
        )

    def tell_incomparable(self) -> str:
        count = self.incomparable
        return say(
            f" Nicht dabei sind {count}, deren Wert sich nicht vergleichen ließ.",
            f" Left out: {count} whose value could not be compared.",
        ) * bool(count)

    @property
    def is_narrowed(self) -> bool:
        return self.asked != Filters(whose=self.asked.whose, state=self.asked.state)

    @cached_property
    def _conditions(self) -> list[Condition]:
        return [Condition(text, self.engine.zone) for text in self.asked.where or ()]

    @cached_property
    def _keys(self) -> list[str]:
        return [*(each.key for each in self._conditions), *self.other_keys]

    @cached_property
    def _words(self) -> Words:
        return Words(self.asked.text, self.engine.zone)

    def _has_words(self, task: Task) -> bool:
        if not self.asked.text.strip():
            return True
        data = [task.shown_data, own_values(task), task.case.subject, task.started_by]
        return self._words.is_in(data, task.case, f"{task.name} {task.process_id} {task.process_name}")

    def _is_in_time(self, task: Task) -> bool:
        """A time that the engine does not give rules nothing out."""
        least, most = self.asked.older_than_hours, self.asked.newer_than_hours
        since = task.step.started_at if task.step.waiting else task.step.ended_at
        if not (since and (least or most)):
            return True
        hours = (datetime.now(UTC) - since) / timedelta(hours=1)
        return not ((least and hours < least) or (most and hours > most))

    def _is_held_as_asked(self, task: Task) -> bool:
        if self.asked.reserved_by_me and task.holder != self.engine.caller.engine_id:
            return False
        if not (self.asked.reserved_by and task.holder and task.reserved_by):
            return not self.asked.reserved_by
        holder = task.case.people.engine_user(task.holder)
        names = (task.reserved_by, task.holder, *((holder.login, holder.id) if holder else ()))
        return any(f" {caseless(self.asked.reserved_by)} " in f" {caseless(name)} " for name in names)

    def _note_keys(self, task: Task) -> None:
        self._has_met_a_task = True
        if missing := [key for key in self._keys if key not in self._found_keys]:
            self._found_keys.update(key for key in missing if _has(task, key))
            if len(self._existing_keys) < 10 * MAX_NAMED_KEYS:
                self._existing_keys |= dict.fromkeys([*_paths(task.shown_data), *_paths(own_values(task))])

    def _check_lane(self) -> None:
        caller = self.engine.caller
        if not self.asked.lane:
            return
        lanes = [x for x in self.engine.catalog.lanes if caller.operator or caller.holds_or_oversees(x)]
        if not (
            is_among(self.asked.lane, lanes)
            or comparable(self.asked.lane) in {*(caller.lanes or ()), *caller.overseen}
        ):
            meant = nearest(self.asked.lane, {lane.casefold(): lane for lane in lanes})
            raise ToolError(
                say(
                    f"Sie haben keine Lane {quote(self.asked.lane)}.{meant}",
                    f"You have no lane {quote(self.asked.lane)}.{meant}",
                ),
                code="no_such_lane",
                lanes=sorted(lanes)[:MAX_NAMED_KEYS],
            )


def tell_visible() -> str:
    return say(" Es zählen nur Daten, die Sie sehen dürfen.", " Only data that you may see counts.")


def _is_unknown(task: Task, key: str) -> bool:
    """Whether a key means a time that the task has, but that is hidden or that the engine does not give."""
    if key.casefold() in ("due", "dueat"):
        return task.has_hidden_due
    has_it = key.casefold() == "since" or (key.casefold() == "finishedat" and not task.step.waiting)
    return has_it and not values_of(task, key)


def _has(task: Task, key: str) -> bool:
    # That nothing is due, or that a key is empty, is an answer.
    return (
        key.casefold() in ("due", "dueat", "followupat")
        or bool(values_of(task, key))
        or key in _paths(task.shown_data)
    )


def _paths(data: Any, depth: int = 3) -> list[str]:
    if isinstance(data, list):
        return _paths(data[0], depth) if data else []
    members = list(data.items())[:100] if isinstance(data, dict) and depth else []
    return [
        path
        for key, item in members
        for path in [f"{key}.{each}" for each in _paths(item, depth - 1)] or [key]
    ]
