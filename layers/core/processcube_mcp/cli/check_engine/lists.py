"""Assumptions about the engine's lists, tried on the cases that the other checks have left."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta

from processcube_mcp.cli.check_engine.findings import Assumptions, unless
from processcube_mcp.cli.check_engine.probe import IDS, Kind, Probe, answer, order
from processcube_mcp.engine.client import holding
from processcube_mcp.engine.paging import MAX_PAGE_SIZE
from processcube_mcp.engine.search_probe import NOWHERE
from processcube_mcp.json_values import Json

ASSUMPTIONS = Assumptions()
assume = ASSUMPTIONS.add

KINDS: tuple[Kind, ...] = ("steps", "instances")
_SHARED = ("processInstanceId", "processModelId")
_ID_FILTERS = {
    "steps": (*_SHARED, "flowNodeInstanceId", "flowNodeId", "flowNodeLane"),
    "instances": (
        *_SHARED,
        "parentProcessInstanceId",
        "correlationId",
        "ownerId",
        "processDefinitionId",
        "processModelHash",
    ),
}
_PAST, _FUTURE = "2000-01-01T00:00:00.000Z", "2999-01-01T00:00:00.000Z"


def _ids(kind: Kind, rows: list[Json]) -> set[str]:
    return {row[IDS[kind]] for row in rows}


def _filters(probe: Probe) -> Iterator[tuple[Kind, str, str, set[str], set[str]]]:
    """For each filter that the server sends: a value, the rows that it must give, and those it must not."""
    nothing = f"{probe.id}_Nothing"
    for kind in KINDS:
        rows = probe.listed(kind)
        everything = _ids(kind, rows)
        for name in _ID_FILTERS[kind]:
            member = "hash" if name == "processModelHash" else name
            yield kind, name, nothing, set(), everything
            if value := next((row[member] for row in rows if row.get(member)), None):
                having = _ids(kind, [row for row in rows if row.get(member) == value])
                yield kind, name, f"{nothing},{value}", having, set()
        # Only what has ended for good is compared, since the rest may still change.
        finished = _ids(kind, [row for row in rows if row["state"] == "finished"])
        yield kind, "state", "finished", finished, set()
        yield kind, "state", "running", set(), finished
        if kind == "steps":
            tasks = _ids(kind, [row for row in rows if row["flowNodeType"] == "bpmn:UserTask"])
            yield kind, "flowNodeType", "bpmn:ComplexGateway,bpmn:UserTask", tasks, everything - tasks
            continue
        for name in ("createdAfter", "createdBefore", "finishedAfter", "updatedAfter"):
            wide, narrow = (_PAST, _FUTURE) if name.endswith("After") else (_FUTURE, _PAST)
            yield kind, name, wide, finished, set()
            yield kind, name, narrow, set(), finished


def _naming(filters: list[str], what: str) -> str | None:
    return unless(not filters, f"{what}: {', '.join(dict.fromkeys(filters))}")


@assume("The next step shows at once", copes="It waits briefly, and a result may lack `next`.")
def no_delay(probe: Probe) -> str | None:
    return unless(not probe.had_to_wait, "some showed only on a later look")


@assume("No filter loses a row", breaks="Tasks or cases are missing from the server's answers.")
def filters_complete(probe: Probe) -> str | None:
    lossy = [
        f"{name} of {kind}"
        for kind, name, value, wanted, _ in _filters(probe)
        if wanted and wanted - _ids(kind, probe.listed(kind, **{name: value}))
    ]
    return _naming(lossy, "these do")


@assume("Filters are applied", copes="It checks every row itself, and reads more.")
def filters_applied(probe: Probe) -> str | None:
    ignored = [
        f"{name} of {kind}"
        for kind, name, value, _, unwanted in _filters(probe)
        if unwanted and unwanted & _ids(kind, probe.listed(kind, **{name: value}))
    ]
    return _naming(ignored, "these are ignored")


@assume("`offset` and `limit` select a page", breaks="Long lists end early, or cannot be read.")
def paging(probe: Probe) -> str | None:
    for kind in KINDS:
        first, second = (probe.page(kind, offset=offset, limit=1)[0] for offset in (0, 1))
        if len(first) != 1 or len(second) != 1 or _ids(kind, first) == _ids(kind, second):
            return f"one of them is ignored for {kind}"
    return None


def _cap(probe: Probe) -> int | None:
    length = len(probe.page("steps")[0])
    return length if length < min(len(probe.listed("steps")), MAX_PAGE_SIZE) else None


def _counts_the_page(probe: Probe) -> bool:
    return any(probe.page(kind, limit=1)[1] == 1 for kind in KINDS)


@assume("A page is as long as was asked", copes="It reads on, with more requests.")
def page_length(probe: Probe) -> str | None:
    cap = _cap(probe)
    return unless(cap is None, f"a page holds {cap} rows at most")


@assume("`totalCount` counts all matches", copes="It reads on, provided that pages are not capped.")
def total_count(probe: Probe) -> str | None:
    for kind in KINDS:
        known, total = len(probe.listed(kind)), probe.page(kind, limit=1)[1]
        if not isinstance(total, int) or total < known:
            return "it is missing" if total is None else "it counts fewer"
    return None


@assume(
    "The end of a list can be told from a capped page",
    breaks="Lists of tasks and cases end early, without notice. Lift the engine's limit on responses.",
)
def list_end(probe: Probe) -> str | None:
    return unless(
        not (_cap(probe) and _counts_the_page(probe)), "pages are capped, and the count is the page's"
    )


@assume("Lists are sorted as asked", breaks="Pages skip tasks and cases, or show the wrong ones first.")
def sorting(probe: Probe) -> str | None:
    first, last = probe.cases[0], probe.cases[-1]
    for direction in ("ASC", "DESC"):
        for kind in KINDS:
            rows = probe.listed(kind, sortSettings=order("createdAt", direction))
            cases = [row["processInstanceId"] for row in rows]
            if (cases.index(first) < cases.index(last)) != (direction == "ASC"):
                return f"{kind} are not sorted by `createdAt`"
    return None


@assume("Steps have `startedAt`, and instances `createdAt`", copes="Those without come last, with no age.")
def times(probe: Probe) -> str | None:
    members: dict[Kind, str] = {"steps": "startedAt", "instances": "createdAt"}
    lacking = [
        str(kind) for kind, name in members.items() if not all(row.get(name) for row in probe.listed(kind))
    ]
    return _naming(lacking, "some lack it")


@assume(
    "Only a change of an instance's state counts for `updatedAfter`",
    copes="It goes by the times of a case's steps.",
)
def updated_at(probe: Probe) -> str | None:
    case = probe.start("Form")
    task = probe.step(case, "Fill")
    # Another case runs meanwhile, which gives a time by the engine's own clock.
    other = probe.ended(probe.start("Each"))
    between = datetime.fromisoformat(other["finishedAt"]) - timedelta(milliseconds=1)
    probe.finish(task)
    probe.step(case, "Next")
    since = between.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return unless(
        case not in _ids("instances", probe.listed("instances", updatedAfter=since)),
        "a finished task counts too",
    )


def _hits(probe: Probe, text: str, token: str = "startToken") -> set[str]:
    found: list[Json] = []
    answer(lambda: found.extend(probe.listed("instances", **{token: json.dumps(holding(NOWHERE, text))})))
    return _ids("instances", found)


def _can_search(probe: Probe) -> bool:
    """The server asks the same before it leaves a search to the engine."""
    return bool(_hits(probe, '"'))


def _misses(probe: Probe, text: str) -> bool:
    return _can_search(probe) and probe.cases[0] not in _hits(probe, text)


@assume("The engine searches a token's JSON text", copes="It reads the cases itself, which is slower.")
def search_offered(probe: Probe) -> str | None:
    return unless(_can_search(probe), "a search is refused, or finds nothing")


@assume(
    "A search, if offered, finds parts of texts and numbers in start and end tokens",
    breaks="The search for cases misses them.",
)
def search(probe: Probe) -> str | None:
    misses_result = _can_search(probe) and not _hits(probe, "574", "endToken")
    return unless(not (misses_result or _misses(probe, "711") or _misses(probe, "ller")), "it misses a case")


@assume("A search leaves out what does not match", copes="It checks every hit, and reads more.")
def search_applied(probe: Probe) -> str | None:
    return unless(probe.cases[0] not in _hits(probe, probe.id), "it is ignored")


@assume(
    "A search, if offered, ignores case",
    copes="It reads the cases itself unless a number is sought, which is slower.",
)
def search_case(probe: Probe) -> str | None:
    return unless(not _misses(probe, "müller"), "it tells m from M")


@assume("A search, if offered, ignores the case of umlauts", copes="It asks for a part without umlauts.")
def search_umlauts(probe: Probe) -> str | None:
    return unless(not _misses(probe, "MÜller"), "it tells ü from Ü")
