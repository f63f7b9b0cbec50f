"""The engine's operations. It checks nobody's rights: `access` does."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from pydantic import BaseModel, ValidationError

from processcube_mcp.engine.errors import EngineRefusal, EngineUnavailable, OutcomeUnknown
from processcube_mcp.engine.models import TASK_KINDS, DataObject, DeployedDefinition, Instance, Step
from processcube_mcp.engine.paging import MAX_PAGE_SIZE, Fetch, Page, everything
from processcube_mcp.engine.transport import TooLarge, Transport
from processcube_mcp.json_values import Json, abridged, as_json, present
from processcube_mcp.language import say
from processcube_mcp.shared_requests import Shared, lookup

Model = TypeVar("Model", bound=BaseModel)
Filter = str | Sequence[str] | datetime | Json | None

IDS_PER_REQUEST = 50
# They make a URL of 4 KB, half of what common proxies take.
UUIDS_PER_REQUEST = 100
MAX_ID_LENGTH = 200
# A larger page is asked for again with fewer items. Many look-ups run at once, so theirs are smaller.
LIST_BYTES = 16_000_000
LOOKUP_BYTES = 4_000_000
# The data on a page up to this size is never abridged.
UNABRIDGED_BYTES = 500_000
OLDEST_FIRST = json.dumps({"sortBy": "createdAt", "sortDir": "ASC"}, separators=(",", ":"))
NEWEST_FIRST = OLDEST_FIRST.replace("ASC", "DESC")
ENDED = ("finished", "terminated", "canceled")
TASK_PATHS = {"user": "user_tasks", "manual": "manual_tasks", "plain": "untyped_tasks"}


class Engine:
    """Serves one request. Lists may hold more than a filter asked for, so callers check what they get."""

    def __init__(self, transport: Transport, service_ids: Callable[[], frozenset[str]] = frozenset) -> None:
        self._transport = transport
        self.service_ids = service_ids
        self._step = _lookup(
            lambda ids: self._steps(whole=True, flowNodeInstanceId=ids), lambda step: step.id
        )
        self._instance = _lookup(
            lambda ids: self._instances(whole=True, processInstanceId=ids), lambda i: i.id
        )
        # These take an instance's id, a space, and the id of a node or a data object.
        self.steps_at = _lookup(
            lambda keys: self._steps(whole=True, state="finished", **_pairs(keys, "flowNodeId")),
            lambda step: f"{step.instance_id} {step.node_id}",
        )
        self.data_objects = _lookup(
            lambda keys: self._list(
                "/data_object_instances/query",
                "dataObjectInstances",
                DataObject,
                _pairs(keys, "dataObjectId"),
            ),
            lambda each: f"{each.instance_id} {each.id}",
        )
        # These give large data abridged, except that of waiting tasks.
        self.steps_of = self._steps_by("processInstanceId", lambda step: step.instance_id)
        self.ended_tasks_of = self._steps_by(
            "processInstanceId",
            lambda step: step.instance_id,
            state=ENDED,
            flowNodeType=list(TASK_KINDS),
        )
        self.unfinished_steps_of = self._steps_by(
            "processInstanceId", lambda step: step.instance_id, state=("running", "suspended", "error")
        )
        self.outlines = self._instances_by("processInstanceId", lambda instance: instance.id)
        self.children_of = self._instances_by("parentProcessInstanceId", lambda instance: instance.parent_id)

    @property
    def seconds_waited(self) -> float:
        return self._transport.seconds_waited

    async def definitions(self, *, with_xml: bool) -> list[DeployedDefinition]:
        # Nobody waits for this list, and a short one would cost tools, so the engine's count is not trusted.
        return await everything(
            self._definitions(with_xml=with_xml), 100 if with_xml else 500, until_empty=True
        )

    async def first_definitions(self, limit: int) -> list[DeployedDefinition]:
        fetch = self._definitions(with_xml=False)
        found = list[DeployedDefinition]()
        # The engine may cap its pages.
        while len(found) < limit:
            page = await fetch(len(found), limit - len(found))
            found += page.items
            if page.last:
                break
        return found

    async def definition(self, definition_id: str) -> DeployedDefinition | None:
        return await self._definition(f"/process_definitions/{_segment(definition_id)}")

    async def definition_run_by(self, instance_id: str) -> DeployedDefinition | None:
        return await self._definition(f"/process_instances/{_segment(instance_id)}/process_definition")

    async def step(self, step_id: str) -> Step | None:
        return next(iter(await self._step(step_id)), None)

    async def instance(self, instance_id: str) -> Instance | None:
        return next(iter(await self._instance(instance_id)), None)

    def open_tasks(
        self,
        *,
        process_ids: Sequence[str] = (),
        node_ids: Sequence[str] = (),
        instance_ids: Sequence[str] = (),
    ) -> Fetch[Step]:
        """Oldest first."""
        return self._steps(
            whole=True,
            flowNodeType=list(TASK_KINDS),
            state="suspended",
            processModelId=process_ids,
            flowNodeId=node_ids,
            processInstanceId=instance_ids,
        )

    def ended_tasks(
        self, *, process_ids: Sequence[str] = (), node_ids: Sequence[str] = (), lanes: Sequence[str] = ()
    ) -> Fetch[Step]:
        """Newest first. Large data is abridged."""
        filters: dict[str, Filter] = {"flowNodeType": list(TASK_KINDS), "state": ENDED}
        filters |= {"processModelId": process_ids, "flowNodeId": node_ids, "flowNodeLane": lanes}
        return self._list("/flow_node_instances", "flowNodeInstances", Step, filters, NEWEST_FIRST, False)

    def instances(
        self,
        *,
        ids: Sequence[str] = (),
        process_ids: Sequence[str] = (),
        definition_ids: Sequence[str] = (),
        hashes: Sequence[str] = (),
        owner_id: str | None = None,
        correlation_id: str | None = None,
        state: str | None = None,
        started_after: datetime | None = None,
        started_before: datetime | None = None,
        ended_after: datetime | None = None,
        ended_before: datetime | None = None,
        updated_after: datetime | None = None,
        in_payload: Sequence[str] = (),
        in_result: Sequence[str] = (),
        oldest_first: bool = False,
        whole: bool = False,
    ) -> Fetch[Instance]:
        """Newest first by default. Large data is abridged, unless it is wanted whole."""
        return self._instances(
            whole=whole,
            order=OLDEST_FIRST if oldest_first else NEWEST_FIRST,
            processInstanceId=ids,
            processModelId=process_ids,
            processDefinitionId=definition_ids,
            processModelHash=hashes,
            ownerId=owner_id,
            correlationId=correlation_id,
            state=state,
            createdAfter=started_after,
            createdBefore=started_before,
            finishedAfter=ended_after,
            finishedBefore=ended_before,
            updatedAfter=updated_after,
            startToken=holding(*in_payload),
            endToken=holding(*in_result),
        )

    async def start(self, process_id: str, start_event_id: str, correlation_id: str, payload: Any) -> str:
        body = {
            "processModelId": process_id,
            "startEventId": start_event_id,
            "correlationId": correlation_id,
            "initialToken": payload,
            "returnOn": 1,
        }
        match await self._transport.write("POST", f"/process_models/{_segment(process_id)}/start", body):
            case {"processInstanceId": str(instance_id)}:
                return instance_id
        raise OutcomeUnknown(_unexpected())

    async def finish(self, task: Step, values: dict[str, Any]) -> None:
        path = f"/{TASK_PATHS[TASK_KINDS[task.type]]}/{_segment(task.id)}/finish"
        await self._transport.write("PUT", path, values)

    async def reserve(self, task_id: str, user_id: str) -> None:
        path = f"/user_tasks/{_segment(task_id)}/reserve"
        await self._transport.write("PUT", path, {"actualOwnerId": user_id})

    async def cancel_reservation(self, task_id: str) -> None:
        await self._transport.write("DELETE", f"/user_tasks/{_segment(task_id)}/cancel-reservation", None)

    async def send_message(self, name: str, instance_id: str, payload: Any) -> None:
        path = f"/messages/{_segment(name)}/trigger?process_instance_id={_segment(instance_id)}"
        await self._transport.write("POST", path, payload)

    async def terminate(self, instance_id: str) -> None:
        await self._transport.write("PUT", f"/process_instances/{_segment(instance_id)}/terminate", {})

    async def retry(
        self, instance_id: str, *, step_id: str | None = None, token: Any = None, latest_version: bool = False
    ) -> None:
        """The token replaces that of the step, which must be the instance's own."""
        options = present(
            {"flow_node_instance_id": step_id, "update_process_model": latest_version and "true"}
        )
        path = f"/process_instances/{_segment(instance_id)}/retry?{urlencode(options)}".removesuffix("?")
        await self._transport.write("PUT", path, {} if token is None else {"newStartToken": token})

    async def _definition(self, path: str) -> DeployedDefinition | None:
        try:
            return _parse(DeployedDefinition, await self._transport.read(f"{path}?includeXml=true"))
        except EngineRefusal as refusal:
            if refusal.status != 404:
                raise
            return None

    def _definitions(self, *, with_xml: bool) -> Fetch[DeployedDefinition]:
        query: dict[str, Filter] = {"includeXml": str(with_xml).lower()}
        return self._list("/process_definitions", "processDefinitions", DeployedDefinition, query)

    def _steps_by(
        self, by: str, id_of: Callable[[Step], str | None], **filters: Filter
    ) -> Shared[str, list[Step]]:
        return _lookup(lambda ids: self._steps(whole=False, **filters, **{by: ids}), id_of)

    def _instances_by(self, by: str, id_of: Callable[[Instance], str | None]) -> Shared[str, list[Instance]]:
        return _lookup(lambda ids: self._instances(whole=False, order=NEWEST_FIRST, **{by: ids}), id_of)

    def _steps(self, *, whole: bool, **filters: Filter) -> Fetch[Step]:
        return self._list("/flow_node_instances", "flowNodeInstances", Step, filters, OLDEST_FIRST, whole)

    def _instances(self, *, whole: bool, order: str = NEWEST_FIRST, **filters: Filter) -> Fetch[Instance]:
        filters["includeXml"] = "false"
        return self._list("/process_instances/query", "processInstances", Instance, filters, order, whole)

    def _list(
        self,
        path: str,
        plural: str,
        model: type[Model],
        filters: dict[str, Filter],
        order: str = "",
        whole: bool = True,
    ) -> Fetch[Model]:
        query = [f"{name}={text}" for name, value in filters.items() if (text := _filter_text(value))]
        query += ["includeCount=true", *([f"sortSettings={quote(order, safe='')}"] if order else [])]
        budget, fitting = LIST_BYTES if whole else LOOKUP_BYTES, MAX_PAGE_SIZE

        async def fetch(offset: int, wanted: int) -> Page[Model]:
            nonlocal fitting
            limit = wanted if fitting == MAX_PAGE_SIZE else min(wanted, fitting)
            window = f"offset={offset}&limit={limit}" if offset else f"limit={limit}"
            try:
                # Pages overlap by one, so two items are the least with which a scan gets on.
                reply, size = await self._transport.read_sized(
                    f"{path}?{'&'.join(query)}&{window}", budget if limit > 2 else None
                )
            except TooLarge as large:
                # The reply may have held far fewer items than the limit, so only one guess is made.
                guess = min(limit // 2, _fitting(limit, large.size, budget))
                fitting = max(2, guess) if fitting == MAX_PAGE_SIZE else 2
                return await fetch(offset, wanted)
            if not isinstance(reply, dict) or not isinstance(items := reply.get(plural), list):
                raise EngineUnavailable(_unexpected())
            total = count if isinstance(count := reply.get("totalCount"), int) else None
            # A full page is never taken for the last, in case the count is only that of the page.
            at_end = len(items) == 1 if total is None else offset + len(items) == total
            last = (at_end and len(items) < limit) or not items
            if fitting < MAX_PAGE_SIZE:
                fitting = max(2, min(MAX_PAGE_SIZE, fitting * 4, _fitting(len(items), size, budget)))
            if not whole and size > UNABRIDGED_BYTES:
                items = [item if _is_open_task(item) else _abridged(item) for item in items]
            return Page([_parse(model, item) for item in items], last, total, shrunk=limit < wanted)

        return fetch


def _fitting(count: int, size: int, budget: int) -> int:
    """How many such items fit the budget, with room to spare."""
    return count * budget * 3 // (4 * size)


def _is_open_task(item: Any) -> bool:
    return (
        isinstance(item, dict) and item.get("state") == "suspended" and item.get("flowNodeType") in TASK_KINDS
    )


def _abridged(item: Any) -> Any:
    short = abridged(item)
    return item if short == item or not isinstance(short, dict) else short | {"is_abridged": True}


def holding(*texts: str) -> Json | None:
    """Matches a token whose JSON text, keys and files included, has one of them."""
    terms = [{"searchString": text, "partialMatch": True, "caseSensitive": False} for text in texts]
    return {"operator": "or", "searchParams": terms} if texts else None


def fits_a_filter(text: str) -> bool:
    """The engine splits a filter at commas, may ignore an empty one, and takes no endless URL."""
    return 0 < len(text) <= MAX_ID_LENGTH and "," not in text


def in_groups(ids: Iterable[str]) -> list[list[str]]:
    """As many as one request takes."""
    listed = sorted(ids)
    return [listed[at : at + IDS_PER_REQUEST] for at in range(0, len(listed), IDS_PER_REQUEST)]


def _lookup(
    query: Callable[[list[str]], Fetch[Model]], id_of: Callable[[Model], str | None]
) -> Shared[str, list[Model]]:
    async def fetch(ids: list[str]) -> list[Model]:
        # All of the engine's own ids fit, so any other is unknown.
        usable = list(filter(fits_a_filter, ids))
        return await everything(query(usable)) if usable else []

    return lookup(fetch, id_of, UUIDS_PER_REQUEST)


def _pairs(keys: list[str], name: str) -> dict[str, Filter]:
    instances, others = (sorted({key.partition(" ")[part] for key in keys}) for part in (0, 2))
    return {"processInstanceId": instances, name: others}


def _filter_text(value: Filter) -> str:
    if isinstance(value, dict):
        return quote(as_json(value), safe="")
    if isinstance(value, datetime):
        value = value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    items = [value] if isinstance(value, str) else value or []
    # The engine would split or refuse any other, so the filter is left to the caller's own check.
    return ",".join(quote(item, safe="") for item in items) if all(map(fits_a_filter, items)) else ""


def _segment(text: str) -> str:
    if text in ("", ".", ".."):
        raise EngineRefusal(404)
    return quote(text, safe="")


def _parse(model: type[Model], content: Any) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError:
        raise EngineUnavailable(_unexpected()) from None


def _unexpected() -> str:
    return say("die Antwort hat eine unerwartete Form", "the answer has an unexpected shape")
