"""Reads what the rules need to know of a case, in few round trips however many cases are asked for."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from processcube_mcp.access.caller import comparable
from processcube_mcp.access.case import UNKNOWN_LANE, Case, Finish, inherits, lane_in, subject_template
from processcube_mcp.access.past_passwords import PastPasswords
from processcube_mcp.access.people import People
from processcube_mcp.access.unconfirmed_starts import UnconfirmedStarts
from processcube_mcp.bpmn.model import Process
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.catalog.versions import Versions
from processcube_mcp.engine.client import Engine, fits_a_filter
from processcube_mcp.engine.models import Instance, Step
from processcube_mcp.records.attempts import SETTLED_SECONDS, Attempt
from processcube_mcp.records.caller_lists import StartId
from processcube_mcp.records.cases import Act, CaseRecord, CaseRecords, Starter

T = TypeVar("T")
Diagrams = dict[str, Process | None]


@dataclass
class _Read:
    instances: dict[str, Instance | None] = field(default_factory=dict)
    children: dict[str, list[Instance]] = field(default_factory=dict)
    ended_tasks: dict[str, list[Step]] = field(default_factory=dict)
    # By the id of the instance that each has called.
    call_activities: dict[str, Step] = field(default_factory=dict)
    # The ids of the tasks that this request has finished, and of its caller, which `ended_tasks` may lack.
    just_finished: set[tuple[str, str]] = field(default_factory=set)


class Cases:
    """Serves one request, and reads nothing twice that cannot have changed."""

    def __init__(
        self, catalog: Catalog, engine: Engine, versions: Versions, records: CaseRecords, people: People
    ) -> None:
        self.records = records
        self._catalog = catalog
        self._engine = engine
        self._versions = versions
        self._people = people
        self._starts = UnconfirmedStarts(engine, records, people)
        self._passwords = PastPasswords(engine)
        self._read = _Read()

    def anew(self) -> "Cases":
        """For one page of a long search, so that what is read for it does not stay in memory."""
        return Cases(self._catalog, self._engine, self._versions, self.records, self._people)

    async def instance(self, instance_id: str) -> Instance | None:
        """As it is now. Large data is abridged."""
        self._read.instances[instance_id] = next(iter(await self._engine.outlines(instance_id)), None)
        return self._read.instances[instance_id]

    def remember(self, instance: Instance) -> None:
        self._read.instances[instance.id] = instance

    def remember_finish(self, step: Step, caller_id: str) -> None:
        self._read.just_finished.add((step.id, caller_id))

    async def read_ahead(self, instance_id: str) -> None:
        """Reads an instance's records beside whatever else is read of it."""
        if not fits_a_filter(instance_id):
            return
        known = instance_id in self._read.instances
        record = self.record_of(instance_id) if known else self.records.get(instance_id)
        await asyncio.gather(record, self._people.directory())

    async def family(
        self, instance_id: str, steps_of: Callable[[str], Awaitable[list[Step]]] | None = None
    ) -> tuple[set[str], list[Step]]:
        """The ids of an instance and of all below it now, with their steps."""
        # By parent ids, level by level: unrelated runs can share a correlation id.
        ids, level = {instance_id}, {instance_id}
        steps: list[Step] = []
        while level:
            found, children = await asyncio.gather(
                asyncio.gather(*map(steps_of, level) if steps_of else ()),
                self._read_children(level),
            )
            steps += (step for each in found for step in each)
            level = {child.id for child in children} - ids
            ids |= level
        return ids, steps

    async def read_for(self, steps: Iterable[Step], with_history: Callable[[Step], bool]) -> None:
        """Asks at once for all that the steps give away of their cases, which saves round trips."""
        ids, parents, histories, starts = set[str](), set[str](), set[str](), dict[str, StartId]()
        with_passwords = set[str]()
        for step in (each for each in steps if each.instance_id not in self._read.instances):
            entry = self._catalog.entries.get(step.process_id)
            line = list(filter(None, (step.instance_id, step.parent_instance_id)))
            ids.update(line)
            parents.update(line if entry and entry.row.has_children else line[1:])
            histories.update(line if with_history(step) else ())
            with_passwords.update(line if self._catalog.password_ids(step.process_id) else ())
            starts[line[-1]] = step.process_id, step.correlation_id or ""
        await asyncio.gather(
            self._read_instances(ids),
            self._read_children(parents - self._read.children.keys()),
            self._read_ended_tasks(histories),
            self._passwords.read_ahead(list(with_passwords)),
            self.records.read(starts, starts.values()),
            self._people.directory(),
        )

    async def of_step(self, step: Step, *, with_history: bool = False) -> Case:
        if step.instance_id not in self._read.instances:
            await self.read_for([step], lambda step: with_history)
        case = await self.of(step.instance_id, step.process_id, with_history=with_history)
        return await self.with_past_passwords(case, step)

    async def with_past_passwords(self, case: Case, reached: Step | None = None) -> Case:
        """For showing any data but its start payload."""
        if not case.password_ids:
            return case
        past = await self._passwords.of(case.instances, case.password_ids, reached)
        return replace(case, past_passwords=past)

    async def of(self, instance_id: str, process_id: str, *, with_history: bool = False) -> Case:
        """`with_history` reads ahead what `finishes` will need."""
        diagrams = await self._diagrams(instance_id, process_id)
        instances = {id: instance for id in diagrams if (instance := self._read.instances.get(id))}
        root, *below = diagrams
        if below:
            history = self._read_ended_tasks(diagrams if with_history else ())
            await asyncio.gather(
                self._read_call_activities(diagrams, instances), self.record_of(root), history
            )
        call_lanes, call_paths = self._calls(diagrams, instances)
        unreadable = await _all(self._engine.steps_of(id) for id, process in diagrams.items() if not process)
        steps = [step for each in unreadable for step in each]
        typed = {field.id for step in steps for field in step.form_fields if field.is_password}
        record = await self.record_of(root)
        actors = {act.caller for act in record.acts} | ({record.starter.caller} if record.starter else set())
        people = await self._people.directory(*actors)
        outermost, policy = instances.get(root), self._people.policy
        has_several_lanes = len(self._lanes(diagrams, instances, steps)) > 1
        # In ENGINE_IDENTITY=caller, the owner of a case that we started is the person.
        owner = outermost and (outermost.started_by_root or record.starter) and outermost.owner_id
        is_person = record.starter and owner == people.user(record.starter.caller).engine_id
        return Case(
            id=root,
            record=record,
            diagrams=diagrams,
            instances=instances,
            other_password_ids=self._catalog.password_ids(process_id) | typed,
            call_lanes=call_lanes,
            call_paths=call_paths,
            has_several_lanes=has_several_lanes,
            start_lane=await self._start_lane(outermost, diagrams[root]) if has_several_lanes else None,
            subject_template=subject_template(outermost.process_id, self._catalog, policy)
            if outermost
            else None,
            people=people,
            policy=policy,
            service_ids=self._engine.service_ids() | ({owner} if owner and not is_person else set()),
        )

    async def finished_tasks(self, case: Case) -> list[Step]:
        return [step for step in await self.ended_tasks(case) if step.state == "finished"]

    async def ended_tasks(self, case: Case) -> list[Step]:
        """Also those that a withdrawal or a boundary event cut short."""
        await self._read_ended_tasks(case.diagrams)
        return [step for id in case.diagrams for step in self._read.ended_tasks[id]]

    async def finishes(self, case: Case, steps: Iterable[Step] | None = None) -> list[Finish]:
        """Who finished these tasks or, by default, all of the case, here or in the portal."""
        acts = defaultdict[str, list[Act]](list)
        for act in (act for act in case.record.acts if act.kind == "finish"):
            acts[act.step_id].append(act)

        async def sender_of(step: Step) -> str | None:
            """An answer that never arrived stays on record, and someone else may have answered since."""
            earliest = earliest_cause(step)
            if len(callers := {act.caller for act in acts[step.id] if act.at > earliest}) == 1:
                return callers.pop()
            # Of several who tried, only one got to send. Format 1 has no acts.
            sent = await self.records.sent_finish(step.id)
            return sent.caller if sent and (sent.stage == "done" or sent.at > earliest) else None

        async def finish(step: Step) -> Finish:
            if not (person := case.engine_user(step.finished_by)):
                sender = await sender_of(step)
                person = case.people.user(sender) if sender else None
            return Finish(step.id, case.node_of(step), case.lane_of(step), case.decisions_of(step), person)

        steps = await self.finished_tasks(case) if steps is None else steps
        done = await _all(finish(step) for step in steps if step.task_kind and step.state == "finished")
        ids = {each.step_id for each in done}
        return done + [
            each._replace(
                is_pending=(each.step_id, each.person and each.person.id) not in self._read.just_finished
            )
            for each in case.finishes_in(case.record.acts)
            if each.step_id not in ids
        ]

    async def record_of(self, instance_id: str) -> CaseRecord:
        """With the starter also of a start that was sent and never answered."""
        if not (instance := await self._known(instance_id)):
            return await self.records.get(instance_id)
        start = instance.process_id, instance.correlation_id or ""
        if not (record := self.records.known(instance_id)):
            await asyncio.gather(self.records.read([instance_id], [start]), self._people.directory())
            record = await self.records.get(instance_id)
        if record.starter or not (attempt := await self.records.unconfirmed_start(start)):
            return record
        if maker := await self._starts.maker_of(instance, attempt):
            return replace(record, starter=Starter(maker.caller, maker.writer))
        return record

    async def made_by(self, attempt: Attempt) -> list[str]:
        """The instances that an unanswered start may have made. Only a single one is certain."""
        return await self._starts.made_by(attempt)

    async def _diagrams(self, instance_id: str, process_id: str) -> Diagrams:
        line = {instance_id: process_id}
        instance = await self._known(instance_id)
        while instance and instance.parent_id and (instance := await self._known(instance.parent_id)):
            line[instance.id] = instance.process_id
        diagrams: Diagrams = {}
        level = dict(reversed(line.items()))
        while level:
            diagrams |= zip(level, await _all(self._diagram(*each) for each in level.items()), strict=True)
            parents = [each for each in level if not (process := diagrams[each]) or process.has_children]
            await self._read_children([each for each in parents if each not in self._read.children])
            children = (child for each in parents for child in self._read.children[each])
            level = {child.id: child.process_id for child in children if child.id not in diagrams}
        return diagrams

    def _lanes(self, diagrams: Diagrams, instances: dict[str, Instance], steps: list[Step]) -> set[str]:
        """Also those of the processes that the case has yet to call."""
        root, *below = diagrams.values()
        lanes = {*(root.lanes if root else ()), *(step.lane for step in steps)}
        unreadable = [each.process_id for id, each in instances.items() if not diagrams[id]]
        named = [id for each in diagrams.values() if each for id in each.called_processes] + unreadable
        entries = filter(None, map(self._catalog.entries.get, self._catalog.with_called(named)))
        for process in (*filter(None, below), *(entry.process for entry in entries)):
            lanes.update(lane for lane in process.lanes if not inherits(process, lane, self._people.policy))
        return {comparable(lane) for lane in lanes if lane}

    async def _start_lane(self, instance: Instance | None, process: Process | None) -> str | None:
        events = process.start_events if process else ()
        used = [event for event in events if instance and event.id == instance.start_event_id]
        if len(lanes := {event.lane for event in used or events}) == 1:
            return lanes.pop()
        for step in await self._engine.steps_of(instance.id) if instance else ():
            if step.type == "bpmn:StartEvent":
                return step.lane or (process.node_lanes.get(step.node_id) if process else None)
        return None

    def _possible_calls(self, diagrams: Diagrams, child: Instance) -> list[str]:
        """The shapes that may have called an instance. One may name its process by an expression."""
        calls = parent.calls if (parent := diagrams.get(child.parent_id or "")) else {}
        nodes = [n for n, id in calls.items() if id == child.process_id or id not in self._catalog.entries]
        return nodes or list(calls)

    async def _read_call_activities(self, diagrams: Diagrams, instances: dict[str, Instance]) -> None:
        """Only where the diagram leaves open which one called."""
        known = self._read.call_activities
        called = (each for each in instances.values() if not (each.sub_process_id or each.id in known))
        parents = {c.parent_id for c in called if c.parent_id and len(self._possible_calls(diagrams, c)) != 1}
        for steps in await _all(map(self._engine.steps_of, parents)):
            known.update({step.child_instance_id: step for step in steps if step.child_instance_id})

    def _calls(
        self, diagrams: Diagrams, instances: dict[str, Instance]
    ) -> tuple[dict[str, str | None], dict[str, str]]:
        """A case's `call_lanes` and `call_paths`."""
        lanes: dict[str, str | None] = {}
        paths: dict[str, str] = {}
        for child in instances.values():
            if not (parent_id := child.parent_id):
                continue
            above = paths.get(parent_id, "")
            if child.sub_process_id:
                lanes[child.id], paths[child.id] = lanes.get(parent_id), above
                continue
            step = self._read.call_activities.get(child.id)
            nodes = [step.node_id] if step else self._possible_calls(diagrams, child)
            live_lane = step.lane if step else ""
            possible = {lane_in(diagrams, lanes, self._people.policy, parent_id, n, live_lane) for n in nodes}
            lanes[child.id] = possible.pop() if len(possible) == 1 else UNKNOWN_LANE
            paths[child.id] = f"{above}{nodes[0] if len(nodes) == 1 else child.id}>"
        return lanes, paths

    async def _diagram(self, instance_id: str, process_id: str) -> Process | None:
        instance, entry = self._read.instances.get(instance_id), self._catalog.entries.get(process_id)
        version = instance.hash if instance else None
        if entry and self._catalog.was_read_at(entry, version):
            return entry.process
        return (await self._versions.run_by(instance_id, version, self._engine)).get(process_id)

    async def _known(self, instance_id: str) -> Instance | None:
        return self._read.instances.get(instance_id) or await self.instance(instance_id)

    async def _read_instances(self, ids: Iterable[str]) -> None:
        unread = [id for id in ids if not self._read.instances.get(id)]
        for id, found in zip(unread, await self._engine.outlines.many(unread), strict=True):
            self._read.instances[id] = next(iter(found), None)

    async def _read_children(self, ids: Collection[str]) -> list[Instance]:
        """As they are now."""
        found = await self._engine.children_of.many(ids)
        self._read.children |= zip(ids, found, strict=True)
        children = [child for each in found for child in each]
        self._read.instances |= {child.id: child for child in children}
        return children

    async def _read_ended_tasks(self, ids: Iterable[str]) -> None:
        unread = [id for id in ids if id not in self._read.ended_tasks]
        for id, steps in zip(unread, await self._engine.ended_tasks_of.many(unread), strict=True):
            self._read.ended_tasks[id] = [step for step in steps if step.task_kind and not step.waiting]


def earliest_cause(step: Step) -> float:
    """What was sent before this time has not ended the step."""
    return step.ended_at.timestamp() - SETTLED_SECONDS if step.ended_at else 0


async def _all(reads: Iterable[Awaitable[T]]) -> list[T]:
    """Most cases have one instance, for which `gather` would cost more than all else."""
    listed = list(reads)
    return await asyncio.gather(*listed) if len(listed) > 1 else [await each for each in listed]
