"""A task as one caller sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cached_property, partial
from itertools import chain
from typing import Any

from processcube_mcp.access.caller import Caller
from processcube_mcp.access.case import Case, Finish
from processcube_mcp.access.due import due_at
from processcube_mcp.access.past_passwords import typed_answers
from processcube_mcp.access.people import name_of
from processcube_mcp.access.rules import Access, Bar, Guard, is_meant_for
from processcube_mcp.access.visible_data import subject_from
from processcube_mcp.bpmn.javascript import Path
from processcube_mcp.bpmn.model import DrawnTask
from processcube_mcp.catalog import names
from processcube_mcp.catalog.entry import needs_confirmation
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.engine.models import Step
from processcube_mcp.forms import Form, masked
from processcube_mcp.forms.files import without_bytes
from processcube_mcp.forms.masking import keyed, masked_token, with_copied_keys
from processcube_mcp.forms.token import Token
from processcube_mcp.language import say
from processcube_mcp.records.notes import Note


@dataclass(frozen=True)
class Task:
    """A live task that the gate has let a caller see."""

    id: str
    name: str
    lane: str | None
    process_id: str
    instance_id: str
    step: Step = field(repr=False)
    catalog: Catalog = field(repr=False)
    case: Case = field(repr=False)
    zone: tzinfo = field(repr=False)
    # Opens its form in the browser page, where there is one.
    link: str
    access: Access
    # Why the caller may not work on it, although it would be theirs.
    bar: Bar | None = None
    # Read only where rule 2 or 3 applies.
    finishes: Sequence[Finish] = field(default=(), repr=False)
    notes: Sequence[Note] = field(default=(), repr=False)
    # As much of `token.history` and `dataObjects` as its form needs.
    earlier: Mapping[Path, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def drawn(self) -> DrawnTask | None:
        return self.case.drawn(self.step)

    @property
    def process_name(self) -> str:
        process = self.case.diagrams.get(self.instance_id)
        return process.name if process else ""

    @property
    def documentation(self) -> str:
        return self.drawn.documentation if self.drawn else ""

    @property
    def started_by(self) -> str | None:
        return name_of(self.case.starter)

    @property
    def holder(self) -> str | None:
        """The engine's id of who has reserved it."""
        return self.case.holder_of(self.step)

    @property
    def reserved_by(self) -> str | None:
        return self.case.name_for(self.holder) if self.holder and not self._holder_is_barred else None

    @property
    def assigned_to(self) -> list[str]:
        case = self.case
        ids = [] if self.id in case.record.freed else self.step.assignees
        named = (name_of(case.starter) if id in case.service_ids else case.name_for(id) for id in ids[:20])
        return list(dict.fromkeys(filter(None, named)))

    @cached_property
    def subject(self) -> str | None:
        return self.case.subject or subject_from(self.shown_data, self.case)

    @cached_property
    def due_at(self) -> datetime | None:
        return due_at(self.step, self.drawn, self._due_key, self.data, self.zone)

    @property
    def has_hidden_due(self) -> bool:
        """Whether it may be due earlier, by data that the caller may not see."""
        deadlines = self.drawn.deadlines if self.drawn else ()
        return self.access < Access.READ and bool(self._due_key or any("${" in each for each in deadlines))

    @property
    def _due_key(self) -> str | None:
        return self.case.due_key(self.instance_id) or self.case.due_key(self.case.id)

    @property
    def is_overdue(self) -> bool:
        return self.step.waiting and self.due_at is not None and self.due_at < datetime.now(UTC)

    @property
    def follow_up_at(self) -> datetime | None:
        times = [note.follow_up_at for note in self.notes if note.follow_up_at]
        return datetime.fromtimestamp(times[-1], UTC) if times else None

    def could_take(self, person: Caller) -> bool:
        """Rule 7: handing over overrides neither the lane nor rules 2 and 3."""
        return person.may_act_in(self.process_id, self.lane) and not self._guard.bar(person, self.finishes)

    def why_stuck(self) -> str | None:
        """Set if no known user may finish it."""
        holders = self.case.people.holders(self.lane)
        is_meant = partial(
            is_meant_for, case=self.case, step=self.step, holder_is_barred=self._holder_is_barred
        )
        if any(is_meant(each) and self.could_take(each) for each in holders):
            return None
        if not holders:
            return say("Kein bekannter Benutzer hat diese Lane.", "No known user holds its lane.")
        if not any(map(self.could_take, holders)):
            return say(
                "Alle in dieser Lane haben den Fall gestartet oder schon daran gearbeitet.",
                "Everyone in its lane has started the case or worked on it before.",
            )
        starter = self.started_by or self.case.name_for(self.case.unknown_starter or "")
        whose = self.reserved_by or ", ".join(self.assigned_to) or starter
        return say(
            f"Sie liegt bei {whose}, kann dort aber nicht erledigt werden. "
            "hand-over-usertasks gibt sie frei.",
            f"It is with {whose}, who cannot finish it. hand-over-usertasks frees it.",
        )

    @property
    def _holder_is_barred(self) -> bool:
        return self._guard.bars_holder(self.finishes)

    @cached_property
    def _guard(self) -> Guard:
        return Guard(self.case, self.step, self.catalog)

    @cached_property
    def form(self) -> Form:
        return Form.of_task(
            self.step.form_fields,
            custom_form=self.step.has_custom_form,
            live=True,
            token=self.step.data,
            earlier=self.earlier,
            password_ids=self.password_ids,
            past=self.case.past_passwords,
            drawn=self.drawn.fields if self.drawn else (),
            tested=self.case.tests,
        )

    @cached_property
    def password_ids(self) -> frozenset[str]:
        if not self._drawn_password_ids:
            return frozenset()
        defaults = [field.default for field in self.step.form_fields]
        # A typed answer that happens to equal someone else's password is no copy of it.
        typed = typed_answers(self.step)
        others = {key: value for key, value in keyed(self.step.result).items() if key not in typed}
        held = [keyed(self.step.data), *self.earlier.values(), *defaults, *typed.values(), others]
        return with_copied_keys(self._drawn_password_ids, held, self.case.past_passwords, typed)

    def password_ids_among(self, given: Any) -> frozenset[str]:
        """By these values alone, so that showing them confirms no guess at another password."""
        return with_copied_keys(self._drawn_password_ids, given)

    def lasting_password_ids(self, values: Any) -> frozenset[str]:
        """The keys to hide in an answer. Unlike `password_ids`, they stay the same once it has ended."""
        ids, data = self._drawn_password_ids, keyed(self.step.data)
        return with_copied_keys(ids, data, self.case.past_passwords) | with_copied_keys(ids, [data, values])

    @property
    def _drawn_password_ids(self) -> frozenset[str]:
        return self.case.password_ids | {field.id for field in self.step.form_fields if field.is_password}

    @property
    def description(self) -> str:
        return self._text("description")

    @property
    def finished_message(self) -> str:
        return self._text("finishedMessage")

    @property
    def is_marked(self) -> bool:
        """Whether its diagram asks for a person's yes, or may: one that cannot be read counts as marked."""
        drawn = self.catalog.task(self.process_id, self.step.node_id) or self.drawn
        return not drawn or needs_confirmation(drawn)

    @cached_property
    def data(self) -> Any:
        hidden = self.step.data is None or self.access < Access.READ
        return masked_token({} if hidden else self.step.data, self.password_ids)

    @cached_property
    def values(self) -> Any:
        """What it was finished with. An engine may merge that into the task's data."""
        result, ids = self.step.result, {field.id for field in self.step.form_fields}
        if self.step.task_kind != "user" or not isinstance(result, dict):
            return {}
        typed = {
            key: value for key, value in result.items() if key in ids or not ids or self.step.has_custom_form
        }
        return without_bytes(masked(typed, self.password_ids))

    @cached_property
    def shown_data(self) -> Any:
        """All that results, filters and sums may use."""
        return without_bytes(self.data)

    @property
    def ids(self) -> dict[str, str]:
        return {"processModelId": self.process_id, "processInstanceId": self.instance_id, "taskId": self.id}

    @property
    def tool(self) -> str:
        """The tool that is listed for it, else the generic one."""
        entry = self.catalog.entries.get(self.process_id)
        for tool in entry.finish_tools if entry and entry.row.enabled else ():
            name = self.catalog.finish_name(tool)
            if tool.node_id == self.step.node_id and self.answers_to(name):
                return name
        return names.FINISH

    @property
    def names(self) -> tuple[str, ...]:
        """What hooks and rules know it by: its name when it began, and in the newest diagram."""
        newest = self.catalog.task(self.process_id, self.step.node_id)
        called = [self.step.name, newest.name] if newest else [self.step.name]
        each = (names.of_finish(self.process_id, self.step.node_id, name) for name in called)
        return tuple(dict.fromkeys(chain.from_iterable(each)))

    def answers_to(self, tool_name: str) -> bool:
        return names.finishes(tool_name, self.process_id, self.step.node_id, self.step.name)

    def _text(self, name: str) -> str:
        token = Token(self.step.data, self.password_ids, past=self.case.past_passwords)
        evaluated = token.without_files(str((self.step.config or {}).get(name) or ""))
        drawn = self.drawn.properties.get(name) if self.drawn else None
        return token.without_passwords(evaluated, drawn)
