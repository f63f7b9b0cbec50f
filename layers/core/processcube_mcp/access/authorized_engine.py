"""The engine as one caller may use it, for the length of one request."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property

from processcube_mcp.access.acts import Acts
from processcube_mcp.access.caller import Caller
from processcube_mcp.access.case_data import CaseData
from processcube_mcp.access.cases import Cases
from processcube_mcp.access.history import History
from processcube_mcp.access.instances import Instances
from processcube_mcp.access.people import People
from processcube_mcp.access.processes import Processes
from processcube_mcp.access.tasks import Tasks
from processcube_mcp.access.text_search import Text, TextSearch
from processcube_mcp.catalog.snapshot import Catalog
from processcube_mcp.catalog.versions import Versions
from processcube_mcp.deadline import Deadline
from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.connection import Connection
from processcube_mcp.engine.search_probe import SearchProbe
from processcube_mcp.records.attempts import Attempts
from processcube_mcp.records.cases import CaseRecords
from processcube_mcp.records.notes import Notes
from processcube_mcp.records.rate_limit import RateLimit
from processcube_mcp.records.table import RecordTable


@dataclass(frozen=True)
class Backends:
    """What outlasts a request."""

    connection: Connection
    records: RecordTable
    people: People
    # Seals what a caller must hand back unread.
    secret: Callable[[], Awaitable[str]]
    zone: tzinfo
    # Empty where there is no browser page.
    page_url: str
    writes_per_minute: int
    versions: Versions = field(default_factory=Versions)
    search_probe: SearchProbe = field(default_factory=SearchProbe)

    def for_caller(self, caller: Caller, catalog: Catalog) -> "AuthorizedEngine":
        return AuthorizedEngine(caller, catalog, self)


class AuthorizedEngine:
    """What is forbidden looks the same as what does not exist. Writes take only what a read let through."""

    def __init__(self, caller: Caller, catalog: Catalog, backends: Backends) -> None:
        self.caller = caller
        self.catalog = catalog
        self.people = backends.people
        self.secret = backends.secret
        self.zone = backends.zone
        self._backends = backends

    @property
    def seconds_waited(self) -> float:
        return self._engine.seconds_waited if "_engine" in vars(self) else 0

    @cached_property
    def processes(self) -> Processes:
        return Processes(self.caller, self.catalog, self._engine)

    @cached_property
    def tasks(self) -> Tasks:
        notes, page_url = (
            Notes(self._backends.records),
            "" if self.caller.machine else self._backends.page_url,
        )
        return Tasks(self.caller, self.catalog, self._engine, self.cases, notes, self.zone, page_url)

    @cached_property
    def instances(self) -> Instances:
        return Instances(self.caller, self.catalog, self._engine, self.cases, self.tasks)

    @cached_property
    def history(self) -> History:
        return History(self.caller, self.catalog, self._engine, self.cases, self.instances)

    @cached_property
    def case_data(self) -> CaseData:
        return CaseData(self.tasks, self.instances)

    def text_search(self, text: Text, seconds: float, tokens_until: Deadline) -> TextSearch:
        sources = self.catalog, self._engine, self.tasks, self.instances, self.case_data, self.people
        return TextSearch(text, seconds, tokens_until, self.caller, *sources, self._backends.search_probe)

    @cached_property
    def acts(self) -> Acts:
        return Acts(self.caller, self.catalog, self.cases.records)

    @cached_property
    def attempts(self) -> Attempts:
        return Attempts(self._backends.records)

    @cached_property
    def rate_limit(self) -> RateLimit:
        return RateLimit(self._backends.records, self.caller.id, self._backends.writes_per_minute)

    @cached_property
    def cases(self) -> Cases:
        records = CaseRecords(self._backends.records)
        return Cases(self.catalog, self._engine, self._backends.versions, records, self.people)

    @cached_property
    def _engine(self) -> Engine:
        return self._backends.connection.on_behalf_of(self.caller.access_token)
