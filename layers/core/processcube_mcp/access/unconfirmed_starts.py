"""Matches instances with the starts that have no instance on record, as after a lost reply.

A correlation id that we made up settles it. One that the caller chose may be on other instances too, which
then have to be told apart by payload, time, owner and our records.
"""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

from processcube_mcp.access.people import People
from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.credentials import ROOT_IDS
from processcube_mcp.engine.models import Instance
from processcube_mcp.engine.paging import everything
from processcube_mcp.limits import CLOCK_SLACK_SECONDS
from processcube_mcp.records.attempts import SETTLED_SECONDS, Attempt, fingerprint
from processcube_mcp.records.cases import CaseRecords

# Among the instances that a start may have made, this stands for none at all.
NO_INSTANCE = ""


@dataclass(frozen=True)
class UnconfirmedStarts:
    engine: Engine
    records: CaseRecords
    people: People

    async def made_by(self, attempt: Attempt) -> list[str]:
        """Empty if it has made no instance, and one id if it has made that. More mean that it is unclear."""
        is_shared = attempt.evidence.shared_correlation
        earliest, latest = _creation_times(attempt) if is_shared else (None, None)
        fetch = self.engine.instances(
            process_ids=[attempt.ids["processModelId"]],
            correlation_id=attempt.ids["correlationId"],
            started_after=earliest,
            started_before=latest,
            whole=True,
        )
        found = [each for each in await everything(fetch) if _could_have_made(attempt, each)]
        if not is_shared:
            return [each.id for each in found]
        verdicts = await asyncio.gather(*(self._has_made(attempt, each) for each in found))
        certain = [each.id for each, verdict in zip(found, verdicts, strict=True) if verdict]
        unclear = [each.id for each, verdict in zip(found, verdicts, strict=True) if verdict is None]
        return certain or ([*unclear, NO_INSTANCE] if unclear else [])

    async def maker_of(self, instance: Instance, announced: Attempt) -> Attempt | None:
        """`announced` is what is on record under the instance's process and correlation id."""
        if not announced.evidence.shared_correlation:
            return announced if _could_have_made(announced, instance) else None
        if instance.is_abridged:
            instance = await self.engine.instance(instance.id) or instance
        possible = [each for each in await self._makers(instance) if await self._is_owner(each, instance)]
        created = instance.started_at.timestamp() if instance.started_at else 0
        # Equal starts are sent so far apart that only one fits, unless the engine gives no time.
        return min(possible, key=lambda each: (each.at > created, abs(each.at - created)), default=None)

    async def _has_made(self, attempt: Attempt, instance: Instance) -> bool | None:
        """None where that cannot be told."""
        if starter := (await self.records.get(instance.id)).starter:
            return starter.attempt == attempt.writer
        if not (is_owner := await self._is_owner(attempt, instance)):
            return is_owner
        return None if any(each.writer != attempt.writer for each in await self._makers(instance)) else True

    async def _makers(self, instance: Instance) -> list[Attempt]:
        """The starts that fit it, without those that are known to have made another instance."""
        start = instance.process_id, instance.correlation_id or "", fingerprint(instance.payload or {})
        if not await self.records.unconfirmed_start(start):
            return []
        before = instance.started_at.timestamp() + CLOCK_SLACK_SECONDS if instance.started_at else 0
        equal = await self.records.lists.equal_starts(start, before)
        fitting = [each for each in equal if _could_have_made(each, instance)]
        made = await asyncio.gather(*map(self._confirmed_instance, fitting))
        return [each for each, id in zip(fitting, made, strict=True) if id in (None, instance.id)]

    async def _confirmed_instance(self, attempt: Attempt) -> str | None:
        just_after = attempt.at, f"{attempt.writer}~"
        listed = await self.records.lists.newest_starts(attempt.caller, just_after, 1)
        return next((each.instance_id for each in listed if each.id == attempt.writer), None)

    async def _is_owner(self, attempt: Attempt, instance: Instance) -> bool | None:
        """Whether it was started under the identity that sent the attempt. None where that cannot be told."""
        people, service_ids = await self.people.directory(attempt.caller), self.engine.service_ids()
        if service_ids == ROOT_IDS and instance.started_by_root:
            return True
        # With ENGINE_IDENTITY=caller there are no service ids.
        own_ids = (service_ids - ROOT_IDS) or service_ids or {people.user(attempt.caller).engine_id}
        if instance.owner_id in own_ids:
            return True
        # An id that is no known user's may be the engine's name for us.
        return False if people.engine_user(instance.owner_id) else None


def _could_have_made(attempt: Attempt, instance: Instance) -> bool:
    ours = (attempt.ids["processModelId"], attempt.ids["correlationId"], None)
    if (instance.process_id, instance.correlation_id, instance.parent_id) != ours:
        return False
    if not attempt.evidence.shared_correlation:
        return True
    earliest, latest = _creation_times(attempt)
    in_time = not instance.started_at or earliest <= instance.started_at <= latest
    return in_time and fingerprint(instance.payload or {}) == attempt.evidence.sent


def _creation_times(attempt: Attempt) -> tuple[datetime, datetime]:
    """Between these, by the engine's clock, its instance can have been created."""
    earliest, latest = attempt.at - CLOCK_SLACK_SECONDS, attempt.at + SETTLED_SECONDS
    return datetime.fromtimestamp(earliest, UTC), datetime.fromtimestamp(latest, UTC)
